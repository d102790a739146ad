// One shape's tuning, while it runs and after.

import { barChart } from "../../charts/bars.js";
import * as format from "../../format.js";
import { measured, measuredBadge, stat, stats } from "../../parts/figures.js";
import { jobPage } from "../../parts/job-page.js";
import { card, link } from "../../parts/layout.js";
import { tuningResult } from "./result.js";

const PHASES = { search: "Searching", final: "Timing the finalists" };

// A machine of the fleet that has ended gives its whole result while others still run.
function soFar({ phase, tried, trials, best, host }, { request }) {
  const speed = best && format.gops(format.gopsOf({ batch: 1, multi: 1, ...request }, best.median_s));
  return stats(
    stat("Best so far", best ? measured(format.seconds(best.median_s)) : "–", best && speed),
    stat("Its blocks", best ? format.blocks(best.plan) : "–", best?.plan.kernel),
    stat("Plans tried", format.whole(tried ?? trials.length), `${PHASES[phase] ?? "Done"} on ${format.machine(host)}`),
  );
}

function compare(results) {
  const fastest = Math.max(...results.map((result) => result.gops));
  const bars = results.map(({ host, problem, best, gops }) => ({
    name: `${format.machine(host)}, ${host.isa}`,
    value: gops,
    low: format.gopsOf(problem, best.high_s),
    high: format.gopsOf(problem, best.low_s),
    text: format.gops(gops),
    leads: gops === fastest,
  }));
  return card({ title: "Each machine's winner", aside: measuredBadge() }, barChart("GOP/s; more is better", bars));
}

const TUNING = {
  jobKind: "tune",
  title: (job) => `Tuning ${format.shape(job.request)}`,
  start: ({ m, n, k, request: { batch, multi } }) => link("try", "Open this shape in Try", { m, n, k, batch, multi }),
  isWhole: (result) => "verdict" in result,
  soFar,
  whole: tuningResult,
  compare,
};

export const tuneJob = (visit) => jobPage(TUNING, visit);

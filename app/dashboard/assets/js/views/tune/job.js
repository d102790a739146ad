// One shape's tuning, while it runs and after.

import { barChart, speedInterval } from "../../charts/bars.js";
import { coverageOf } from "../../charts/heat-map.js";
import * as format from "../../format.js";
import { measured, measuredBadge, stat, stats } from "../../parts/figures.js";
import { jobPage, resultsOf } from "../../parts/job-page.js";
import { card } from "../../parts/layout.js";
import { tryButton } from "../../parts/try-link.js";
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
    ...speedInterval(problem, best),
    text: format.gops(gops),
    leads: gops === fastest,
  }));
  return card({ title: "Each machine's winner", aside: measuredBadge() }, barChart("GOP/s; more is better", bars));
}

function isWholeSweep({ trials }) {
  const { timed, all } = coverageOf(trials);
  return timed === all;
}

const TUNING = {
  jobKind: "tune",
  route: "v1/tune",
  title: (job) => `Tuning ${format.shape(job.request)}`,
  again: (job) => tryButton(job.request, "tune"),
  stateOf: (job) =>
    job.state === "done" && job.request.sweep && !resultsOf(job).every(isWholeSweep) ? "partly swept" : job.state,
  isWhole: (result) => "verdict" in result,
  soFar,
  whole: tuningResult,
  compare,
};

export const tuneJob = (visit) => jobPage(TUNING, visit);

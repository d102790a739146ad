// All that a finished tuning shows.

import { post } from "../../api.js";
import { barChart } from "../../charts/bars.js";
import { coverageOf, heatMap } from "../../charts/heat-map.js";
import { rooflineChart } from "../../charts/roofline.js";
import * as format from "../../format.js";
import { card, columns } from "../../parts/layout.js";
import { shipResult } from "../../parts/ship.js";
import { action, caution, empty } from "../../parts/states.js";
import { go } from "../../urls.js";
import { opLogCard } from "./op-log.js";
import { trialsCard } from "./trials.js";
import { verdictCard } from "./verdict.js";

const BASELINES = {
  model: "The cost model",
  arm_gemm: "arm_gemm",
  arm_gemm_real_caches: "arm_gemm, real caches",
  acl_hybrid: "Compute Library, hybrid",
};
const LEAST_SWEEP_S = 10;
const SPARE = 1.2; // times what a whole sweep would take at the pace of a partial one
const LEAST_PROBING_S = 2; // a shorter tuning does not measure the machine's peak

function again(label, job, changes, least_s) {
  const body = { ...job.request, ...changes, budget_s: Math.max(job.request.budget_s ?? 0, least_s) };
  return action(label, async () => go(`tune/${(await post("v1/tune", body)).id}`));
}

function baselinesCard({ best, baselines, baselines_note }) {
  const { unit, scale } = format.timeUnit(best.median_s);
  const bar = (name, { plan, median_s, low_s, high_s, samples }) => ({
    name,
    value: median_s * scale,
    ...(format.hasInterval({ samples }) && { low: low_s * scale, high: high_s * scale }),
    text: format.seconds(median_s),
    detail: `${plan.kernel}, ${format.blocks(plan)}`,
  });
  const rivals = Object.entries(baselines).map(([name, timed]) => bar(BASELINES[name] ?? name, timed));
  const bars = [{ ...bar("Winner", best), leads: true }, ...rivals.sort((a, b) => a.value - b.value)];
  const note = `Medians, ${format.hasInterval(best) ? "with 95% intervals" : "of too few samples for intervals"}. ${baselines_note}`;
  return card({ title: "Winner and baselines", note }, barChart(`${unit} a call; less is better`, bars, 300));
}

function heatMapCard(result, job) {
  const { timed, all } = coverageOf(result.trials);
  const isPartial = job.request.sweep && timed < all;
  const wholeSweep_s = Math.ceil((SPARE * result.elapsed_s * all) / timed);
  const aside = isPartial
    ? again(`Sweep for ${wholeSweep_s} s`, job, {}, wholeSweep_s)
    : !job.request.sweep && again("Sweep the grid", job, { sweep: true }, LEAST_SWEEP_S);
  const gaps = isPartial && caution(`The sweep timed ${timed} of ${all} cells. The empty ones may be faster.`);
  const note =
    "A cell is the fastest plan timed with those blocks, or the winner. A tie cannot be told from the winner. " +
    "Plans dropped in the search had few samples, so their cells are rough.";
  return card({ title: "Blocks", aside, note }, gaps, heatMap(result));
}

function rooflineCard({ roof, gops }, job) {
  if (!roof) {
    const retry = again("Tune again", job, {}, LEAST_PROBING_S);
    return card(
      { title: "Roofline" },
      empty(`The machine's peak was not measured. A tuning of ${LEAST_PROBING_S} s does that.`, retry),
    );
  }
  const share = gops / roof.limit_gops;
  const above =
    share > 1 ? " A kernel that saves multiplications, or a clock that has risen since the probe, can pass it." : "";
  const note = `${format.percent(share)} of the ${roof.bound} limit: one core's measured rate × the threads.${above}`;
  return card({ title: "Roofline", note }, rooflineChart(roof, gops));
}

export function tuningResult(result, job, visit) {
  return [
    verdictCard(result),
    columns(baselinesCard(result), heatMapCard(result, job)),
    columns(rooflineCard(result, job), result.log?.length > 0 && opLogCard(result.log)),
    shipResult(result, job, visit),
    trialsCard(result),
  ];
}

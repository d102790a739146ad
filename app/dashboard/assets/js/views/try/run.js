// The reply of a run that Try has just made.

import * as format from "../../format.js";
import { measuredBadge } from "../../parts/figures.js";
import { card, facts, link, notes } from "../../parts/layout.js";
import { planFacts, planSource, timingStats } from "../../parts/timed-run.js";

export function runCard({ id, problem, workload, plan, timings, gops, verified, host, notes: remarks }) {
  const title = `Run of ${format.shape(problem)}${workload.epilogue && ` with ${workload.epilogue}`}`;
  return card(
    { title, aside: [measuredBadge(format.machine(host)), link(`history/run/${id}`, "Details")] },
    timingStats({ timing: timings, gops, weights: timings.weights, verified }),
    facts({ "Plan from": planSource(plan.source), ...planFacts(plan) }),
    notes([...remarks, ...plan.warnings].map(format.sentence)),
  );
}

// A tuning's outcome in words and a few figures.

import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measuredBadge, stat } from "../../parts/figures.js";
import { card, facts, notes } from "../../parts/layout.js";
import { planFacts, timingStats } from "../../parts/timed-run.js";

/** Claims a difference only where the service found one significant. */
export function headline({ baselines: { arm_gemm }, conclusive, verdict }) {
  if (!arm_gemm || !conclusive) return verdict;
  const { median, low, high } = arm_gemm.speedup;
  const range = format.ratios(arm_gemm.speedup);
  if (low === 1 && high === 1) return "arm_gemm's blocks are the best found";
  if (!arm_gemm.significant) return `No clear difference from arm_gemm's blocks: ${format.times(median)}, ${range}`;
  return `${format.times(median)} ${median > 1 ? "faster than" : "as fast as"} with arm_gemm's blocks, ${range}`;
}

export function verdictCard(result) {
  const { best, gain, noise, host, verdict } = result;
  const lead = headline(result);
  const spread = noise.level === "unknown" ? "too few rounds" : `±${format.percent(noise.spread)} between samples`;
  return card(
    { title: "Verdict", aside: measuredBadge(format.machine(host)) },
    h("div", h("p.headline", lead), lead !== verdict && h("p.muted", verdict)),
    timingStats(
      { timing: best, gops: result.gops, weights: result.weights, verified: true },
      stat("Machine", noise.level, spread),
    ),
    facts({
      ...planFacts(best.plan),
      "Fused steps": result.timed.epilogue,
      "Gain over the cost model's plan":
        result.improved &&
        gain &&
        Object.entries(gain)
          .map(([name, by]) => `${name} ${format.times(by)}`)
          .join(", "),
    }),
    notes(result.notes),
  );
}

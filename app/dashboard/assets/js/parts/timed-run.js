// What one timed product shows, wherever it appears.

import { h } from "../dom.js";
import * as format from "../format.js";
import { measured, stat, stats } from "./figures.js";

const SOURCES = {
  tuned: "a tuning",
  model: "the cost model",
  arm_gemm: "arm_gemm's rule",
  arm_gemm_l1: "arm_gemm's L1 rule",
  caller: "the request",
};

export const planSource = (source) => SOURCES[source] ?? source;

/** `timing` has median_s, low_s, high_s and samples. */
export function timingStats({ timing, gops, weights, verified }, ...more) {
  return stats(
    stat("Time a call", measured(format.seconds(timing.median_s)), format.spread(timing)),
    stat("Speed", measured(format.gops(gops)), `${weights} weights`),
    verified != null && stat("Result", verified ? "exact" : h("span.wrong", "wrong"), "against the reference"),
    more,
  );
}

export function planFacts(plan) {
  return {
    Kernel: plan.kernel,
    Blocks: `${format.blocks(plan)}, m ${plan.m_block}`,
    Threads: plan.threads,
    Order: `by ${plan.order}`,
  };
}

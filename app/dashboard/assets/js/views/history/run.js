// One stored run.

import { get } from "../../api.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured, measuredBadge } from "../../parts/figures.js";
import { card, facts, linkButton, notes, pageHeader } from "../../parts/layout.js";
import { planPictures } from "../../parts/plan-pictures.js";
import { planFacts, planSource, timingStats } from "../../parts/timed-run.js";
import { productOf } from "./run-table.js";

/** What a stored run was, whether it came from a run or from a tuning. */
export function runFacts(run) {
  const { host, plan, best, timed, workload } = run.result;
  const types = timed ?? (workload?.stage && workload);
  return {
    Machine: format.machine(host),
    "Instruction set": host.isa,
    Caches: format.caches(host),
    Types: types ? `${types.a_dtype} × ${types.b_dtype} → ${types.c_dtype}` : null,
    "Fused steps": run.epilogue,
    "Plan from": planSource(run.source),
    ...planFacts(plan ?? best.plan),
  };
}

export async function oneRun({ id, signal }) {
  const run = await get(`v1/runs/${id}`, {}, signal);
  const { plan, timings, host, verdict, timed, notes: remarks = [] } = run.result;
  const header = pageHeader(
    `${run.kind === "tune" ? "Winner for" : "Run of"} ${format.shape(run)}`,
    [run.label, format.when(run.created_at)].filter(Boolean).join(" · "),
    run.job_id && linkButton(`${timed ? "tune" : "model"}/${run.job_id}`, "Open the tuning"),
    linkButton("history/shape", "Speed over time", productOf(run)),
  );
  const setUp = timings && {
    "Packing B": measured(format.seconds(timings.pack_s)),
    Compiling: measured(format.seconds(timings.compile_s)),
    Samples: timings.samples,
  };
  return [
    header,
    h(
      "div.stack",
      card(
        { title: "Timing", aside: measuredBadge(format.machine(host)) },
        timingStats({ ...run, timing: run }),
        facts({ ...runFacts(run), ...setUp }),
        notes([verdict, ...remarks].filter(Boolean).map(format.sentence)),
      ),
      plan?.working_set && planPictures(run, plan, host),
    ),
  ];
}

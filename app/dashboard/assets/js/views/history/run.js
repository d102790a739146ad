// One stored run.

import { get } from "../../api.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { deleteRuns } from "../../parts/deleting.js";
import { measured, measuredBadge } from "../../parts/figures.js";
import { card, facts, linkButton, notes, pageHeader } from "../../parts/layout.js";
import { planPictures } from "../../parts/plan-pictures.js";
import { action } from "../../parts/states.js";
import { planFacts, planSource, timingStats } from "../../parts/timed-run.js";
import { tryButton } from "../../parts/try-link.js";
import { go } from "../../urls.js";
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
    gemmtune: run.version,
    "Fused steps": run.epilogue,
    "Plan from": planSource(run.source),
    ...planFacts(plan ?? best.plan),
  };
}

const NO_REQUEST = "Its request was not stored, so Try gets no tensors, scales or steps from it.";

/** What is known of a run whose request was not stored. */
export function settingsOf({ m, n, k, batch, multi, weights, threads, label }) {
  return { m, n, k, batch, multi, threads, label, cold: weights === "cold" };
}

export async function oneRun({ id, signal }) {
  const run = await get(`v1/runs/${id}`, {}, signal);
  const { plan, timings, host, verdict, timed, notes: remarks = [] } = run.result;
  const header = pageHeader(
    `${run.kind === "tune" ? "Winner for" : "Run of"} ${format.shape(run)}`,
    [run.label, run.name, format.whenAndZone(run.created_at)].filter(Boolean).join(" · "),
    run.job_id && linkButton(`${timed ? "tune" : "model"}/${run.job_id}`, "Open the tuning"),
    linkButton("history/shape", "Speed over time", productOf(run)),
    tryButton(run.request ?? settingsOf(run), run.kind),
    action("Delete", async () => (await deleteRuns([run])) && go("history")),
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
        notes([verdict, ...remarks, !run.request && NO_REQUEST].filter(Boolean).map(format.sentence)),
      ),
      plan?.working_set && planPictures(run, plan, host),
    ),
  ];
}

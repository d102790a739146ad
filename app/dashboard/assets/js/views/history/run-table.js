// The list of stored runs. Any two can be ticked and compared.

import { h } from "../../dom.js";
import * as format from "../../format.js";
import { deleteRuns, runName } from "../../parts/deleting.js";
import { measured, tag } from "../../parts/figures.js";
import { link } from "../../parts/layout.js";
import { onTwo } from "../../parts/ticks.js";
import { go } from "../../urls.js";

/** Runs with the same of these timed the same work. */
export function productOf({ m, n, k, batch, multi, epilogue, types, weights }) {
  return { m, n, k, batch, multi, epilogue, types, weights };
}

export function productLink(run) {
  const more = [run.types, run.epilogue, run.weights === "cold" && "cold"].filter(Boolean).join(", ");
  return [link("history/shape", format.shape(run), productOf(run)), more && h("span.muted", ` ${more}`)];
}

const labelAndName = ({ label, name }) => [label, label && name && h("br"), name && h("span.muted", name)];

const COLUMNS = [
  { title: "When", sort: "created_at", cell: (run) => link(`history/run/${run.id}`, format.when(run.created_at)) },
  { title: "M×N×K", sort: "m", cell: productLink },
  { title: "Time", sort: "median_s", numeric: true, cell: (run) => measured(format.seconds(run.median_s)) },
  { title: "GOP/s", sort: "gops", numeric: true, cell: (run) => measured(format.number(run.gops)) },
  { title: "Kind", sort: "kind", cell: (run) => tag(run.verified ? run.kind : "wrong") },
  { title: "Label", sort: "label", wraps: true, cell: labelAndName },
  { title: "Machine", sort: "machine", cell: (run) => run.machine },
  { title: "Kernel", sort: "kernel", cell: (run) => run.kernel },
  { title: "Threads", sort: "threads", numeric: true, cell: (run) => run.threads },
];

const compare = onTwo("run", (a, b) => go("history/compare", { a: a.id, b: b.id }));

export const RUNS = {
  path: "v1/runs",
  label: "Runs",
  columns: COLUMNS,
  nameOf: runName,
  remove: deleteRuns,
  actions: { "Compare two": compare },
  hasCsv: true,
};

// The rewriting of a model for ONNX Runtime, while it runs and after.

import { h } from "../../dom.js";
import { filename, saveReply } from "../../download.js";
import * as format from "../../format.js";
import { measured, measuredBadge, stat, stats } from "../../parts/figures.js";
import { jobPage } from "../../parts/job-page.js";
import { card, facts, linkButton, notes } from "../../parts/layout.js";
import { action } from "../../parts/states.js";
import { numberColumn, table, textColumn } from "../../parts/table.js";

const USE = `options = onnxruntime.SessionOptions()
options.register_custom_ops_library("./libgemmtune_ops.so")
session = onnxruntime.InferenceSession("model.onnx", options)`;

const TAKEN = [
  textColumn("Op", (each) => each.op),
  textColumn("K → N", (each) => `${each.k} → ${each.n.join(" + ")}`),
  textColumn("Types", (each) => `${each.a_dtype}×${each.weights}`),
  textColumn("Steps", (each) => each.steps.filter(Boolean).join(", ") || null, { wraps: true }),
  numberColumn("Calls", (each) => each.calls),
  numberColumn("Nodes replaced", (each) => each.replaced),
  numberColumn(
    "Speed-up alone",
    (each) => each.speedup,
    (value) => measured(format.times(value)),
  ),
];
const LEFT = [
  textColumn("Node", (each) => each.node, { wraps: true }),
  textColumn("Op", (each) => each.op),
  textColumn("Why", (each) => each.reason, { wraps: true }),
];
const DIFFERENCES = [
  textColumn("Output", (each) => each.output, { wraps: true }),
  numberColumn(
    "Largest",
    (each) => each.largest,
    (value) => value.toPrecision(3),
  ),
  numberColumn(
    "Relative",
    (each) => each.relative,
    (value) => value.toPrecision(3),
  ),
  numberColumn(
    "Cosine",
    (each) => each.cosine,
    (value) => value.toFixed(6),
  ),
];

function timeCard({ time, inputs, runtime, notes: remarks }) {
  if (!time) return card({ title: "Time" }, h("p", "The new model was not timed on this machine."), notes(remarks));
  const { machine, threads, before, after, speedup, verdict } = time;
  const run = (name, timing) => stat(name, measured(format.seconds(timing.median_s)), format.spread(timing));
  const shapes = Object.entries(inputs).map(([name, shape]) => `${name} ${shape.join("×")}`);
  return card(
    { title: "Time", aside: measuredBadge(machine) },
    h("p.headline", `The new model is ${verdict}: ${format.times(speedup.median)}, ${format.ratios(speedup)}`),
    stats(run("Before", before), run("After", after)),
    facts({ "ONNX Runtime": runtime, Threads: threads, Inputs: shapes.join(", ") }),
    notes(remarks),
  );
}

function filesCard({ files, cpus }, job) {
  const save = () => saveReply(`v1/jobs/${job.id}/files`, {}, () => filename("optimized", ...cpus, "zip"));
  return card(
    { title: "Ship", aside: action("Download the model and its library", save, "button.primary") },
    h("p", h("b", `Code for ${cpus.join(", ")}:`), ` ${files.join(" and ")}.`),
    h("pre.code", USE),
  );
}

const tableCard = (title, columns, rows) =>
  rows.length > 0 && card({ title }, table({ label: title, columns, rows, pageSize: 10 }));

const OPTIMIZING = {
  jobKind: "optimize",
  title: (job) => `Optimizing ${job.model ?? "a model"}`,
  again: () => linkButton("model", "Choose a model"),
  isWhole: (result) => "taken" in result,
  soFar: ({ activity }) => h("p", activity),
  whole: (result, job) => [
    timeCard(result),
    job.state === "done" && filesCard(result, job),
    tableCard("Taken over", TAKEN, result.taken),
    tableCard("Left to ONNX Runtime", LEFT, result.left),
    tableCard("Differences from the original", DIFFERENCES, result.differences),
  ],
};

export const optimizeJob = (visit) => jobPage(OPTIMIZING, visit);

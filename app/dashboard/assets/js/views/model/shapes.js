// A file's products, each with its predicted share of the time, and the form that tunes them.

import { post } from "../../api.js";
import { fill, h } from "../../dom.js";
import { filename } from "../../download.js";
import * as format from "../../format.js";
import { field, positiveField, wholeField } from "../../forms/fields.js";
import { formOf } from "../../forms/form.js";
import * as parse from "../../forms/parse.js";
import { measured, predicted, predictedBadge, withBar } from "../../parts/figures.js";
import { fleetChoice } from "../../parts/fleet-choice.js";
import { card, linkButton, notes } from "../../parts/layout.js";
import { shipCard } from "../../parts/ship.js";
import { empty, failure, loading } from "../../parts/states.js";
import { csvButton, numberColumn, table } from "../../parts/table.js";
import { go, withoutBlanks } from "../../urls.js";
import { optimizeCard } from "../optimize/form.js";
import { byShare, notCovered, shapeColumns, shapeRecord } from "./columns.js";

const MOST_PLANNED = 300; // a longer list is shared out by multiply-adds

/** On all of this host's cores. A shape that cannot be planned is not among them. */
async function predictions(shapes, host, signal) {
  const { cpus } = await post("v1/plan/model", { shapes, cpus: ["host"], threads: [host.cores] }, signal);
  const products = cpus[0].phases.flatMap(({ weights, by_threads }) =>
    by_threads[0].products.map(({ shape, predicted_s }) => [shape, { predicted_s, weights }]),
  );
  return new Map(products);
}

function withShares(shapes, planned) {
  const rows = shapes.map((shape, index) => ({ shape, predicted_s: null, ...planned?.get(index) }));
  const cost = ({ shape, predicted_s }) =>
    shape.count * (planned ? predicted_s : shape.batch * shape.m * shape.n * shape.k);
  for (const phase of Map.groupBy(rows, ({ shape }) => shape.phase).values()) {
    const total = phase.reduce((sum, row) => sum + cost(row), 0);
    for (const row of phase) row.share = cost(row) ? cost(row) / total : null;
  }
  return byShare(rows);
}

function shapesTable(rows, planned) {
  const columns = [
    ...shapeColumns(rows),
    rows.some(({ shape }) => shape.logged_s) &&
      numberColumn(
        "In the log, all calls",
        ({ shape }) => shape.logged_s,
        (time) => measured(format.seconds(time)),
      ),
    planned &&
      numberColumn(
        "A call",
        (row) => row.predicted_s,
        (time, { weights }) => [predicted(format.seconds(time)), h("span.muted", ` ${weights}`)],
      ),
    numberColumn(
      planned ? "Share of the time" : "Share of the multiply-adds",
      (row) => row.share,
      (share) => withBar(predicted(format.percent(share)), share),
    ),
  ];
  return table({ label: "Products", columns: columns.filter(Boolean), rows });
}

function tuneForm({ filename, shapes }, { workers, signal }) {
  const fields = [
    field("label", "Label", { toValue: parse.label, placeholder: "Shown in the history" }),
    positiveField("budget_s", "Seconds in all", { placeholder: "60" }),
    wholeField("threads", "Threads", { placeholder: "All cores" }),
    fleetChoice(workers),
  ].filter(Boolean);

  async function tune({ worker: cpu, ...options }, signal) {
    go(`model/${(await post("v1/tune", withoutBlanks({ shapes, model: filename, cpu, ...options }), signal)).id}`);
  }

  const actions = [{ label: "Tune them all", ask: tune, calls: { cpu: "worker" } }];
  return formOf({ selector: "form.inline", label: "Tuning", fields, signal, actions }, fields);
}

export function listingCards(listing, { cpus, workers, signal }) {
  const { shapes } = listing;
  const title = `${listing.filename}: ${format.count(shapes.length, "shape")}`;
  const remarks = notes([...listing.notes, ...listing.not_covered.map(notCovered)]);
  if (!shapes.length)
    return card({ title }, empty("The file holds no product that can be tuned. Choose another."), remarks);
  const [body, download] = [h("div", loading("Planning each shape…")), h("span")];
  const planned = shapes.length <= MOST_PLANNED;

  async function showRows() {
    try {
      const rows = withShares(shapes, planned ? await predictions(shapes, cpus.host, signal) : null);
      const record = ({ shape, predicted_s, share }) => ({
        ...shapeRecord(shape),
        predicted_s,
        predicted_share: share,
      });
      fill(body, shapesTable(rows, planned));
      fill(download, csvButton(filename("shapes", cpus.host.cpu, "csv"), rows, record));
    } catch (error) {
      if (!signal.aborted) fill(body, failure(error, showRows));
    }
  }

  showRows();
  const note = `Read as ${listing.format}. A share is of its own phase. Weights are warm if their phase fits in the caches, and else cold. Tuning measures the real times.`;
  const aside = [predictedBadge("this host"), download, linkButton("cpus", "Which CPU?")];
  return [
    card({ title, aside, note }, tuneForm(listing, { workers, signal }), body, remarks),
    shipCard({ source: () => ({ shapes }), cpus, signal }),
    listing.format === "ONNX" && optimizeCard(listing.filename, { cpus, signal }),
  ];
}

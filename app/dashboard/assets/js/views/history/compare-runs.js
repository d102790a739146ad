// Two stored runs, side by side.

import { get } from "../../api.js";
import { barChart, speedInterval } from "../../charts/bars.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured, measuredBadge } from "../../parts/figures.js";
import { card, link, linkButton, pageHeader } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { csvButton, table } from "../../parts/table.js";
import { productOf } from "./run-table.js";
import { runFacts } from "./run.js";

const TIMINGS = new Set(["Time a call", "Spread", "Speed"]);

function bar(name, run) {
  return { name, value: run.gops, ...speedInterval(run, run), text: format.gops(run.gops), detail: run.label };
}

function describe(run) {
  return {
    When: format.whenAndZone(run.created_at),
    Label: run.label,
    Shape: format.shape(run),
    "Time a call": format.seconds(run.median_s),
    Spread: format.spread(run),
    Speed: format.gops(run.gops),
    Weights: run.weights,
    Result: run.verified ? "exact" : "wrong",
    ...runFacts(run),
  };
}

function verdictCard(a, b) {
  const bars = [bar("A", a), bar("B", b)];
  const [slower, faster] = bars.toSorted((x, y) => x.value - y.value);
  faster.leads = true;
  const isSameWork = JSON.stringify(productOf(a)) === JSON.stringify(productOf(b));
  const caveats = [
    faster.low <= slower.high && "Their intervals overlap, so this may be noise.",
    !isSameWork && "They timed different work, so this compares operations a second.",
  ];
  const note = "An interval covers the noise within one run, not a change of load between two. To compare plans, tune.";
  return card(
    { title: "Speed", aside: measuredBadge(), note },
    h(
      "div",
      h("p.headline", `${faster.name} is ${format.times(faster.value / slower.value)} as fast as ${slower.name}`),
      h("p.muted", caveats.filter(Boolean).join(" ")),
    ),
    barChart("GOP/s; more is better", bars),
  );
}

function differencesCard(a, b) {
  const [ofA, ofB] = [describe(a), describe(b)];
  const rows = Object.keys(ofA)
    .map((field) => ({ field, a: ofA[field], b: ofB[field] }))
    .filter((row) => row.a || row.b);

  function side(key, run) {
    function cell(row) {
      const text = row[key] || "–";
      if (row.field === "When") return link(`history/run/${run.id}`, text);
      if (TIMINGS.has(row.field)) return measured(text);
      return h(row.a === row.b ? "span.muted" : "strong", text);
    }
    return { title: key.toUpperCase(), cell, wraps: true };
  }

  const sides = [{ title: "Field", cell: (row) => row.field }, side("a", a), side("b", b)];
  const aside = csvButton("comparison.csv", rows, (row) => row);
  return card(
    { title: "Side by side", aside, note: "What differs is bold." },
    table({ label: "Side by side", columns: sides, rows }),
  );
}

export async function compareRuns({ query, signal }) {
  const header = pageHeader("Compare two runs", null, linkButton("history", "All runs"));
  const ids = [query.a, query.b];
  if (!ids.every((id) => /^\w+$/.test(id ?? "")))
    return [header, empty("Tick two runs in the history, and press Compare two.")];
  const [a, b] = await Promise.all(ids.map((id) => get(`v1/runs/${id}`, {}, signal)));
  return [header, h("div.stack", verdictCard(a, b), differencesCard(a, b))];
}

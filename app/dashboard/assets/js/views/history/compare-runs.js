// Two stored runs, side by side.

import { get, post } from "../../api.js";
import { barChart, speedInterval } from "../../charts/bars.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured, measuredBadge, tag } from "../../parts/figures.js";
import { card, link, linkButton, pageHeader } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { csvButton, table } from "../../parts/table.js";
import { productOf } from "./run-table.js";
import { runFacts } from "./run.js";

const TIMINGS = new Set(["Time a call", "Spread", "Speed"]);

function bar(name, run) {
  return {
    name,
    value: run.gops,
    ...speedInterval(run, run),
    text: format.gops(run.gops),
    detail: run.label,
    leads: true,
  };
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

const workOf = (run) => JSON.stringify([productOf(run), run.cpu, run.threads]);

/** The bars are the runs' own speeds. `comparison`, which like runs have, allows for a change of load between them. */
function verdictCard(a, b, comparison) {
  const bars = [bar("A", a), bar("B", b)];
  const [slower, faster] = bars.toSorted((x, y) => x.value - y.value);
  const [headline, reason] = comparison
    ? [comparison.summary, `A is before, and B after. ${comparison.pairs[0].reason}`]
    : [
        `${faster.name} is ${format.times(faster.value / slower.value)} as fast as ${slower.name}`,
        "They differ in their work, threads or CPU, so this compares operations a second, as each was timed.",
      ];
  const note = "A bar's interval covers the noise within its run, not a change of load between the two.";
  return card(
    { title: "Speed", aside: [comparison && tag(comparison.verdict), measuredBadge()], note },
    h("div", h("p.headline", headline), h("p.muted", reason)),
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
  const sides = { before: { runs: [a.id] }, after: { runs: [b.id] } };
  const comparison = workOf(a) === workOf(b) && (await post("v1/compare", sides, signal));
  return [header, h("div.stack", verdictCard(a, b, comparison), differencesCard(a, b))];
}

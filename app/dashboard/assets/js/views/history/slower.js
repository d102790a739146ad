// Did it get slower: two labelled sets, jobs or lists of runs, product by product.

import { get, post } from "../../api.js";
import { changeChart } from "../../charts/change.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { answerSlot } from "../../forms/answer.js";
import { positiveField, select } from "../../forms/fields.js";
import { formOf } from "../../forms/form.js";
import * as parse from "../../forms/parse.js";
import { jobName } from "../../parts/deleting.js";
import { measured, measuredBadge, tag } from "../../parts/figures.js";
import { card, link, notes } from "../../parts/layout.js";
import { snippetCard } from "../../parts/snippet.js";
import { empty } from "../../parts/states.js";
import { csvButton, numberColumn, table, textColumn } from "../../parts/table.js";
import { remember, withoutBlanks } from "../../urls.js";
import { historyHeader } from "./tabs.js";

const PATH = "history/slower";
const MOST_JOBS = 200;
const MOST_DRAWN = 20;
const HOW = "Choose two labels or jobs. Or tick two runs in Runs, or two jobs in Tune or Model, and press Compare two.";

/** In a URL, a side is label:TEXT, job:ID or runs:ID,ID. */
function sideOf(text) {
  const [, kind, value] = text.match(/^(\w+):(.*)$/s);
  return { [kind]: kind === "runs" ? value.split(",") : value };
}

function sideChoice(name, label, { labels, jobs }, value) {
  const groups = [
    ["Labels", labels.map(({ label, runs }) => [`label:${label}`, `${label} (${format.count(runs, "run")})`])],
    ["Jobs", jobs.map((job) => [`job:${job.id}`, jobName(job)])],
  ];
  const isListed = groups.some(([, options]) => options.some(([key]) => key === value));
  const given = !isListed && /^(job|runs):/.test(value) ? [[value, value.replace(":", " ")]] : [];
  return select(name, label, [["", "Choose…"], ...given, ...groups], value);
}

function sideColumn(title, side) {
  const cell = (time, { [side]: { ids, runs, version } }) => [
    ids[0] ? link(`history/run/${ids[0]}`, measured(format.seconds(time))) : measured(format.seconds(time)),
    h("br"),
    h("span.muted", [format.count(runs, "run"), version].filter(Boolean).join(", ")),
  ];
  return numberColumn(title, (pair) => pair[side].median_s, cell);
}

const COLUMNS = [
  textColumn("Product", (pair) => pair.work, { wraps: true }),
  textColumn("Verdict", (pair) => pair.verdict, { cell: (pair) => tag(pair.verdict) }),
  numberColumn(
    "Time after ÷ before",
    (pair) => pair.ratio.median,
    (median, { ratio }) => [measured(format.times(median)), h("br"), h("span.muted", format.ratios(ratio))],
  ),
  sideColumn("Before", "before"),
  sideColumn("After", "after"),
  { title: "Why", wraps: true, cell: (pair) => pair.reason },
];

function record({ work, verdict, ratio, basis, before, after, reason }) {
  const [before_s, after_s] = [before.median_s, after.median_s];
  return { work, verdict, ratio: ratio.median, low: ratio.low, high: ratio.high, basis, before_s, after_s, reason };
}

function comparisonCards({ verdict, summary, tolerance, pairs, only_before, only_after }) {
  const alone = (side, works) => works.map((work) => `Only ${side}: ${work}.`);
  const note =
    "Each run is timed in turns with a fixed yardstick, and the ratio allows for the yardstick's change. " +
    "So it can differ from that of the times themselves, which also follow the machine's load.";
  return [
    card(
      { title: "Verdict", aside: [tag(verdict), measuredBadge()] },
      h("p.headline", summary),
      pairs.length > 0 && changeChart(pairs.slice(0, MOST_DRAWN), tolerance),
      notes([...alone("before", only_before), ...alone("after", only_after)]),
    ),
    pairs.length > 0 &&
      card(
        { title: "Products", aside: csvButton("comparison.csv", pairs, record), note },
        table({ label: "Products", columns: COLUMNS, rows: pairs }),
      ),
  ];
}

async function compare({ before, after, percent }, signal) {
  if (!(before && after)) return empty(HOW);
  const request = withoutBlanks({ before: sideOf(before), after: sideOf(after), tolerance: percent && percent / 100 });
  const snippet = snippetCard(["Compare"]);
  snippet.show({ Compare: ["v1/compare", request] });
  return [comparisonCards(await post("v1/compare", request, signal)), snippet];
}

export async function gotSlower({ query, signal }) {
  const [labels, jobs] = await Promise.all([
    get("v1/labels", {}, signal),
    get("v1/jobs", { state: "done", limit: MOST_JOBS }, signal),
  ]);
  const stored = { labels, jobs: jobs.items.filter((job) => job.kind !== "optimize") };
  const fields = [
    sideChoice("before", "Before", stored, query.before),
    sideChoice("after", "After", stored, query.after),
    positiveField("percent", "Tolerance, %", { value: query.percent, placeholder: "5", toValue: parse.percentage }),
  ];
  const answer = answerSlot();
  const live = { ask: compare, into: answer, calls: { tolerance: "percent" } };
  const ontexts = (texts) => remember(PATH, texts);
  const form = formOf({ selector: "form.card.inline.roomy", label: "Sides", fields, signal, live, ontexts }, fields);
  await form.refresh();
  return [historyHeader(PATH), h("div.stack", form, answer)];
}

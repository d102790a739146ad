// Two machines, by their fastest runs of the products that both have timed.

import { get, getAll } from "../../api.js";
import { parityChart } from "../../charts/parity.js";
import { h } from "../../dom.js";
import * as format from "../../format.js";
import { answerSlot } from "../../forms/answer.js";
import { asOptions, select } from "../../forms/fields.js";
import { formOf } from "../../forms/form.js";
import { measured, measuredBadge } from "../../parts/figures.js";
import { card, link, linkButton } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { csvButton, numberColumn, table } from "../../parts/table.js";
import { remember } from "../../urls.js";
import { productLink, productOf } from "./run-table.js";
import { historyHeader } from "./tabs.js";

const PATH = "history/machines";
const nameOf = ({ machine, cpu }) => `${machine} (${cpu})`;
const speedup = ({ a, b }) => a.median_s / b.median_s;

async function pairsOf(machines, signal) {
  const [ofA, ofB] = await Promise.all(
    machines.map(({ machine, cpu }) => getAll("v1/runs", { machine, cpu, best: true }, signal)),
  );
  const key = (run) => JSON.stringify(productOf(run));
  const inB = new Map(ofB.map((run) => [key(run), run]));
  return ofA.map((a) => ({ a, b: inB.get(key(a)) })).filter(({ b }) => b);
}

function comparison(pairs, [nameA, nameB]) {
  if (!pairs.length) {
    return empty(
      "These machines have timed no product in common. Tune one shape on both, or choose others.",
      linkButton("try", "Go to Try"),
    );
  }
  const mean = Math.exp(pairs.reduce((sum, pair) => sum + Math.log(speedup(pair)), 0) / pairs.length);
  const [faster, slower] = mean >= 1 ? [nameB, nameA] : [nameA, nameB];
  const time = (value) => measured(format.seconds(value));
  const columns = [
    { title: "M×N×K", cell: ({ a }) => productLink(a), sort: ({ a }) => a.m * a.n * a.k * a.batch * a.multi },
    numberColumn("Time on A", ({ a }) => a.median_s, time),
    numberColumn("Time on B", ({ b }) => b.median_s, time),
    numberColumn("B's speed ÷ A's", speedup, (value) => measured(format.times(value))),
    { title: "Threads", numeric: true, cell: ({ a, b }) => `${a.threads} and ${b.threads}` },
    { title: "Runs", cell: ({ a, b }) => link("history/compare", "Compare", { a: a.id, b: b.id }) },
  ];
  const record = ({ a, b }) => ({
    ...productOf(a),
    a_machine: a.machine,
    a_median_s: a.median_s,
    b_machine: b.machine,
    b_median_s: b.median_s,
    b_speedup: speedup({ a, b }),
  });
  return [
    card(
      { title: "Speed", aside: measuredBadge(), note: "A point is one product. Above the line, B is the faster." },
      h(
        "div",
        h("p.headline", `${faster} is ${format.times(Math.max(mean, 1 / mean))} as fast as ${slower}`),
        h(
          "p.muted",
          `The geometric mean over ${format.count(pairs.length, "product")}, by each machine's fastest run.`,
        ),
      ),
      parityChart(pairs, `A: ${nameA}`, `B: ${nameB}`),
    ),
    card(
      { title: "Products", aside: csvButton("machines.csv", pairs, record) },
      table({ label: "Products", columns, rows: pairs }),
    ),
  ];
}

export async function compareMachines({ query, signal }) {
  const machines = await get("v1/machines", {}, signal);
  if (machines.length < 2) {
    const text = "This needs runs from two machines. Add a worker to the fleet, and tune a shape on every kind.";
    return [historyHeader(PATH), empty(text, linkButton("machines", "Go to Machines"))];
  }
  const names = machines.map(nameOf);
  const a = select("a", "Machine A", asOptions(names), query.a);
  const b = select("b", "Machine B", asOptions(names), query.b ?? names.find((name) => name !== a.text()));
  const answer = answerSlot();

  async function ask(values, signal) {
    const chosen = [values.a, values.b];
    if (values.a === values.b) return empty("Choose two different machines.");
    const pair = chosen.map((name) => machines[names.indexOf(name)]);
    return comparison(await pairsOf(pair, signal), chosen);
  }

  const ontexts = (texts) => remember(PATH, texts);
  const live = { ask, into: answer };
  const form = formOf({ selector: "form.card.inline", label: "Machines", fields: [a, b], signal, live, ontexts }, a, b);
  await form.refresh();
  return [historyHeader(PATH), h("div.stack", form, answer)];
}

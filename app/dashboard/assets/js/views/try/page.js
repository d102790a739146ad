// Try: plans for a shape as it is typed, and one click to run, tune or ship it.

import { get, post } from "../../api.js";
import { h } from "../../dom.js";
import { answerSlot } from "../../forms/answer.js";
import { formOf } from "../../forms/form.js";
import { loadCpus } from "../../parts/cpu-choice.js";
import { liveWorkers } from "../../parts/fleet-choice.js";
import { pageHeader } from "../../parts/layout.js";
import { shipCard } from "../../parts/ship.js";
import { snippetCard } from "../../parts/snippet.js";
import { go, remember } from "../../urls.js";
import { problemFields, requestsOf } from "./form.js";
import { plansPanel } from "./plans.js";
import { runCard } from "./run.js";

const OVERRIDDEN = "Run lays the plan under Options over the one chosen here.";

// So that the Try tab leads back to the shape that was left.
let lastQuery = {};

export async function tryShape({ query: asked, signal }) {
  const query = Object.keys(asked).length ? asked : lastQuery;
  const [cpus, workers, steps, encodings] = await Promise.all([
    loadCpus(signal),
    liveWorkers(signal),
    ...["v1/steps", "v1/encodings"].map(async (path) => (await get(path, {}, signal)).items),
  ]);
  const { fields, layout, fieldFor } = problemFields(query, { cpus, workers, steps, encodings });
  const plans = plansPanel(query.plan, planChosen);
  const requests = (values) => requestsOf(values, plans.rule());
  const snippet = snippetCard(["Run", "Tune", "Plan"]);
  const ship = shipCard({ source: () => requests(plannedValues).export, cpus, signal });
  const planned = answerSlot({ content: [plans, snippet, ship] });
  const ran = answerSlot({ staysUsable: true });

  let plannedValues;

  function keepInUrl(texts) {
    lastQuery = { ...texts, plan: plans.picked() };
    remember("try", lastQuery);
  }

  function showRequests() {
    const { run, tune, plan } = requests(plannedValues);
    snippet.show({ Run: ["v1/run", run], Tune: ["v1/tune", tune], Plan: ["v1/plan", plan] });
  }

  function planChosen() {
    keepInUrl(lastQuery);
    showRequests();
  }

  async function plan(values, signal) {
    const asked = requests(values);
    const reply = await post("v1/plan", asked.plan, signal);
    const found = asked.winner && (await post("v1/records/find", asked.winner, signal));
    plans.show({ ...reply, notes: [...reply.notes, values.more?.plan && OVERRIDDEN] }, found?.plan);
    plannedValues = values;
    showRequests();
    ship.offer(values.cpu);
  }

  const run = async (values, signal) => runCard(await post("v1/run", requests(values).run, signal));

  async function tune(values, signal) {
    const { id } = await post("v1/tune", requests(values).tune, signal);
    go(`tune/${id}`, { target: values.cpu });
  }

  const form = formOf(
    {
      selector: "form.card.problem",
      label: "The product",
      fields,
      fieldFor,
      signal,
      ontexts: ({ epilogue: steps, ...texts }) => keepInUrl({ ...texts, steps }),
      live: { ask: plan, into: planned },
      actions: [
        { label: "Run", doing: "Compiling, checking and timing…", ask: run, into: ran, calls: { budget_s: "run_s" } },
        { label: "Tune", ask: tune, calls: { cpu: "worker" } },
      ],
    },
    layout,
  );
  await form.refresh();
  return [
    pageHeader("Try a shape", "See how a product would be blocked on any CPU. Then time it, or tune it, on this one."),
    h("div.workbench", form, h("div.stack", ran, planned)),
  ];
}

// Try: plans for a shape as it is typed, and one click to run or tune it.

import { get, latestOnly, post } from "../../api.js";
import { fill, h } from "../../dom.js";
import { liveWorkers } from "../../parts/fleet-choice.js";
import { afterTyping, focusError } from "../../parts/form.js";
import { pageHeader } from "../../parts/layout.js";
import { snippetCard } from "../../parts/snippet.js";
import { loading, whileBusy } from "../../parts/states.js";
import { go, remember } from "../../urls.js";
import { problemForm } from "./form.js";
import { plansPanel } from "./plans.js";
import { runCard } from "./run.js";

// So that the Try tab leads back to the shape that was left.
let lastQuery = {};

export async function tryShape({ query: asked, signal }) {
  const query = Object.keys(asked).length ? asked : lastQuery;
  const [host, cpus, workers] = await Promise.all([
    get("v1/host", {}, signal),
    get("v1/cpus", {}, signal),
    liveWorkers(signal),
  ]);
  const form = problemForm({ query, host, presets: cpus.items, workers });
  const plans = plansPanel(query.plan, () => readForm());
  const [ran, trouble] = [h("div.slot", { "aria-live": "polite" }), h("div.slot")];
  const snippet = h("div.slot");
  let snippetShown;

  /** The three requests, or null if a field is wrong. */
  function readForm() {
    if (signal.aborted) return null;
    lastQuery = { ...form.query(), plan: plans.rule() };
    remember("try", lastQuery);
    const requests = form.requests(plans.rule());
    if (!requests) return null;
    const named = { Run: ["v1/run", requests.run], Tune: ["v1/tune", requests.tune], Plan: ["v1/plan", requests.plan] };
    if (snippetShown) snippetShown.show(named);
    else fill(snippet, (snippetShown = snippetCard(named)));
    return requests;
  }

  const replan = latestOnly(signal, async (signal) => {
    const requests = readForm();
    try {
      if (!requests) return plans.markStale();
      plans.show(await post("v1/plan", requests.plan, signal));
      fill(trouble);
    } catch (error) {
      if (signal.aborted) return;
      fill(trouble, form.place(error));
      plans.markStale();
    }
  });
  const typed = afterTyping(replan);

  function submit(button, work) {
    return whileBusy(button, async () => {
      typed.flush();
      const requests = readForm();
      if (!requests) return focusError(form);
      try {
        await work(requests);
      } catch (error) {
        if (signal.aborted) return;
        fill(ran, form.place(error));
        focusError(form);
      }
      ran.firstChild?.scrollIntoView({ block: "nearest" });
    });
  }

  async function run(requests) {
    fill(ran, loading("Compiling, checking and timing…"));
    fill(ran, runCard(await post("v1/run", requests.run, signal)));
  }

  async function tune(requests) {
    go(`tune/${(await post("v1/tune", requests.tune, signal)).id}`);
  }

  form.addEventListener("input", typed);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(event.submitter, event.submitter.value === "tune" ? tune : run);
  });
  await replan();
  return [
    pageHeader(
      "Try a shape",
      "See how an int8 product would be blocked on any CPU. Then time it, or tune it, on this one.",
    ),
    h("div.workbench", form, h("div.stack", ran, trouble, plans, snippet)),
  ];
}

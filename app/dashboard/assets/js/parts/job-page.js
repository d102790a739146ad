// A job's page: live while it runs, then its result. Tune and Model share it.

import { follow, get, hasEnded, post } from "../api.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { segments } from "../forms/fields.js";
import { go, remember } from "../urls.js";
import { loadCpus } from "./cpu-choice.js";
import { deleteJobs } from "./deleting.js";
import { card, link, pageHeader } from "./layout.js";
import { snippetCard } from "./snippet.js";
import { action, alert, empty, failure } from "./states.js";
import { tag } from "./figures.js";

/**
 * `kind` has the API's `jobKind`, `title(job)`, and `again(job)`, which leads to another such job.
 * For one machine's result it has `isWhole(result)`, `soFar(result, job)` and `whole(result, job, visit)`;
 * and for several, `compare(results, job)`. It may have `stateOf(job)`, to say more than the job's own state,
 * and the `route` that takes its request.
 */
export async function jobPage(kind, { id, query, signal }) {
  const [first, cpus] = await Promise.all([get(`v1/jobs/${id}`, {}, signal), loadCpus(signal)]);
  if (first.kind !== kind.jobKind) {
    return [pageHeader("Not found"), empty("This job belongs to another view.", link(jobPath(first), "Open it there"))];
  }
  const [state, buttons, body] = [h("span", { role: "status" }), h("span.actions"), h("div.stack")];

  function end(job) {
    const remove = async () => (await deleteJobs([job])) && go(job.kind === "tune" ? "tune" : "model");
    fill(state, tag(kind.stateOf?.(job) ?? job.state));
    fill(buttons, kind.again(job), action("Delete", remove));
    fill(body, outcome(kind, job, { query, cpus, signal }), kind.route && requestCard(kind.route, job));
  }

  async function watch() {
    const live = liveCard(kind, id);
    fill(body, live);
    live.show(first);
    try {
      for await (const job of follow(id, signal)) {
        if (job && hasEnded(job)) return end(job);
        if (job && state.textContent !== job.state) fill(state, tag(job.state));
        live.show(job);
      }
    } catch (error) {
      if (!signal.aborted) fill(body, failure(error, watch));
    }
  }

  if (hasEnded(first)) end(first);
  else watch();
  const subtitle = [first.label, format.whenAndZone(first.created_at)].filter(Boolean).join(" · ");
  return [pageHeader(kind.title(first), subtitle, state, buttons), body];
}

function requestCard(route, job) {
  const snippet = snippetCard(["Again"]);
  snippet.show({ Again: [route, job.request] });
  return snippet;
}

const VIEWS = { tune: "tune", tune_model: "model", optimize: "optimize" };
export const jobPath = (job) => `${VIEWS[job.kind]}/${job.id}`;

export const resultsOf = (job) =>
  job.result?.kind === "machines" ? job.result.machines : job.result ? [job.result] : [];

function liveCard(kind, id) {
  const [bar, text, soFar] = [h("progress", { max: 1, "aria-label": "Progress" }), h("p.muted"), h("div.stack")];
  const cancel = action("Cancel", () => post(`v1/jobs/${id}/cancel`, {}));

  function show(job) {
    if (!job) return fill(text, "The connection was lost. The job goes on if the service does; reconnecting…");
    bar.value = job.progress;
    fill(text, activity(job));
    fill(
      soFar,
      resultsOf(job)
        .filter((result) => result.host || result.activity)
        .map((result) => kind.soFar(result, job)),
    );
  }

  const note = "Cancelling keeps the best plans found so far. You can leave this page: the job goes on.";
  return Object.assign(card({ title: "Progress", aside: cancel, note }, bar, text, soFar), { show });
}

function activity(job) {
  if (job.cancel_requested) return "Cancelling: the best plans so far get a last timing…";
  if (job.state === "queued")
    return "Queued. Jobs run one at a time, so that they do not disturb each other's timings.";
  return `${format.whole(100 * job.progress)}% done`;
}

function outcome(kind, job, visit) {
  const { query } = visit;
  const results = resultsOf(job).filter(kind.isWhole);
  const failures = (job.result?.failures ?? []).map((each) => alert(h("p", `${each.kind} failed: ${each.error}`)));
  if (job.error) return alert(h("p", `The job failed: ${job.error}`));
  if (!results.length) return [failures, empty("The job was cancelled before it had a result.")];
  if (results.length === 1) return [failures, kind.whole(results[0], job, visit)];

  const one = h("div.stack");
  const show = (index) => fill(one, kind.whole(results[index], job, visit));
  const shown = results[Number(query.machine)] ? Number(query.machine) : 0;
  const names = results.map(({ host }, index) => [index, `${format.machine(host)}, ${host.isa}`]);
  const choice = segments("Machine", names, shown, (machine) => {
    remember(jobPath(job), { ...query, machine });
    show(machine);
  });
  show(shown);
  return [failures, kind.compare(results, job), choice, one];
}

// Deletes runs, jobs or winners, after a confirmation that names them. Each function gives whether they went.

import { post } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { checkbox } from "../forms/fields.js";
import { confirmed } from "./dialog.js";
import { notes } from "./layout.js";

const MOST_NAMED = 6;
const idsOf = (rows) => rows.map((row) => row.id);

function agreed(noun, names, consequence, option) {
  const more = names.length > MOST_NAMED ? [`and ${format.whole(names.length - MOST_NAMED)} more`] : [];
  return confirmed(
    { title: `Delete ${format.count(names.length, noun)}?`, verb: "Delete" },
    notes([...names.slice(0, MOST_NAMED), ...more]),
    h("p", `${consequence} This cannot be undone.`),
    option,
  );
}

const nameOf = (work, { label, created_at }) => [work, label, format.when(created_at)].filter(Boolean).join(" · ");

export const runName = (run) => nameOf(format.shape(run), run);
export const jobName = (job) => nameOf(format.jobWork(job), job);
export const winnerName = ({ problem, workload, machine }) => `${format.shape(problem)} · ${workload} · ${machine.cpu}`;

export async function deleteRuns(runs) {
  if (!(await agreed("run", runs.map(runName), "The stored winners stay in use."))) return false;
  await post("v1/runs/delete", { ids: idsOf(runs) });
  return true;
}

export async function deleteJobs(jobs) {
  const ids = idsOf(jobs);
  const { runs } = await post("v1/jobs/delete", { ids, runs: true, dry_run: true });
  const offer = runs > 0 && checkbox("runs", `Also delete ${format.count(runs, "run")} from the history`);
  if (!(await agreed("job", jobs.map(jobName), "The stored winners stay in use.", offer))) return false;
  await post("v1/jobs/delete", { ids, runs: offer && offer.input.checked });
  return true;
}

export async function deleteWinners(winners) {
  if (!(await agreed("winner", winners.map(winnerName), "Later runs take the cost model's plan."))) return false;
  await post("v1/records/delete", { ids: idsOf(winners) });
  return true;
}

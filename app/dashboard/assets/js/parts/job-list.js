// The stored jobs of one kind, kept current while any of them runs.

import { hasEnded } from "../api.js";
import * as format from "../format.js";
import { go, remember } from "../urls.js";
import { deleteJobs, jobName } from "./deleting.js";
import { tag } from "./figures.js";
import { jobPath } from "./job-page.js";
import { card, link } from "./layout.js";
import { storedList } from "./stored-list.js";
import { onTwo } from "./ticks.js";

const state = (job) => [tag(job.state), job.state === "running" && ` ${format.whole(100 * job.progress)}%`];

const compare = onTwo("job", (...jobs) => {
  const [before, after] = jobs.toSorted((a, b) => a.created_at.localeCompare(b.created_at));
  go("history/slower", { before: `job:${before.id}`, after: `job:${after.id}` });
});

const MODEL = { title: "Model", wraps: true, cell: format.jobWork };
const WORK_COLUMNS = { tune: { ...MODEL, title: "Shape", sort: "m" }, tune_model: MODEL, optimize: MODEL };

/** The URL of the view at `path` keeps the sort and the page. Without `ifNone()`, an empty list is not shown. */
export async function jobList({ title, kind, path, ifNone }, { query = {}, signal }) {
  const columns = [
    { title: "Started", sort: "created_at", cell: (job) => link(jobPath(job), format.when(job.created_at)) },
    WORK_COLUMNS[kind],
    { title: "Label", sort: "label", wraps: true, cell: (job) => job.label },
    { title: "State", sort: "state", cell: state },
    { title: "Machine", sort: "machine", cell: (job) => job.machine },
  ];
  const actions = kind === "optimize" ? {} : { "Compare two": compare };
  const isChanging = (job) => !hasEnded(job);
  const onpage = ({ total }) => (element.hidden = !total && !ifNone);
  const list = storedList(
    { path: "v1/jobs", label: title, columns, nameOf: jobName, remove: deleteJobs, isChanging, hasCsv: true, actions },
    { query, signal, ifNone, onview: (view) => path && remember(path, view), onpage },
  );
  const element = card({ title, note: format.ZONE_NOTE }, list);
  await list.filter({ kind });
  return element;
}

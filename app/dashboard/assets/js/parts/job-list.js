// The stored jobs of one kind, kept current while any of them runs.

import { hasEnded } from "../api.js";
import * as format from "../format.js";
import { remember } from "../urls.js";
import { deleteJobs, jobName } from "./deleting.js";
import { tag } from "./figures.js";
import { jobPath } from "./job-page.js";
import { card, link } from "./layout.js";
import { storedList } from "./stored-list.js";

const state = (job) => [tag(job.state), job.state === "running" && ` ${format.whole(100 * job.progress)}%`];

const WORK_COLUMNS = {
  tune: { title: "Shape", sort: "m", wraps: true, cell: format.jobWork },
  tune_model: { title: "Model", wraps: true, cell: format.jobWork },
};

/** `path` is the view's own, and `ifNone()` what it shows for no jobs. */
export async function jobList({ title, kind, path, ifNone }, { query, signal }) {
  const columns = [
    { title: "Started", sort: "created_at", cell: (job) => link(jobPath(job), format.when(job.created_at)) },
    WORK_COLUMNS[kind],
    { title: "Label", sort: "label", wraps: true, cell: (job) => job.label },
    { title: "State", sort: "state", cell: state },
    { title: "Machine", sort: "machine", cell: (job) => job.machine },
  ];
  const isChanging = (job) => !hasEnded(job);
  const list = storedList(
    { path: "v1/jobs", label: title, columns, nameOf: jobName, remove: deleteJobs, isChanging, hasCsv: true },
    { query, signal, ifNone, onview: (view) => remember(path, view) },
  );
  await list.filter({ kind });
  return card({ title, note: format.ZONE_NOTE }, list);
}

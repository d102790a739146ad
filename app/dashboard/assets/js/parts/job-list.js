// The stored jobs of one kind, kept current while any of them runs.

import { get, hasEnded, latestOnly } from "../api.js";
import { fill, h } from "../dom.js";
import { saveReply } from "../download.js";
import * as format from "../format.js";
import { tag } from "./figures.js";
import { jobPath } from "./job-page.js";
import { card, link } from "./layout.js";
import { action, failure } from "./states.js";
import { pagedTable } from "./table.js";

const PAGE_SIZE = 25;
const REFRESH_MS = 1500;

const state = (job) => [tag(job.state), job.state === "running" && ` ${format.whole(100 * job.progress)}%`];

/** The card, or `ifNone` if there is no such job. */
export async function jobList({ title, kind, ifNone, signal }) {
  const columns = [
    { title: "Started", sort: "created_at", cell: (job) => link(jobPath(job), format.when(job.created_at)) },
    kind === "tune" && { title: "Shape", sort: "m", cell: format.shape },
    { title: "Label", sort: "label", wraps: true, cell: (job) => job.label },
    { title: "State", sort: "state", cell: state },
    { title: "Machine", sort: "machine", cell: (job) => job.machine },
  ].filter(Boolean);
  const trouble = h("div.slot");
  let timer, shown;

  async function fetchPage(signal, view) {
    clearTimeout(timer);
    const page = await get("v1/jobs", { kind, ...view, limit: PAGE_SIZE }, signal);
    // A refresh that changes nothing must not take the focus from a link.
    if (shown !== (shown = JSON.stringify([page, view]))) table.show(page.items, page.total, view);
    if (!page.items.every(hasEnded)) timer = setTimeout(load, REFRESH_MS, view);
    return page;
  }

  const load = latestOnly(signal, async (signal, view) => {
    try {
      await fetchPage(signal, view);
      fill(trouble);
    } catch (error) {
      if (!signal.aborted)
        fill(
          trouble,
          failure(error, () => load(view)),
        );
    }
  });
  const table = pagedTable({ label: title, columns, pageSize: PAGE_SIZE, onchange: load });
  const { total } = await fetchPage(signal, { sort: "created_at", order: "desc", offset: 0 });
  const aside = action("Download CSV", () => saveReply("v1/jobs", { query: { kind, format: "csv" } }));
  return total ? card({ title, aside }, trouble, table) : ifNone;
}

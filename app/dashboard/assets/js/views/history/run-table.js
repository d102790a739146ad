// A page of stored runs, sorted by the service. Any two can be picked and compared.

import { get, latestOnly } from "../../api.js";
import { fill, h } from "../../dom.js";
import { saveReply } from "../../download.js";
import * as format from "../../format.js";
import { measured, tag } from "../../parts/figures.js";
import { card, link } from "../../parts/layout.js";
import { action, failure } from "../../parts/states.js";
import { pagedTable } from "../../parts/table.js";
import { go } from "../../urls.js";

const PAGE_SIZE = 25;
const NEWEST_FIRST = { sort: "created_at", order: "desc", offset: 0 };

/** Runs with the same of these timed the same work. */
export const productOf = ({ m, n, k, batch, multi, epilogue, weights }) => ({
  m,
  n,
  k,
  batch,
  multi,
  epilogue,
  weights,
});

export function productLink(run) {
  const more = [run.epilogue, run.weights === "cold" && "cold"].filter(Boolean).join(", ");
  return [link("history/shape", format.shape(run), productOf(run)), more && h("span.muted", ` ${more}`)];
}

const COLUMNS = [
  { title: "When", sort: "created_at", cell: (run) => link(`history/run/${run.id}`, format.when(run.created_at)) },
  { title: "M×N×K", sort: "m", cell: productLink },
  { title: "Time", sort: "median_s", numeric: true, cell: (run) => measured(format.seconds(run.median_s)) },
  { title: "GOP/s", sort: "gops", numeric: true, cell: (run) => measured(format.number(run.gops)) },
  { title: "Kind", sort: "kind", cell: (run) => tag(run.verified ? run.kind : "wrong") },
  { title: "Label", sort: "label", wraps: true, cell: (run) => run.label },
  { title: "Machine", sort: "machine", cell: (run) => run.machine },
  { title: "Kernel", sort: "kernel", cell: (run) => run.kernel },
  { title: "Threads", sort: "threads", numeric: true, cell: (run) => run.threads },
];

function viewIn({ sort, order, offset }) {
  return {
    sort: COLUMNS.some((column) => column.sort === sort) ? sort : NEWEST_FIRST.sort,
    order: order === "asc" ? order : NEWEST_FIRST.order,
    offset: /^\d{1,9}$/.test(offset) ? Number(offset) : 0,
  };
}

/** `onview` gets the sort and the page, for the URL. The card's `filter(filters)` loads it. */
export function runTable({ query, signal, onview, ifNone, top }) {
  let [filters, view] = [null, viewIn(query)];
  const picked = new Set();
  const [heading, status] = [h("span", "Runs"), h("div.slot")];

  function pick(id, isPicked) {
    if (isPicked) picked.add(id);
    else picked.delete(id);
  }

  function pickBox(run) {
    const label = `Compare ${format.shape(run)} of ${format.localTime(run.created_at)}`;
    const onchange = ({ target }) => pick(run.id, target.checked);
    return h("input", { type: "checkbox", "aria-label": label, checked: picked.has(run.id), onchange });
  }

  function compare() {
    if (picked.size !== 2) return `Tick two runs; ${picked.size} ${picked.size === 1 ? "is" : "are"} ticked.`;
    const [a, b] = picked;
    return go("history/compare", { a, b });
  }

  const load = latestOnly(signal, async (signal, newer) => {
    view = newer;
    onview(Object.fromEntries(Object.entries(view).filter(([name, value]) => value !== NEWEST_FIRST[name])));
    table.ariaBusy = "true";
    try {
      const { items, total } = await get("v1/runs", { ...filters, ...view, limit: PAGE_SIZE }, signal);
      if (total && !items.length) return load({ ...view, offset: 0 });
      table.show(items, total, view);
      table.hidden = !total;
      fill(heading, format.count(total, "run"));
      fill(status, !total && ifNone());
    } catch (error) {
      if (signal.aborted) return;
      table.hidden = true;
      fill(
        status,
        failure(error, () => load(view)),
      );
    }
    table.ariaBusy = null;
  });

  function filter(newer) {
    const offset = filters ? 0 : view.offset;
    if (filters) picked.clear(); // a ticked run could be filtered out of sight
    filters = newer;
    return load({ ...view, offset });
  }

  const table = pagedTable({
    label: "Runs",
    columns: [{ title: "Pick", cell: pickBox }, ...COLUMNS],
    pageSize: PAGE_SIZE,
    onchange: load,
  });
  const csv = () => saveReply("v1/runs", { query: { ...filters, sort: view.sort, order: view.order, format: "csv" } });
  const aside = [action("Compare two", compare), action("Download CSV", csv)];
  return Object.assign(card({ title: heading, aside }, top, status, table), { filter });
}

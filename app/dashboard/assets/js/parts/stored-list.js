// A list that the service sorts and pages: runs, jobs or winners. Its rows can be ticked, acted on and deleted.

import { get, getAll, latestOnly } from "../api.js";
import { fill, h } from "../dom.js";
import { saveReply } from "../download.js";
import { action, failure } from "./states.js";
import { pagedTable } from "./table.js";
import { rowTicks } from "./ticks.js";

const PAGE_SIZE = 25;
const REFRESH_MS = 1500;

/** What a URL gives of the sort and the page. */
function viewIn({ sort, order, offset }, columns) {
  return {
    sort: sort && columns.some((column) => column.sort === sort) ? sort : undefined,
    order: order === "asc" || order === "desc" ? order : undefined,
    offset: /^\d{1,9}$/.test(offset) ? Number(offset) : undefined,
  };
}

/**
 * `kind` has the route's `path`, a `label`, `columns`, `nameOf(row)`, `remove(rows)` and `actions`, which are functions
 * of the ticked rows by their buttons' text. It may have `hasCsv`, and `isChanging(row)` to keep the list current.
 * `onview` gets the sort and the page, for the URL, and `onpage` each reply. The list's `filter(filters)` loads it.
 */
export function storedList(kind, { query, signal, onview, onpage, ifNone }) {
  let [filters, view] = [null, viewIn(query, kind.columns)];
  let timer, shown;
  const status = h("div.slot");
  const ticks = rowTicks({
    nameOf: kind.nameOf,
    allRows: () => getAll(kind.path, filters, signal),
    onchange: () => buttons.forEach((button) => button.clear()),
  });

  function show(page) {
    // A refresh that changes nothing must not take the focus from a link.
    if (shown === (shown = JSON.stringify([page, view]))) return;
    table.show(page.items, page.total, { ...view, offset: view.offset ?? 0 });
  }

  const load = latestOnly(signal, async (signal, newer = view) => {
    clearTimeout(timer);
    onview((view = newer));
    table.ariaBusy = "true";
    try {
      const page = await get(kind.path, { ...filters, ...view, limit: PAGE_SIZE }, signal);
      if (page.total && !page.items.length) return load({ ...view, offset: lastOffset(page.total) });
      show(page);
      table.hidden = toolbar.hidden = !page.total;
      fill(status, !page.total && ifNone?.());
      onpage?.(page);
      if (page.items.some((row) => kind.isChanging?.(row))) timer = setTimeout(load, REFRESH_MS);
    } catch (error) {
      if (signal.aborted) return;
      table.hidden = toolbar.hidden = true;
      fill(status, failure(error, load));
    }
    table.ariaBusy = null;
  });

  function filter(newer) {
    const isAnother = filters && JSON.stringify(newer) !== JSON.stringify(filters);
    filters = newer;
    return load(isAnother ? { ...view, offset: undefined } : view);
  }

  async function remove(rows) {
    if (!rows.length) return "Tick what to delete.";
    if (!(await kind.remove(rows))) return null;
    ticks.clear();
    return load();
  }

  const works = Object.entries({ ...kind.actions, Delete: remove });
  const buttons = works.map(([text, work]) => action(text, () => work(ticks.rows())));
  const csv = () => saveReply(kind.path, { query: { ...filters, ...view, offset: 0, format: "csv" } });
  const toolbar = h("div.toolbar", ticks.bar, h("div.actions", buttons, kind.hasCsv && action("Download CSV", csv)));
  const columns = [ticks.column, ...kind.columns];
  const table = pagedTable({ label: kind.label, columns, pageSize: PAGE_SIZE, onchange: load });
  return Object.assign(h("div.list.stack", status, toolbar, table), { filter });
}

const lastOffset = (total) => Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE;

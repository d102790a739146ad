// Tables that sort and turn pages. A column is { title, cell(row), sort?, numeric?, wraps? }.

import { fill, h } from "../dom.js";
import { saveCsv } from "../download.js";
import { whole } from "../format.js";
import { scrolling } from "./layout.js";

const MOST_COLUMNS_ON_A_PHONE = 4;

/**
 * A table whose rows come from its owner: `onchange({ sort, order, offset })` asks for others, and `show` sets them.
 * The header and the pager stay in place, and so keep the focus.
 */
export function pagedTable({ label, columns, pageSize, onchange }) {
  let state = {};
  const kind = ({ numeric, wraps }) => (numeric ? "numeric" : wraps ? "wraps" : null);
  const cell = (column, row) => h("td", { class: kind(column), "data-title": column.title }, column.cell(row));

  function sortBy({ sort, numeric }) {
    const descending = state.sort === sort ? state.order === "asc" : numeric;
    onchange({ sort, order: descending ? "desc" : "asc", offset: 0 });
  }

  function pageButton(text, step) {
    async function turn() {
      await onchange({ ...state, offset: Math.max(0, state.offset + step * pageSize) });
      // On a phone a page is several screens long, and is read from its top.
      if (body.getBoundingClientRect().top < 0) body.scrollIntoView();
    }

    const button = h("button", { type: "button", onclick: () => button.ariaDisabled || turn() }, text);
    return button;
  }

  const headers = columns.map((column) =>
    h(
      "th",
      { scope: "col", class: kind(column) },
      column.sort ? h("button", { type: "button", onclick: () => sortBy(column) }, column.title) : column.title,
    ),
  );
  const [body, range] = [h("tbody"), h("span", { role: "status" })];
  const [previous, next] = [pageButton("Previous", -1), pageButton("Next", 1)];
  const pager = h("div.pager", range, previous, next);

  function show(rows, total, { sort, order, offset }) {
    state = { sort, order, offset };
    fill(
      body,
      rows.map((row) =>
        h(
          "tr",
          columns.map((column) => cell(column, row)),
        ),
      ),
    );
    columns.forEach((column, index) => {
      headers[index].ariaSort = sort && column.sort === sort ? `${order ?? "desc"}ending` : null;
    });
    fill(range, `${whole(offset + 1)} to ${whole(offset + rows.length)} of ${whole(total)}`);
    previous.ariaDisabled = offset > 0 ? null : "true";
    next.ariaDisabled = offset + rows.length < total ? null : "true";
    pager.hidden = rows.length === total;
  }

  const table = h(
    columns.length > MOST_COLUMNS_ON_A_PHONE ? "table.wide" : "table",
    { "aria-label": label },
    h("thead", h("tr", headers)),
    body,
  );
  return Object.assign(h("div", scrolling(`${label}, scrollable`, table), pager), { show });
}

/** A table of rows that are all at hand. Here a column's `sort` is a function that gives a row's key. */
export function table({ label, columns, rows, pageSize = 25 }) {
  function show(state) {
    const sorted = state.sort ? rows.toSorted(comparing(state.sort, state.order)) : rows;
    element.show(sorted.slice(state.offset, state.offset + pageSize), rows.length, state);
  }

  const element = pagedTable({ label, columns, pageSize, onchange: show });
  show({ offset: 0 });
  return element;
}

// Rows without a key come last in either order.
function comparing(key, order) {
  return (first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return (order === "desc" ? -1 : 1) * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  };
}

export const textColumn = (title, value, more) => ({ title, cell: value, sort: value, ...more });

/** `show` makes the cell of a value that is not null. */
export function numberColumn(title, value, show = String) {
  const cell = (row) => (value(row) == null ? h("span.muted", "–") : show(value(row), row));
  return { title, cell, sort: value, numeric: true };
}

/** `record` turns a row into a flat object, whose keys become the header. */
export function csvButton(filename, rows, record) {
  return h("button", { type: "button", onclick: () => saveCsv(filename, rows.map(record)) }, "Download CSV");
}

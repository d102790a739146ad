// The ticked rows of a list. A tick lasts through pages and searches, so the count of them is always in view.

import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { action } from "./states.js";

/** `nameOf(row)` names a row's box, and `allRows()` fetches every row that matches. */
export function rowTicks({ nameOf, allRows, onchange }) {
  const ticked = new Map();
  const summary = h("span.muted", { role: "status" });
  const bar = h("div.actions");

  function showAll() {
    for (const box of bar.closest(".list")?.querySelectorAll("[data-row]") ?? [])
      box.checked = ticked.has(box.dataset.row);
    fill(summary, `${format.whole(ticked.size)} ticked`);
  }

  function set(rows, isTicked) {
    for (const row of rows) {
      if (isTicked) ticked.set(row.id, row);
      else ticked.delete(row.id);
    }
    showAll();
    onchange();
  }

  function box(row) {
    const toggled = ({ target }) => set([row], target.checked);
    const label = `Tick ${nameOf(row)}`;
    return h("input", {
      type: "checkbox",
      "aria-label": label,
      "data-row": row.id,
      checked: ticked.has(row.id),
      onchange: toggled,
    });
  }

  const rows = () => [...ticked.values()];
  const clear = () => set(rows(), false);
  const tickAll = async () => set(await allRows(), true);
  fill(bar, summary, action("Tick all", tickAll), action("Untick", clear));
  showAll();
  return { bar, column: { title: "Pick", cell: box }, rows, clear };
}

/** An action that takes just two ticked rows. */
export const onTwo = (noun, work) => (rows) =>
  rows.length === 2 ? work(...rows) : `Tick two ${noun}s; ${rows.length} ${rows.length === 1 ? "is" : "are"} ticked.`;

// The header that History's main views share.

import { h } from "../../dom.js";
import { pageHeader } from "../../parts/layout.js";
import { href } from "../../urls.js";

const TABS = {
  history: "Runs",
  "history/slower": "Did it get slower?",
  "history/winners": "Winners",
  "history/machines": "Compare machines",
};

export function historyHeader(current) {
  const tab = ([path, text]) => h("a", { href: href(path), "aria-current": path === current && "page" }, text);
  const tabs = h("nav.segments", { "aria-label": "History" }, Object.entries(TABS).map(tab));
  return pageHeader("History", "Every run, and the winner of every tuning.", tabs);
}

// The frames that views are made of.

import { h, newId } from "../dom.js";
import { href } from "../urls.js";

export function pageHeader(title, subtitle, ...actions) {
  return h(
    "header.page",
    h("div", h("h1", { tabindex: -1 }, title), subtitle && h("p.muted", subtitle)),
    actions.length > 0 && h("div.actions", actions),
  );
}

/** `aside` stands beside the title, and `note` under the content. */
export function card({ title, aside, note }, ...children) {
  const id = newId();
  return h(
    "section.card",
    { "aria-labelledby": id },
    h("header", h("h2", { id }, title), aside && h("div.actions", aside)),
    children,
    note && h("p.note", note),
  );
}

export const columns = (...children) => h("div.columns", children);
export const link = (path, text, query) => h("a", { href: href(path, query) }, text);
export const linkButton = (path, text, query) => h("a.button", { href: href(path, query) }, text);

/** Names and values. A pair without a value is left out. */
export function facts(pairs) {
  const shown = Object.entries(pairs).filter(([, value]) => value != null && value !== "" && value !== false);
  return h(
    "dl.facts",
    shown.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const notes = (lines) =>
  lines.length > 0 &&
  h(
    "ul.notes",
    lines.map((line) => h("li", line)),
  );

/** A keyboard can scroll only what it can focus. */
export const scrolling = (label, child) =>
  h("div.scrolling", { tabindex: 0, role: "group", "aria-label": label }, child);

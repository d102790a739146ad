// Every figure is measured or predicted. The two differ in colour, slant, sign and fill, so no one cue is needed.

import { h } from "../dom.js";

export const measured = (text) => h("span.measured", text);
export const predicted = (text) => h("span.predicted", `≈\u00a0${text}`);
export const measuredBadge = (where) => h("span.badge.is-measured", where ? `Measured on ${where}` : "Measured");
export const predictedBadge = (what) => h("span.badge.is-predicted", what ? `Predicted for ${what}` : "Predicted");

export const stats = (...items) => h("dl.stats", items);

export function stat(name, value, detail) {
  return h("div", h("dt", name), h("dd.value", value), detail && h("dd.detail", detail));
}

/** A figure after a bar of length `share`, from 0 to 1. */
export function withBar(figure, share) {
  const kind = figure.classList.contains("predicted") ? "is-predicted" : "is-measured";
  return h("span.with-bar", h("span.track", h(`span.bar.${kind}`, { style: { width: `${100 * share}%` } })), figure);
}

/** A job's state, a trial's status and the like. figures.css colours the words that it knows. */
export const tag = (word) => h("span.tag", { "data-word": word }, word);

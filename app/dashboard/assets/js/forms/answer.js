// The place for what a form asked for. It keeps the last good answer, and says when the form no longer matches it.

import { fill, h } from "../dom.js";

/**
 * `content` is for an answer that changes in place. While out of date an answer cannot be used, so that nothing acts
 * on old input, unless it `staysUsable`.
 */
export function answerSlot({ content, staysUsable } = {}) {
  const body = h("div.stack", { hidden: true }, content);
  const slot = h("div.answer", h("p.stale-note", "Out of date: the form has changed"), body);
  let isCurrent = () => true;

  function review() {
    slot.classList.toggle("is-stale", !isCurrent());
    body.inert = !isCurrent() && !staysUsable;
  }

  /** Without `children`, the content stays. `test` says from now on whether the answer is current. */
  function show(children, test = () => true) {
    if (children !== undefined) fill(body, children);
    body.hidden = !body.firstChild;
    isCurrent = test;
    review();
  }

  return Object.assign(slot, { show, review });
}

// Asks before something that cannot be undone.

import { h } from "../dom.js";

/** Whether the user agreed. The focus starts on Cancel, so that a stray Enter deletes nothing. */
export function confirmed({ title, verb }, ...children) {
  return new Promise((resolve) => {
    function closed() {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    }

    const button = (selector, text, autofocus) => h(selector, { onclick: () => dialog.close(text), autofocus }, text);
    const buttons = h("div.actions", button("button.danger", verb), button("button", "Cancel", true));
    const content = h("div.stack", h("h2", title), children, buttons);
    const dialog = h("dialog", { "aria-label": title, onclose: closed }, content);
    document.body.appendChild(dialog).showModal();
  });
}

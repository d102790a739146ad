// Loading, empty and failed. Each says what to do next.

import { ApiError } from "../api.js";
import { fill, h } from "../dom.js";

const ADVICE = {
  0: "Check that gemmtune serve is running, then try again.",
  401: "Try again to enter the token.",
  404: "It may have been deleted. Choose a view above.",
  429: "Wait for other work to end, then try again.",
  500: "The service's log has the details.",
  503: "Try again when it is back.",
  507: "Free some space, then try again.",
};

export const loading = (text) => h("p.loading", { role: "status" }, text);
export const empty = (text, ...next) => h("div.empty", h("p", text), next.length > 0 && h("p.actions", next));
export const caution = (...children) => h("p.caution", { role: "note" }, children);
export const alert = (...children) => h("div.failure", { role: "alert" }, children);

export function failure(error, retry) {
  if (!(error instanceof ApiError)) console.error(error);
  return alert(
    h("p", error.message),
    ADVICE[error.status] && h("p", ADVICE[error.status]),
    retry && error.status !== 404 && h("button", { type: "button", onclick: () => retry() }, "Try again"),
  );
}

/** Runs `work` once at a time. The button is not disabled meanwhile, as that would take the focus from it. */
export async function whileBusy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await work();
  } finally {
    button.ariaDisabled = null;
  }
}

/** A button with its outcome beside it: the text that `work` gives, or its error. */
export function action(label, work, selector = "button") {
  const outcome = h("span.outcome", { role: "status" });

  async function attempt() {
    fill(outcome);
    try {
      const said = await work();
      fill(outcome, typeof said === "string" && said);
    } catch (error) {
      fill(outcome, h("span.error", error.message, " ", ADVICE[error.status]));
    }
  }

  const button = h(selector, { type: "button", onclick: () => whileBusy(button, attempt) }, label);
  return Object.assign(h("span.action", button, outcome), { clear: () => fill(outcome) });
}

// The one way in which a form asks the service. It reads its fields strictly, puts a refusal at its field until that
// is mended, keeps the last answer meanwhile, and marks an answer that no longer matches the fields.

import { latestOnly } from "../api.js";
import { fill, h } from "../dom.js";
import { failure, loading, whileBusy } from "../parts/states.js";
import { placeRefusal } from "./refusals.js";

const TYPING_PAUSE_MS = 120;

/**
 * A question is { ask(values, signal), into?, doing?, calls? }. What `ask` gives goes `into` that answerSlot, `doing` is
 * shown meanwhile, and `calls` has the form's name for each field that the request names otherwise.
 * `live` is the question that follows the typing. `actions` are those behind buttons, with a `label` and maybe `isMinor`.
 * `ontexts` gets the fields' texts, right or wrong, for the URL. `fieldFor(fault)` places what names no field.
 */
export function formOf({ selector, label, fields, signal, live, actions = [], ontexts, fieldFor }, ...children) {
  const status = h("div.slot.status");
  const byName = (of) => Object.fromEntries(fields.map((field) => [field.name, of(field)]));
  const texts = () => byName((field) => field.text());
  const firstWrong = () => form.querySelector("[aria-invalid]");
  let timer = null;

  function clearErrors() {
    for (const field of form.querySelectorAll(".field")) field.setError();
    status.querySelector(".failure")?.remove();
  }

  /** Null if a field is wrong. */
  function read() {
    clearErrors();
    ontexts?.(texts());
    const values = byName((field) => field.read());
    return firstWrong() ? null : values;
  }

  /** Gives a test of whether the fields are still as they are now. */
  function asItStands() {
    const now = JSON.stringify(texts());
    return () => JSON.stringify(texts()) === now;
  }

  async function put({ ask, into, calls, doing }, signal, retry) {
    const [values, isCurrent] = [read(), asItStands()];
    if (!values) return;
    const waiting = doing && status.appendChild(loading(doing));
    try {
      const answer = await ask(values, signal);
      if (!signal.aborted) into?.show(answer, isCurrent);
    } catch (error) {
      if (signal.aborted) return;
      const isPlaced = isCurrent() && placeRefusal(error, { form, fields, calls, fieldFor });
      if (!isPlaced) fill(status, failure(error, retry));
    } finally {
      waiting?.remove();
    }
  }

  const refresh = latestOnly(signal, async (signal) => {
    clearTimeout(timer);
    if (live) await put(live, signal, refresh);
  });

  function changed() {
    for (const question of [live, ...actions]) question?.into?.review();
    clearTimeout(timer);
    if (live) timer = setTimeout(refresh, TYPING_PAUSE_MS);
    else clearErrors();
  }

  async function act(action) {
    await refresh();
    await put(action, signal);
    if (firstWrong()) firstWrong().focus();
    else (status.firstChild ?? action.into)?.scrollIntoView({ block: "nearest" });
  }

  const buttons = actions.map((action) => h(action.isMinor ? "button" : "button.primary", action.label));

  function submitted(event) {
    event.preventDefault();
    const button = event.submitter;
    if (button) whileBusy(button, () => act(actions[buttons.indexOf(button)]));
  }

  const form = h(
    selector,
    { "aria-label": label, novalidate: true, oninput: changed, onsubmit: submitted },
    children,
    h("div.submit", buttons, status),
  );
  return Object.assign(form, { refresh, asItStands });
}

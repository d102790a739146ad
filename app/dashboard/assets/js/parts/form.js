// Fields, and the errors that stand beside them.

import { fill, h, newId } from "../dom.js";
import { sentence } from "../format.js";
import { failure } from "./states.js";

function labelled(name, label, input) {
  const [id, error] = [newId(), h("p.error", { id: newId(), "aria-live": "polite" })];
  Object.assign(input, { id, name });
  input.setAttribute("aria-describedby", error.id);

  function setError(message) {
    fill(error, message);
    input.ariaInvalid = message ? "true" : null;
  }

  return Object.assign(h("div.field", h("label", { for: id }, label), input, error), { input, setError });
}

export function field(name, label, attributes = {}) {
  return labelled(name, label, h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes }));
}

export function textArea(name, label, attributes) {
  return labelled(name, label, h("textarea", { spellcheck: "false", ...attributes }));
}

/** `options` are [value, text], or [a group's title, its options]. */
export function select(name, label, options, value) {
  const option = ([key, content]) =>
    Array.isArray(content)
      ? h("optgroup", { label: key }, content.map(option))
      : h("option", { value: key, selected: key === value }, content);
  return labelled(name, label, h("select", options.map(option)));
}

export function checkbox(name, label, checked) {
  const input = h("input", { type: "checkbox", name, checked: Boolean(checked) });
  return Object.assign(h("label.check", input, label), { input });
}

/** Radio buttons in a row. `options` are [value, text]. */
export function segments(label, options, value, onchange) {
  const name = newId();
  const segment = ([key, text]) =>
    h("label", h("input", { type: "radio", name, checked: key === value, onchange: () => onchange(key) }), text);
  return h("div.segments", { role: "radiogroup", "aria-label": label }, options.map(segment));
}

/** A field's whole number. Undefined if it is blank or wrong; a wrong one is marked. */
export function readWhole({ input, setError }, { required = false } = {}) {
  const text = input.value.trim();
  if (!text && !required) return undefined;
  const value = /^(\d+|\d{1,3}(,\d{3})+)$/.test(text) ? Number(text.replaceAll(",", "")) : 0;
  if (value >= 1 && value < 2 ** 31) return value;
  setError(value ? "This is too large." : "Enter a whole number from 1.");
  return undefined;
}

export function readPositive({ input, setError }) {
  const text = input.value.trim();
  if (!text) return undefined;
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  setError("Enter a number above 0.");
  return undefined;
}

export const hasErrors = (form) => Boolean(form.querySelector("[aria-invalid]"));

export function clearErrors(form) {
  for (const each of form.querySelectorAll(".field")) each.setError();
}

/** Puts each of the service's complaints at its field. Gives what belongs to none, as an element, or null. */
export function placeErrors(form, error, fieldFor = () => null) {
  const fields = [...form.querySelectorAll(".field")];
  let placedAll = error.errors?.length > 0;
  for (const fault of error.errors ?? []) {
    const own = fieldFor(fault) ?? fields.find(({ input }) => input.name === fault.field);
    own?.setError(sentence(fault.message.replace(/^epilogue\[\d+\](\.\w+: |\.|: )/, "")));
    own?.closest("details")?.setAttribute("open", "");
    placedAll &&= Boolean(own);
  }
  return placedAll ? null : failure(error);
}

export function focusError(form) {
  const input = form.querySelector("[aria-invalid]");
  input?.closest("details")?.setAttribute("open", "");
  input?.focus();
}

const TYPING_PAUSE_MS = 120;

/** An input handler that runs `work` when the typing pauses. Its `flush` does any waiting work now. */
export function afterTyping(work) {
  let timer = null;

  function flush() {
    if (timer === null) return;
    clearTimeout(timer);
    timer = null;
    work();
  }

  function typed() {
    clearTimeout(timer);
    timer = setTimeout(flush, TYPING_PAUSE_MS);
  }

  return Object.assign(typed, { flush });
}

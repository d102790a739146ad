// Controls. A field has a `name`, the `text()` that a URL keeps, and `read()`, which gives its value.
// A blank field has no value. Nor has a wrong one, which `read` marks.

import { fill, h, newId } from "../dom.js";
import * as parse from "./parse.js";

/** `toValue` is one of parse.js. It gets no blank text, unless the field is `required`. */
function control(element, input, { name, label, toValue, required, text = () => input.value.trim() }) {
  const error = element.appendChild(h("p.error", { id: newId(), "aria-live": "polite" }));
  input.name = name;
  input.setAttribute("aria-describedby", error.id);

  function setError(message) {
    fill(error, message);
    input.ariaInvalid = message ? "true" : null;
    if (message) element.closest("details")?.setAttribute("open", "");
  }

  function read() {
    try {
      return text() || required ? toValue(text()) : undefined;
    } catch (fault) {
      if (!(fault instanceof parse.Invalid)) throw fault;
      return setError(fault.message);
    }
  }

  return Object.assign(element, { name, label, input, text, read, setError });
}

function labelled(input, options) {
  input.id = newId();
  return control(h("div.field", h("label", { for: input.id }, options.label), input), input, options);
}

export function field(name, label, { toValue = String, required, ...attributes } = {}) {
  const input = h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });
  return labelled(input, { name, label, toValue, required });
}

export const wholeField = (name, label, more) =>
  field(name, label, { toValue: parse.whole, inputmode: "numeric", ...more });

export const positiveField = (name, label, more) =>
  field(name, label, { toValue: parse.positive, inputmode: "decimal", ...more });

export function textArea(name, label, { toValue = String, required, value, ...attributes }) {
  return labelled(h("textarea", { spellcheck: "false", ...attributes }, value), { name, label, toValue, required });
}

/** `options` are [value, text], or [a group's title, its options]. A `value` that is none of them is shown as wrong. */
export function select(name, label, options, value) {
  const option = ([key, content]) =>
    Array.isArray(content)
      ? h("optgroup", { label: key }, content.map(option))
      : h("option", { value: key, selected: key === value }, content);
  const input = h("select", options.map(option));
  const unknown = value && input.value !== value && input.appendChild(option([value, value]));
  const toValue = (text) =>
    unknown && unknown.selected ? parse.refuse(`There is no “${text}”. Choose another.`) : input.value;
  return labelled(input, { name, label, toValue });
}

/** Options that are their own text. */
export const asOptions = (values) => values.map((value) => [value, value]);

/** `given` is from a URL, and stands until the box is used. */
export function checkbox(name, label, given = "") {
  const isYes = (text) => /^(true|1|yes|on)$/i.test(text);
  const toValue = (text) => isYes(text) || (/^(false|0|no|off)$/i.test(text) ? false : refuseWord(text));
  const refuseWord = (text) => parse.refuse(`“${text}” is neither true nor false. Tick the box, or clear it.`);
  const input = h("input", { type: "checkbox", checked: isYes(given), oninput: () => (given = "") });
  const text = () => given || (input.checked ? "true" : "");
  return control(h("div.field.tick", h("label.check", input, label)), input, { name, label, toValue, text });
}

/** Radio buttons in a row. `options` are [value, text]. */
export function segments(label, options, value, onchange) {
  const name = newId();
  const segment = ([key, text]) =>
    h("label", h("input", { type: "radio", name, checked: key === value, onchange: () => onchange(key) }), text);
  return h("div.segments", { role: "radiogroup", "aria-label": label }, options.map(segment));
}

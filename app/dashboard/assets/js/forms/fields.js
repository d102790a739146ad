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

/** `file` is one that is at hand. */
export function fileField(name, label, file) {
  const [input, held] = [h("input", { type: "file" }), new DataTransfer()];
  if (file) held.items.add(file);
  input.files = held.files;
  return labelled(input, {
    name,
    label,
    required: true,
    toValue: () => input.files[0] ?? parse.refuse("Choose a file."),
  });
}

/** `options` are [value, text], or [a group's title, its options]. */
function optionsOf(options, value) {
  return options.map(([key, content]) =>
    Array.isArray(content)
      ? h("optgroup", { label: key }, optionsOf(content, value))
      : h("option", { value: key, selected: key === value }, content),
  );
}

/** A `value` that is none of the `options` is shown as wrong. */
export function select(name, label, options, value) {
  const input = h("select", optionsOf(options, value));
  const unknown = value && input.value !== value && input.appendChild(new Option(value, value, true, true));
  const toValue = (text) =>
    unknown && unknown.selected ? parse.refuse(`There is no “${text}”. Choose another.`) : input.value;
  return labelled(input, { name, label, toValue });
}

/** Several of `options`, each added from a menu and shown as a button that removes it. `titleOf` knows the right ones. */
export function severalOf(name, label, { options, titleOf, ifNone, required }, values) {
  const chosen = new Set(values);
  const menu = h("select", optionsOf([["", "Add…"], ...options]));
  const chips = h("div.chips");

  function remove(value) {
    chosen.delete(value);
    menu.focus();
    menu.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function show() {
    const chip = (value, title = titleOf(value) ?? value) =>
      h("button", { type: "button", "aria-label": `Remove ${title}`, onclick: () => remove(value) }, `${title} ×`);
    if (menu.value) chosen.add(menu.value);
    menu.value = "";
    fill(chips, chosen.size ? [...chosen].map((value) => chip(value)) : h("span.note", ifNone));
  }

  function toValue() {
    const unknown = [...chosen].find((value) => !titleOf(value));
    if (unknown) parse.refuse(`There is no “${unknown}”. Remove it.`);
    return chosen.size ? [...chosen] : parse.refuse("Add at least one.");
  }

  menu.addEventListener("input", show);
  show();
  const element = labelled(menu, { name, label, toValue, required, text: () => [...chosen].join() });
  menu.after(chips);
  return element;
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

// The editor of an epilogue. Which steps there are, and the fields of each, come from /v1/steps.

import { fill, h } from "../../dom.js";
import { asOptions, field, select } from "../../forms/fields.js";
import * as parse from "../../forms/parse.js";
import { FIRST_STEPS } from "./examples.js";

/** From the URL, where anything may stand. What is not a list of steps is left out, and the router says so. */
function stepsIn(text) {
  try {
    const steps = JSON.parse(text);
    return steps.every((step) => typeof step.op === "string") ? steps : [];
  } catch {
    return [];
  }
}

/** A mistyped number, such as 0,5, must not pass for a name. */
function operand(text) {
  if (parse.isNumber(text)) return Number(text);
  if (/^[[{]/.test(text)) return parse.json(text);
  return /^[a-z_]\w*$/i.test(text)
    ? text
    : parse.refuse("Enter a number, or a name such as residual for a random tensor.");
}

// The service describes a step's operands by their names alone. In an epilogue, lhs may be left out.
const OPERANDS = {
  lhs: { title: "Input", required: false, default: "The step before" },
  rhs: { title: "Number or name" },
};
const READERS = { operand, integer: parse.integer, number: parse.number, json: parse.json };
const asText = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));

/** For the URL, which also keeps what is wrong. */
function roughValue({ text }) {
  try {
    return JSON.parse(text());
  } catch {
    return text() || undefined;
  }
}

function fieldOf({ name, title, kind, required, choices, default: usual }, given) {
  const value = asText(given);
  if (kind !== "choice")
    return field(name, title, { value, required, toValue: READERS[kind], placeholder: asText(usual) });
  const blank = required ? [] : [["", usual ? `Usual: ${usual}` : "Usual"]];
  return select(name, title, [...blank, ...asOptions(choices)], value);
}

function stepRow(step, kinds, onremove) {
  const op = select(
    "op",
    "Step",
    kinds.map((kind) => [kind.op, kind.title]),
    step.op,
  );
  const own = h("div.own");
  let fields, unknown;

  /** A field that the step does not have stays in it, for the service to refuse. */
  function show(given) {
    const kind = kinds.find((each) => each.op === op.text());
    const described = (kind?.fields ?? []).map((each) => ({ ...each, ...OPERANDS[each.name] }));
    fields = described.map((each) => fieldOf(each, given[each.name]));
    unknown = given === step ? step : {};
    const isMain = (_, index) => described[index].required || given[described[index].name] != null;
    const more = fields.filter((each, index) => !isMain(each, index));
    fill(
      own,
      h("div.pairs", op, fields.filter(isMain)),
      more.length > 0 && h("details", h("summary", "More"), h("div.pairs", more)),
    );
  }

  const stepOf = (value) => ({
    ...unknown,
    ...Object.fromEntries([op, ...fields].map((each) => [each.name, value(each)])),
  });
  const fieldNamed = (name) => fields.find((each) => each.name === name);

  op.input.addEventListener("input", () => {
    show(stepOf(roughValue));
    op.input.focus();
  });
  show(step);
  const remove = h(
    "button.remove",
    { type: "button", "aria-label": "Remove this step", onclick: () => onremove(row) },
    "×",
  );
  const row = h("li", own, remove);
  return Object.assign(row, { op, stepOf, fieldNamed });
}

export function stepsEditor(kinds, text) {
  const list = h("ol.steps");
  const rows = () => [...list.children];
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  const set = (given) =>
    fill(
      list,
      given.map((step) => stepRow(step, kinds, remove)),
    );
  const steps = (value) => (rows().length ? rows().map((row) => row.stepOf(value)) : undefined);

  function remove(row) {
    row.remove();
    adders[0].focus();
    changed();
  }

  function add(step) {
    list.appendChild(stepRow(step, kinds, remove)).op.input.focus();
    changed();
  }

  /** `path` is a step's index and its field, or empty if the refusal is of the steps together. */
  function fieldAt([index, name], { message }) {
    const mentioned = (row) => [name, ...message.split(/\W+/)].map(row.fieldNamed).filter(Boolean);
    const named = (row) => mentioned(row).find((each) => each.text()) ?? mentioned(row)[0]; // a blank one follows another
    const row = rows()[index] ?? rows().find(named) ?? rows().at(-1);
    return row && (named(row) ?? row.op);
  }

  const adders = Object.entries(FIRST_STEPS).map(([text, step]) =>
    h("button", { type: "button", onclick: () => add(step) }, text),
  );
  set(stepsIn(text));
  return Object.assign(h("div", list, h("div.actions", adders)), {
    name: "epilogue",
    text: () => JSON.stringify(steps(roughValue)) ?? "",
    read: () => steps((each) => each.read()),
    set,
    fieldAt,
  });
}

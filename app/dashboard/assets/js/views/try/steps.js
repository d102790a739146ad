// The editor of an epilogue: RoPE and elementwise steps, in order.

import { fill, h } from "../../dom.js";
import { field, positiveField, select, wholeField } from "../../forms/fields.js";
import * as parse from "../../forms/parse.js";

const BINARY = { addf: "Add", subf: "Subtract", mulf: "Multiply", divf: "Divide" };
const UNARY = {
  relu: "ReLU",
  silu: "SiLU",
  gelu: "GELU",
  gelu_tanh: "GELU, tanh form",
  absf: "Absolute value",
  negf: "Negate",
  ceilf: "Ceiling",
  floorf: "Floor",
  expf: "Exponential",
  logf: "Logarithm",
  rsqrtf: "1 / square root",
};
const MODES = [
  ["neox", "NeoX"],
  ["normal", "Normal"],
];
const NEW_ROPE = { op: "rope", head_dim: 64, mode: "neox" };
const NEW_ELEMENTWISE = { op: "mulf", rhs: 0.5 };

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
  return /^[a-z_]\w*$/i.test(text)
    ? text
    : parse.refuse("Enter a number, or a name such as residual for a random tensor.");
}

const numberOrText = (text) => (parse.isNumber(text) ? Number(text) : text || undefined);

function stepRow(step, onremove) {
  const isRope = step.op === "rope";
  const fields = isRope
    ? {
        head_dim: wholeField("head_dim", "RoPE head", { value: step.head_dim, required: true }),
        mode: select("mode", "Pairs", MODES, step.mode),
        freq_base: positiveField("freq_base", "Base", { value: step.freq_base, placeholder: "10000" }),
      }
    : {
        op: select("op", "Step", Object.entries({ ...BINARY, ...UNARY }), step.op),
        rhs: field("rhs", "Number or name", { value: step.rhs, required: true, toValue: operand }),
      };
  const showOperand = () => isRope || (fields.rhs.hidden = !Object.hasOwn(BINARY, fields.op.text()));

  function stepOf(value) {
    const shown = Object.values(fields).map((each) => [each.name, each.hidden ? undefined : value(each)]);
    return { ...step, ...Object.fromEntries(shown) };
  }

  const remove = h(
    "button.remove",
    { type: "button", "aria-label": "Remove this step", onclick: () => onremove(row) },
    "×",
  );
  const row = h("li", { oninput: showOperand }, h("div.row", Object.values(fields)), remove);
  showOperand();
  return Object.assign(row, { fields, stepOf });
}

export function stepsEditor(text) {
  const list = h("ol.steps");
  const rows = () => [...list.children];
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  const set = (given) =>
    fill(
      list,
      given.map((step) => stepRow(step, remove)),
    );
  const steps = (value) => (rows().length ? rows().map((row) => row.stepOf(value)) : undefined);

  function remove(row) {
    row.remove();
    addRope.focus();
    changed();
  }

  function add(step) {
    list.appendChild(stepRow(step, remove)).querySelector("input, select").focus();
    changed();
  }

  // The service names a step in its message, as "epilogue[1].rhs is required".
  function fieldAt(path, { message }) {
    const [index, name] = path.length ? path : (message.match(/^epilogue\[(\d+)\](?:\.(\w+))?/) ?? []).slice(1);
    const fields = (rows()[index] ?? rows().find((row) => row.fields.head_dim))?.fields;
    return fields && (fields[name] ?? Object.values(fields)[0]);
  }

  const adder = (text, step) => h("button", { type: "button", onclick: () => add(step) }, text);
  const addRope = adder("Add RoPE", NEW_ROPE);
  set(stepsIn(text));
  return Object.assign(h("div", list, h("div.actions", addRope, adder("Add elementwise", NEW_ELEMENTWISE))), {
    name: "epilogue",
    text: () => JSON.stringify(steps((each) => numberOrText(each.text()))) ?? "",
    read: () => steps((each) => each.read()),
    set,
    fieldAt,
  });
}

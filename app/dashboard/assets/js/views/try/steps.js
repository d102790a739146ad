// The editor of an epilogue: RoPE and elementwise steps, in order.

import { fill, h } from "../../dom.js";
import { field, readPositive, readWhole, select } from "../../parts/form.js";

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
const TITLES = { rope: "RoPE", ...BINARY, ...UNARY };
const MODES = [
  ["neox", "NeoX"],
  ["normal", "Normal"],
];
const NEW_ROPE = { op: "rope", head_dim: 64, mode: "neox" };
const NEW_ELEMENTWISE = { op: "mulf", rhs: 0.5 };

/** From the URL, where anything may stand. */
export function parseSteps(text) {
  try {
    return JSON.parse(text).filter((step) => Object.hasOwn(TITLES, step.op));
  } catch {
    return [];
  }
}

const numberOrText = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : text || undefined);

function stepRow(step, onremove) {
  const isRope = step.op === "rope";
  const fields = isRope
    ? {
        head_dim: field("head_dim", "RoPE head", { value: step.head_dim, inputmode: "numeric" }),
        mode: select("mode", "Pairs", MODES, step.mode),
        freq_base: field("freq_base", "Base", { value: step.freq_base, inputmode: "decimal", placeholder: "10000" }),
      }
    : {
        op: select("op", "Step", Object.entries({ ...BINARY, ...UNARY }), step.op),
        rhs: field("rhs", "Number or name", { value: step.rhs }),
      };
  const takesOperand = () => Object.hasOwn(BINARY, fields.op.input.value);
  const showOperand = () => isRope || (fields.rhs.hidden = !takesOperand());

  function value() {
    const shown = Object.entries(fields).filter(([, each]) => !each.hidden);
    return {
      op: step.op,
      ...Object.fromEntries(shown.map(([name, { input }]) => [name, numberOrText(input.value.trim())])),
    };
  }

  function checked() {
    if (isRope) {
      return {
        ...value(),
        head_dim: readWhole(fields.head_dim, { required: true }),
        freq_base: readPositive(fields.freq_base),
      };
    }
    // A mistyped number, such as 0,5, must not pass for a name.
    const { rhs } = value();
    if (takesOperand() && typeof rhs !== "number" && !/^[a-z_]\w*$/i.test(rhs ?? "")) {
      fields.rhs.setError("Enter a number, or a name such as residual for a random tensor.");
    }
    return value();
  }

  const remove = h(
    "button.remove",
    { type: "button", "aria-label": "Remove this step", onclick: () => onremove(row) },
    "×",
  );
  const row = h("li", { oninput: showOperand }, h("div.row", Object.values(fields)), remove);
  showOperand();
  return Object.assign(row, { fields, read: value, checked });
}

export function stepsEditor(steps) {
  const list = h("ol.steps");
  const rows = () => [...list.children];
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  const set = (given) =>
    fill(
      list,
      given.map((step) => stepRow(step, remove)),
    );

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
  function fieldFor({ field, message }) {
    if (!field.startsWith("epilogue")) return null;
    const [, index, name] = message.match(/^epilogue\[(\d+)\](?:\.(\w+))?/) ?? [];
    const fields = (rows()[index] ?? rows().find((row) => row.fields.head_dim))?.fields;
    return fields && (fields[name] ?? Object.values(fields)[0]);
  }

  const adder = (text, step) => h("button", { type: "button", onclick: () => add(step) }, text);
  const addRope = adder("Add RoPE", NEW_ROPE);
  set(steps);
  return Object.assign(h("div", list, h("div.actions", addRope, adder("Add elementwise", NEW_ELEMENTWISE))), {
    set,
    fieldFor,
    values: () => rows().map((row) => row.read()),
    checked: () => rows().map((row) => row.checked()),
  });
}

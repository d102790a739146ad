// The fields of Try, and the requests that their values stand for.

import { fill, h } from "../../dom.js";
import * as format from "../../format.js";
import { asOptions, checkbox, field, positiveField, select, textArea, wholeField } from "../../forms/fields.js";
import * as parse from "../../forms/parse.js";
import { cpuChoice } from "../../parts/cpu-choice.js";
import { fleetChoice } from "../../parts/fleet-choice.js";
import { withoutBlanks } from "../../urls.js";
import { EXAMPLES } from "./examples.js";
import { stepsEditor } from "./steps.js";

const SIZES = ["m", "n", "k", "batch", "multi"];
const OF_EXAMPLES = [...SIZES, "a_dtype", "encoding"];
const CACHES = ["l1_bytes", "l2_bytes", "l3_bytes"];
const OPTIONS = ["label", "run_s", "budget_s", "worker", "cold", "sweep", "more"];
const MORE = ["quant", "plan", "space"];
const BYTES = ["int8", "uint8"];
const A_TYPES = [...BYTES, "float32", "float16"];
const FIRST_EXAMPLE = Object.values(EXAMPLES)[0];

function moreOf(text) {
  const more = parse.json(text);
  const isKnown = more?.constructor === Object && Object.keys(more).every((name) => MORE.includes(name));
  return isKnown ? more : parse.refuse(`Enter an object with any of ${MORE.join(", ")}.`);
}

/** The list has the usual encodings. The service takes more, so it is the judge of any other that a URL names. */
function weightsChoice(encodings, value) {
  const names = new Set([...encodings, value].filter(Boolean));
  return select("encoding", "Weights", [["", "Usual: int8"], ...asOptions([...names])], value);
}

function fieldsFor(given, { cpus, workers, steps, encodings }) {
  const own = (make, name, label, more) => make(name, label, { value: given[name], ...more });
  return [
    ...["m", "n", "k"].map((name) => own(wholeField, name, name.toUpperCase(), { required: true })),
    own(wholeField, "batch", "Batch", { placeholder: "1" }),
    own(wholeField, "multi", "Multi", { placeholder: "1" }),
    own(wholeField, "threads", "Threads"),
    select("a_dtype", "Type of A", [["", "Usual"], ...asOptions(A_TYPES)], given.a_dtype),
    weightsChoice(encodings, given.encoding),
    cpuChoice({ label: "CPU", own: `This host: ${cpus.host.cpu}`, value: given.cpu }, cpus),
    ...CACHES.map((name, index) => own(field, name, `L${index + 1}`, { toValue: parse.cacheSize })),
    stepsEditor(steps, given.steps),
    own(field, "label", "Label", { toValue: parse.label, placeholder: "Shown in the history" }),
    own(positiveField, "run_s", "Seconds to run", { placeholder: "0.25" }),
    own(positiveField, "budget_s", "Seconds to tune", { placeholder: "5" }),
    fleetChoice(workers, given.worker),
    checkbox("cold", "Cold: the weights are out of cache", given.cold),
    checkbox("sweep", "Tune over the whole k × n grid", given.sweep),
    own(textArea, "more", "More of the request, as JSON", {
      toValue: moreOf,
      placeholder: '{"quant": …, "plan": …, "space": …}',
    }),
  ].filter(Boolean);
}

/** `rule` names the plan that Run is to use. With none, a stored winner comes first. */
export function requestsOf(values, rule) {
  const pick = (...names) => Object.fromEntries(names.map((name) => [name, values[name]]));
  const { quant, plan, space } = values.more ?? {};
  const product = { ...pick(...SIZES, "threads"), epilogue: values.epilogue, quant };
  const { a_dtype, encoding } = values;
  const types = BYTES.includes(encoding) ? { a_dtype, b_dtype: encoding } : { a_dtype, encoding };
  const target = withoutBlanks(pick("cpu", ...CACHES));
  const timed = withoutBlanks({ ...product, ...types, ...pick("cold", "label") });
  const chosen = rule ? { ...plan, rule } : plan;
  return {
    plan: withoutBlanks({ ...product, ...target, ...pick("a_dtype", "encoding", "cold") }),
    winner: Object.keys(target).length ? null : timed, // a run for other caches takes no winner
    run: withoutBlanks({ ...timed, ...target, plan: chosen, budget_s: values.run_s }),
    // A tuning measures a real machine, caches and all.
    tune: withoutBlanks({ ...timed, ...pick("budget_s", "sweep"), space, cpu: values.worker }),
    export: withoutBlanks({ ...product, ...types, ...pick("cold", ...CACHES), plan: chosen }),
  };
}

/** Gives the `fields`, their `layout`, and `fieldFor(fault)` for what the service knows by another name. */
export function problemFields(query, offered) {
  const { cpus } = offered;
  const given = SIZES.some((name) => query[name]) ? query : { ...FIRST_EXAMPLE, ...query };
  const list = fieldsFor(given, offered);
  const fields = Object.fromEntries(list.map((each) => [each.name, each]));
  const example = select("example", "Example", [["", "Your own shape"], ...asOptions(Object.keys(EXAMPLES))]);
  const elsewhere = h("p.note");

  function fillExample() {
    const chosen = EXAMPLES[example.text()];
    if (!chosen) return;
    for (const name of OF_EXAMPLES) fields[name].input.value = chosen[name] ?? "";
    fields.epilogue.set(chosen.steps ?? []);
  }

  function isShown([, shown]) {
    const hasSizes = OF_EXAMPLES.every((name) => fields[name].text() === String(shown[name] ?? ""));
    return hasSizes && fields.epilogue.text() === (shown.steps ? JSON.stringify(shown.steps) : "");
  }

  function refreshHints() {
    const preset = cpus.named(fields.cpu.text());
    for (const name of CACHES) fields[name].input.placeholder = format.cacheSize((preset ?? cpus.host)[name]);
    fields.threads.input.placeholder = (preset ?? cpus.host).cores;
    fields.a_dtype.input.options[0].text = `Usual: ${["", ...BYTES].includes(fields.encoding.text()) ? "int8" : "float32"}`;
    example.input.value = Object.entries(EXAMPLES).find(isShown)?.[0] ?? "";
    const other = preset?.title ?? (CACHES.some((name) => fields[name].text()) && "a CPU with these caches");
    fill(elsewhere, other && `Run and Tune do not time ${other}. Run takes its blocks; Tune takes nothing from it.`);
  }

  const named = (...names) => names.map((name) => fields[name]);
  const group = (legend, ...children) => h("fieldset", h("legend", legend), children);
  const row = (...names) => h("div.row", named(...names));
  const layout = h(
    "div.stack",
    { oninput: refreshHints },
    group(
      ["Shape ", h("span.muted", "C[M, N] = A[M, K] × B[K, N]")],
      example,
      row("m", "n", "k"),
      row("batch", "multi", "threads"),
      row("a_dtype", "encoding"),
    ),
    group("Plan for", fields.cpu, row(...CACHES), elsewhere),
    group("Fused steps", fields.epilogue),
    h("details", { open: OPTIONS.some((name) => given[name]) }, h("summary", "Options"), named(...OPTIONS)),
  );
  example.input.addEventListener("input", fillExample);
  refreshHints();

  const fieldFor = ({ field }) => (MORE.includes(field.split(/\W/)[0]) ? fields.more : null);
  return { fields: list, layout, fieldFor };
}

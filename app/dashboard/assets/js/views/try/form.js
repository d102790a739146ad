// The form of Try, and the requests that it stands for.

import { h } from "../../dom.js";
import * as format from "../../format.js";
import { fleetChoice } from "../../parts/fleet-choice.js";
import {
  checkbox,
  clearErrors,
  field,
  hasErrors,
  placeErrors,
  readPositive,
  readWhole,
  select,
} from "../../parts/form.js";
import { withoutBlanks } from "../../urls.js";
import { EXAMPLES } from "./examples.js";
import { parseSteps, stepsEditor } from "./steps.js";

const SIZES = ["m", "n", "k", "batch", "multi"];
const CACHES = ["l1_bytes", "l2_bytes", "l3_bytes"];
const ARCHITECTURES = { aarch64: "Arm", x86_64: "x86", riscv64: "RISC-V", hexagon: "Hexagon" };
const FIRST_EXAMPLE = Object.values(EXAMPLES)[0];

function cpuOptions(host, presets) {
  const groups = [...Map.groupBy(presets, ({ arch }) => ARCHITECTURES[arch] ?? arch)];
  return [
    ["", `This host: ${host.cpu}`],
    ...groups.map(([title, own]) => [title, own.map((cpu) => [cpu.name, cpu.title])]),
  ];
}

export function problemForm({ query, host, presets, workers }) {
  const given = SIZES.some((name) => query[name]) ? query : { ...FIRST_EXAMPLE, ...query };
  const text = (name, label, more) => field(name, label, { value: given[name], ...more });
  const whole = (name, label, placeholder) => text(name, label, { inputmode: "numeric", placeholder });
  const fields = {
    m: whole("m", "M"),
    n: whole("n", "N"),
    k: whole("k", "K"),
    batch: whole("batch", "Batch", "1"),
    multi: whole("multi", "Multi", "1"),
    threads: whole("threads", "Threads"),
    cpu: select("cpu", "CPU", cpuOptions(host, presets), given.cpu),
    ...Object.fromEntries(CACHES.map((name, index) => [name, text(name, `L${index + 1}`)])),
    label: text("label", "Label", { maxlength: 200, placeholder: "Shown in the history" }),
    budget_s: text("budget_s", "Seconds to tune", { inputmode: "decimal", placeholder: "5" }),
    cold: checkbox("cold", "Time with the weights out of cache", given.cold),
    sweep: checkbox("sweep", "Tune over the whole k × n grid", given.sweep),
  };
  const worker = fleetChoice(workers, given.worker);
  const steps = stepsEditor(parseSteps(given.steps));
  const example = select("example", "Example", [
    ["", "Your own shape"],
    ...Object.keys(EXAMPLES).map((name) => [name, name]),
  ]);
  const value = (name) => fields[name].input.value.trim();
  const sizesOf = (sizes) => SIZES.map((name) => String(sizes(name) ?? ""));

  function fillExample() {
    const chosen = EXAMPLES[example.input.value];
    if (!chosen) return;
    for (const name of SIZES) fields[name].input.value = chosen[name] ?? "";
    steps.set(chosen.steps ?? []);
  }

  function refreshHints() {
    const cpu = presets.find(({ name }) => name === value("cpu")) ?? host;
    for (const name of CACHES) fields[name].input.placeholder = format.cacheSize(cpu[name]);
    fields.threads.input.placeholder = cpu.cores;
    const own = JSON.stringify([sizesOf(value), steps.values()]);
    const isOwn = ([, each]) => JSON.stringify([sizesOf((name) => each[name]), each.steps ?? []]) === own;
    example.input.value = Object.entries(EXAMPLES).find(isOwn)?.[0] ?? "";
  }

  function queryOfFields() {
    const typed = Object.entries(fields).map(([name, { input }]) => [
      name,
      input.type === "checkbox" ? input.checked : value(name),
    ]);
    const listed = steps.values();
    return {
      ...Object.fromEntries(typed),
      worker: worker?.input.value,
      steps: listed.length ? JSON.stringify(listed) : null,
    };
  }

  /** `rule` is the plan that Run is to use. Null if a field is wrong. */
  function requests(rule) {
    clearErrors(form);
    const sizes = [...SIZES, "threads"].map((name) => [name, readWhole(fields[name], { required: name.length === 1 })]);
    const epilogue = steps.checked();
    const problem = { ...Object.fromEntries(sizes), epilogue: epilogue.length ? epilogue : null };
    const target = Object.fromEntries(["cpu", ...CACHES].map((name) => [name, value(name)]));
    const timing = { cold: fields.cold.input.checked, label: value("label") };
    const search = {
      budget_s: readPositive(fields.budget_s),
      sweep: fields.sweep.input.checked,
      cpu: worker?.input.value,
    };
    if (hasErrors(form)) return null;
    return {
      plan: withoutBlanks({ ...problem, ...target }),
      run: withoutBlanks({ ...problem, ...target, ...timing, plan: rule && { rule } }),
      tune: withoutBlanks({ ...problem, ...timing, ...search }), // a tuning measures a real machine, caches and all
    };
  }

  const group = (legend, ...children) => h("fieldset", h("legend", legend), children);
  const row = (...names) =>
    h(
      "div.row",
      names.map((name) => fields[name]),
    );
  const hasOptions = ["label", "budget_s", "cold", "sweep", "worker"].some((name) => given[name]);
  const form = h(
    "form.card.problem",
    { "aria-label": "The product", novalidate: true, oninput: refreshHints },
    group(
      ["Shape ", h("span.muted", "C[M, N] = A[M, K] × B[K, N]")],
      example,
      row("m", "n", "k"),
      row("batch", "multi", "threads"),
    ),
    group("Plan for", fields.cpu, row(...CACHES)),
    group("Fused steps", steps),
    h(
      "details",
      { open: hasOptions },
      h("summary", "Options"),
      fields.label,
      fields.budget_s,
      worker,
      fields.cold,
      fields.sweep,
    ),
    h("div.submit", h("button.primary", { value: "run" }, "Run"), h("button.primary", { value: "tune" }, "Tune")),
  );
  example.input.addEventListener("input", fillExample);
  refreshHints();

  const place = (error) => placeErrors(form, error, steps.fieldFor);
  return Object.assign(form, { query: queryOfFields, requests, place });
}

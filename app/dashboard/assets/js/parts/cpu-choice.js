// The CPUs that can be planned and built for: this host, and the presets.

import { get } from "../api.js";
import { select, severalOf } from "../forms/fields.js";

const ARCHITECTURES = { aarch64: "Arm", x86_64: "x86", riscv64: "RISC-V", hexagon: "Hexagon" };

/** As in the service, case, spaces and punctuation do not count. */
export const nameKey = (name) => name.toLowerCase().replace(/[^a-z0-9]/g, "");

export async function loadCpus(signal) {
  const [host, { items: presets }] = await Promise.all([get("v1/host", {}, signal), get("v1/cpus", {}, signal)]);
  const named = (name = "") =>
    presets.find((cpu) => [cpu.name, ...cpu.aliases].some((own) => nameKey(own) === nameKey(name)));
  return { host, presets, named };
}

function presetOptions({ presets }) {
  const byArchitecture = Map.groupBy(presets, ({ arch }) => ARCHITECTURES[arch] ?? arch);
  return [...byArchitecture].map(([title, own]) => [title, own.map((cpu) => [cpu.name, cpu.title])]);
}

/** `own` is the text of the first choice, which names no preset. */
export function cpuChoice({ label, own, value }, cpus) {
  return select("cpu", label, [["", own], ...presetOptions(cpus)], cpus.named(value)?.name ?? value);
}

/** `value` has names with commas between. `others` are further choices, as { name: title }. */
export function cpuList({ label, value = "", others = {}, ...more }, cpus) {
  const names = value
    .split(",")
    .filter(Boolean)
    .map((name) => cpus.named(name)?.name ?? name);
  const titleOf = (name) => cpus.named(name)?.title ?? new Map(Object.entries(others)).get(name);
  return severalOf(
    "cpu",
    label,
    { options: [...Object.entries(others), ...presetOptions(cpus)], titleOf, ...more },
    names,
  );
}

// The CPUs that can be planned and built for: this host, and the presets.

import { get } from "../api.js";
import { select } from "../forms/fields.js";

const ARCHITECTURES = { aarch64: "Arm", x86_64: "x86", riscv64: "RISC-V", hexagon: "Hexagon" };

/** As in the service, case, spaces and punctuation do not count. */
export const nameKey = (name) => name.toLowerCase().replace(/[^a-z0-9]/g, "");

export async function loadCpus(signal) {
  const [host, { items: presets }] = await Promise.all([get("v1/host", {}, signal), get("v1/cpus", {}, signal)]);
  const named = (name = "") =>
    presets.find((cpu) => [cpu.name, ...cpu.aliases].some((own) => nameKey(own) === nameKey(name)));
  return { host, presets, named };
}

/** `own` is the text of the first choice, which names no preset. */
export function cpuChoice({ name = "cpu", label, own, value }, cpus) {
  const byArchitecture = Map.groupBy(cpus.presets, ({ arch }) => ARCHITECTURES[arch] ?? arch);
  const groups = [...byArchitecture].map(([title, presets]) => [title, presets.map((cpu) => [cpu.name, cpu.title])]);
  return select(name, label, [["", own], ...groups], cpus.named(value)?.name ?? value);
}

// Machines: this host, the fleet's workers, and the CPUs that can be planned for.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { answerSlot } from "../forms/answer.js";
import { field } from "../forms/fields.js";
import { formOf } from "../forms/form.js";
import { nameKey } from "../parts/cpu-choice.js";
import { measured, measuredBadge, predicted, predictedBadge, stat, stats, tag } from "../parts/figures.js";
import { card, facts, link, pageHeader } from "../parts/layout.js";
import { action, empty, failure } from "../parts/states.js";
import { csvButton, numberColumn, table, textColumn } from "../parts/table.js";
import { remember } from "../urls.js";

const cacheColumns = (cpuOf) =>
  [1, 2, 3].map((level) => numberColumn(`L${level}`, (row) => cpuOf(row)[`l${level}_bytes`], format.cacheSize));

function ratesOf({ measured: rates, l3_bytes }) {
  const reading = (name, rate) => stat(name, measured(format.bandwidth(rate)), "one core, reading");
  return stats(
    stat("Peak", measured(format.gops(rates.peak_gops)), "one core, int8"),
    reading("L2", rates.l2_bytes_per_s),
    l3_bytes > 0 && reading("L3", rates.l3_bytes_per_s),
    reading("Memory", rates.memory_bytes_per_s),
  );
}

function hostCard(host, signal) {
  const [rates, badge] = [h("div", { "aria-live": "polite" }), h("span")];

  function show(probed) {
    const measure = async () => show(await get("v1/host", { measure: true }, signal));
    const offer = () =>
      empty(
        "The peak and the bandwidths have not been measured today.",
        action("Measure them", measure, "button.primary"),
      );
    fill(rates, probed.measured ? ratesOf(probed) : offer());
    fill(badge, probed.measured && measuredBadge());
  }

  show(host);
  return card(
    { title: `This host: ${host.name}`, aside: badge },
    rates,
    facts({
      CPU: host.cpu,
      Architecture: host.arch,
      Cores: host.cores,
      Caches: `${format.caches(host)} (${host.cache_source})`,
      Features: host.features.join(", ") || "none",
      "Instruction sets": host.isas.join(", "),
    }),
    h(
      "details",
      h("summary", format.count(host.kernels.length, "kernel")),
      h(
        "p.actions",
        host.kernels.map((name) => h("code", name)),
      ),
    ),
  );
}

function fleetCard({ fleet, items, error }) {
  const title = "Fleet";
  if (error)
    return card(
      { title },
      failure(error, () => location.reload()),
    );
  if (!items.length) {
    const worker = [h("code", "gemmtune worker --broker URL"), " on each machine."];
    const serve = [
      "To tune on other machines, start ",
      h("code", "gemmtune serve --broker URL"),
      " with a Redis server's URL, and ",
    ];
    return card({ title }, empty([fleet ? "The fleet has no live worker. Start " : serve, worker]));
  }
  const columns = [
    textColumn("Worker", ({ host }) => host.name),
    textColumn("State", ({ job }) => (job ? "running" : "idle"), { cell: ({ job }) => tag(job ? "running" : "idle") }),
    numberColumn(
      "Peak GOP/s a core",
      (worker) => worker.measured?.peak_gops,
      (peak) => measured(format.number(peak)),
    ),
    textColumn("Kind", (worker) => worker.kind, {
      cell: ({ host, kind }) => [host.cpu, h("br"), h("span.muted", kind)],
    }),
    numberColumn("Cores", ({ host }) => host.cores),
    ...cacheColumns(({ host }) => host),
    textColumn("Kernels", ({ host }) => host.isa),
    textColumn("Features", ({ host }) => host.features.join(", "), { wraps: true }),
  ];
  const record = ({ host, kind, version, job, measured: rates }) => ({
    ...host,
    features: host.features.join(" "),
    kind,
    version,
    job,
    measured_peak_gops: rates?.peak_gops,
  });
  return card(
    {
      title,
      aside: [link("history/machines", "Compare machines"), csvButton("workers.csv", items, record)],
      note: "A worker measures its peak in its first tuning of 2 s or more each day.",
    },
    table({ label: "Workers", columns, rows: items }),
  );
}

/** Each word must be in a preset's title, names, architecture or features. */
function matches(cpu, search) {
  const keys = [cpu.title, cpu.name, cpu.arch, ...cpu.aliases, ...cpu.features].map(nameKey);
  return search.split(/\s+/).every((word) => keys.some((key) => key.includes(nameKey(word))));
}

async function presetsCard(presets, { query, signal }) {
  const peak = (cpu) => (2 * Math.max(0, ...Object.values(cpu.macs_per_cycle)) * cpu.clock_hz) / 1e9 || null;
  const columns = [
    textColumn("CPU", (cpu) => cpu.title, { cell: (cpu) => link("try", cpu.title, { cpu: cpu.name }) }),
    numberColumn("Peak GOP/s a core", peak, (value) => predicted(format.number(value))),
    numberColumn("Cores", (cpu) => cpu.cores),
    ...cacheColumns((cpu) => cpu),
    textColumn("Features", (cpu) => cpu.features.join(", "), { wraps: true }),
  ];
  const record = (cpu) => {
    const { name, title, arch, cores, l1_bytes, l2_bytes, l3_bytes, features } = cpu;
    return {
      name,
      title,
      arch,
      cores,
      l1_bytes,
      l2_bytes,
      l3_bytes,
      features: features.join(" "),
      predicted_peak_gops: peak(cpu),
    };
  };
  const note = "From published and typical figures; none was timed here. Choose one to plan for it.";

  function ask({ search = "" }) {
    const rows = presets.filter((cpu) => matches(cpu, search));
    return rows.length ? table({ label: "Presets", columns, rows, pageSize: 10 }) : empty("No preset matches.");
  }

  const fields = [field("search", "Search presets", { value: query.search, placeholder: "graviton, pi 5, i8mm" })];
  const [found, ontexts] = [answerSlot(), (texts) => remember("machines", texts)];
  const form = formOf(
    { selector: "form.inline", label: "Search", fields, signal, ontexts, live: { ask, into: found } },
    fields,
  );
  await form.refresh();
  return card(
    { title: "Presets", aside: [predictedBadge(), csvButton("presets.csv", presets, record)], note },
    form,
    found,
  );
}

export async function machines({ query, signal }) {
  const [host, workers, cpus] = await Promise.all([
    get("v1/host", {}, signal),
    get("v1/workers", {}, signal).catch((error) => ({ error })),
    get("v1/cpus", {}, signal),
  ]);
  return [
    pageHeader("Machines", "Where products can be timed, and what they can be planned for."),
    h("div.stack", hostCard(host, signal), fleetCard(workers), await presetsCard(cpus.items, { query, signal })),
  ];
}

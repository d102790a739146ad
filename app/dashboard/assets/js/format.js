// Numbers and names as text. Measurements get three digits: the fourth is noise.

const digits = (options) => new Intl.NumberFormat("en-US", options).format;
const threeDigits = digits({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const upToThreeDigits = digits({ maximumSignificantDigits: 3 });

export const whole = digits({ maximumFractionDigits: 0 });
export const number = (value) => (value >= 1000 ? whole(value) : threeDigits(value));
export const ratio = (value) => value.toFixed(2);
export const times = (value) => `${ratio(value)}×`;
export const ratios = ({ low, high }) => `${ratio(low)} to ${ratio(high)}`;
export const gops = (value) => `${number(value)} GOP/s`;
export const bandwidth = (bytesPerS) => `${number(bytesPerS / 1e9)} GB/s`;
export const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;

export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

export function timeUnit(value) {
  const units = [
    { unit: "s", scale: 1 },
    { unit: "ms", scale: 1e3 },
    { unit: "µs", scale: 1e6 },
  ];
  return units.find(({ scale }) => value * scale >= 0.9995) ?? { unit: "ns", scale: 1e9 };
}

export function seconds(value) {
  const { unit, scale } = timeUnit(value);
  return `${number(value * scale)} ${unit}`;
}

const LEAST_SAMPLES = 6; // the fewest that give a 95% interval of a median

/** With too few samples, a timing's low_s and high_s are only their range. */
export const hasInterval = ({ samples }) => samples >= LEAST_SAMPLES;

export function spread({ low_s, high_s, samples }) {
  const { unit, scale } = timeUnit(high_s);
  const range = `${number(low_s * scale)} to ${number(high_s * scale)} ${unit}`;
  if (hasInterval({ samples })) return `95%: ${range}`;
  return samples === 1 ? "1 sample, so no interval" : `${range} in ${samples} samples, too few for an interval`;
}

export function bytes(value) {
  const power = [3, 2, 1].find((each) => value >= 1024 ** each) ?? 0;
  const scaled = value / 1024 ** power;
  return `${scaled >= 1000 ? whole(scaled) : upToThreeDigits(scaled)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export const cacheSize = (value) => (value ? bytes(value) : "none");
export const caches = (cpu) => `L1 ${bytes(cpu.l1_bytes)}, L2 ${bytes(cpu.l2_bytes)}, L3 ${cacheSize(cpu.l3_bytes)}`;
export const machine = (host) => `${host.name} (${host.cpu})`;
export const blocks = (plan) => `k ${plan.k_block}, n ${plan.n_block}`;
export const steps = (epilogue) => epilogue.map((step) => step.op).join("+");
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/(?<![.?!…])$/, ".");

export function shape({ m, n, k, batch = 1, multi = 1 }) {
  return `${m}×${n}×${k}${batch > 1 ? `, batch ${batch}` : ""}${multi > 1 ? `, multi ${multi}` : ""}`;
}

/** What a row of /v1/jobs works on. */
export function jobWork(job) {
  const what = job.shapes ? [job.model, count(job.shapes, "shape")] : [job.m ? shape(job) : job.model];
  return [...what, job.types, job.steps].filter(Boolean).join(", ");
}

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const ZONE_NOTE = `Times are in this browser's zone, ${ZONE}. A download has UTC, and marks it with Z.`;

/** In the browser's time zone, as 2025-01-31 14:05:09. */
export function localTime(iso) {
  const date = new Date(iso);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

export const when = (iso) => localTime(iso).slice(0, 16);

/** For a time that stands alone, with no ZONE_NOTE near it. */
export const whenAndZone = (iso) => `${when(iso)} ${ZONE}`;

export const gopsOf = ({ m, n, k, batch, multi }, time) => (2 * m * n * k * batch * multi) / time / 1e9;

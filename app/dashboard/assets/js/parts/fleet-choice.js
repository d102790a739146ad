// Where a job is to run.

import { get } from "../api.js";
import { asOptions, select } from "../forms/fields.js";

/** The fleet's workers. A broker that is away must not stop work on this host, so that counts as none. */
export async function liveWorkers(signal) {
  return (await get("v1/workers", {}, signal).catch(() => ({ items: [] }))).items;
}

/** A field whose value is a job's `cpu`; null without workers. */
export function fleetChoice(workers, value) {
  const kinds = asOptions([...new Set(workers.map((worker) => worker.kind))]);
  if (!kinds.length) return null;
  return select("worker", "Tune on", [["", "This host"], ["all", "Every kind of worker"], ...kinds], value);
}

// Saves files. They are fetched, not linked, as a link cannot carry the token.

import { request } from "./api.js";
import { h } from "./dom.js";

const KEPT_MS = 60_000;

function save(filename, blob) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEPT_MS);
}

/** Gives the reply's headers. */
export async function saveReply(path, options) {
  const reply = await request(path, options);
  save(reply.headers.get("Content-Disposition").match(/filename="(.+)"/)[1], await reply.blob());
  return reply.headers;
}

export function saveJson(filename, value) {
  save(filename, new Blob([JSON.stringify(value, null, 2)], { type: "application/json" }));
}

/** `records` are flat objects with the same keys. */
export function saveCsv(filename, records) {
  const rows = [Object.keys(records[0] ?? {}), ...records.map(Object.values)];
  save(filename, new Blob([rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")], { type: "text/csv" }));
}

// As in the service's own CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^(\s*[=+\-@]|[\t\r\n])/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

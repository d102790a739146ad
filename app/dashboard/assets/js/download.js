// Saves files. They are fetched, not linked, as a link cannot carry the token.

import { request } from "./api.js";
import { h } from "./dom.js";

const KEPT_MS = 60_000;

function save(name, blob) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEPT_MS);
}

/** Such as results-amd-epyc.csv, from its words and its ending. */
export function filename(...words) {
  const ending = words.pop();
  return `${words.join(" ").toLowerCase().match(/\w+/g).join("-")}.${ending}`;
}

const givenName = (headers) => headers.get("Content-Disposition").match(/filename="(.+)"/)[1];

/** Gives the reply's headers. */
export async function saveReply(path, options, nameFrom = givenName) {
  const reply = await request(path, options);
  save(nameFrom(reply.headers), await reply.blob());
  return reply.headers;
}

export function saveJson(name, value) {
  save(name, new Blob([JSON.stringify(value, null, 2)], { type: "application/json" }));
}

/** `records` are flat objects with the same keys. */
export function saveCsv(name, records) {
  const rows = [Object.keys(records[0] ?? {}), ...records.map(Object.values)];
  save(name, new Blob([rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")], { type: "text/csv" }));
}

// As in the service's own CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^(\s*[=+\-@]|[\t\r\n])/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

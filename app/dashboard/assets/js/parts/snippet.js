// A request as a curl command or as Python, ready to copy.

import { fill, h } from "../dom.js";
import { storedToken } from "../token.js";
import { asOptions, segments } from "../forms/fields.js";
import { card } from "./layout.js";
import { action } from "./states.js";

const LONGEST_ARGUMENT = 30_000; // characters; Linux takes 128 KiB

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// Neither form holds the token itself, as people paste these into chats and tickets.
function asCurl(url, body) {
  const token = storedToken() ? ` -H "Authorization: Bearer $GEMMTUNE_TOKEN"` : "";
  const [command, json] = [`curl ${shellWord(url)}${token}`, JSON.stringify(body)];
  if (json.length > LONGEST_ARGUMENT) return `${command} -d @- <<'JSON'\n${json}\nJSON`;
  return `${command} \\\n  -d ${shellWord(json)}`;
}

// With the standard library alone, as gemmtune installs no HTTP client.
function asPython(url, body) {
  const token = storedToken() ? `, "Authorization": "Bearer " + os.environ["GEMMTUNE_TOKEN"]` : "";
  return `import json${token && "\nimport os"}
from urllib.error import HTTPError
from urllib.request import Request, urlopen

request = ${pythonValue(body)}
headers = {"Content-Type": "application/json"${token}}
try:
    reply = urlopen(Request(${pythonValue(url)}, json.dumps(request).encode(), headers))
except HTTPError as refusal:
    raise SystemExit(refusal.read().decode())
print(reply.read().decode())`;
}

function pythonValue(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const given = Object.entries(value).filter(([, each]) => each !== undefined);
  return `{${given.map(([key, each]) => `${pythonValue(key)}: ${pythonValue(each)}`).join(", ")}}`;
}

const LANGUAGES = { curl: asCurl, Python: asPython };

/** The card's `show(requests)` takes { name: [path, body] }, for each of the `names`. */
export function snippetCard(names) {
  let requests;
  const chosen = { name: names[0], language: "curl" };
  const code = h("pre.code", { tabindex: 0, role: "group", "aria-label": "The request's text" });

  function show(newer = requests) {
    const [path, body] = (requests = newer)[chosen.name];
    const text = LANGUAGES[chosen.language](new URL(path, location).href, body);
    if (text !== code.textContent) copying.clear();
    fill(code, text);
  }

  function choice(label, key, values) {
    return segments(label, asOptions(values), chosen[key], (value) => {
      chosen[key] = value;
      show();
    });
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      return "Copied.";
    } catch {
      getSelection().selectAllChildren(code); // over plain HTTP, only localhost has the clipboard
      return document.execCommand("copy") ? "Copied." : "Selected: press Ctrl+C.";
    }
  }

  const copying = action("Copy", copy);
  const aside = [
    names.length > 1 && choice("Request", "name", names),
    choice("Language", "language", Object.keys(LANGUAGES)),
    copying,
  ];
  return Object.assign(card({ title: "Request", aside }, code), { show });
}

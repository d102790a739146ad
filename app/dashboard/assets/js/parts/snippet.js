// A request as a curl command or as Python, ready to copy.

import { fill, h } from "../dom.js";
import { storedToken } from "../token.js";
import { segments } from "./form.js";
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

function asPython(url, body) {
  const token = storedToken();
  return [
    token ? "import os\n\nimport httpx\n" : "import httpx\n",
    `request = ${pythonValue(body)}`,
    token && `headers = {"Authorization": "Bearer " + os.environ["GEMMTUNE_TOKEN"]}`,
    `reply = httpx.post(${pythonValue(url)}, json=request, ${token ? "headers=headers, " : ""}timeout=None)`,
    "print(reply.text)",
  ]
    .filter(Boolean)
    .join("\n");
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

/** `requests` is { name: [path, body] }. The card's `show(requests)` replaces them with others of the same names. */
export function snippetCard(requests) {
  const names = Object.keys(requests);
  const chosen = { name: names[0], language: "curl" };
  const code = h("pre.code", { tabindex: 0, role: "group", "aria-label": "The request's text" });

  function show(newer = requests) {
    const [path, body] = (requests = newer)[chosen.name];
    fill(code, LANGUAGES[chosen.language](new URL(path, location).href, body));
  }

  function choice(label, key, values) {
    return segments(
      label,
      values.map((value) => [value, value]),
      chosen[key],
      (value) => {
        chosen[key] = value;
        show();
      },
    );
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

  show();
  const aside = [
    names.length > 1 && choice("Request", "name", names),
    choice("Language", "language", Object.keys(LANGUAGES)),
    action("Copy", copy),
  ];
  return Object.assign(card({ title: "Request", aside }, code), { show });
}

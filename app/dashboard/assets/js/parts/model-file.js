// Takes a model's file, asks for the sizes that it leaves open, and reads its products.

import { ApiError, latestOnly, request } from "../api.js";
import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { answerSlot } from "../forms/answer.js";
import { field, textArea } from "../forms/fields.js";
import { formOf } from "../forms/form.js";
import * as parse from "../forms/parse.js";
import { card } from "./layout.js";
import { alert, failure, loading } from "./states.js";

const EXAMPLE = `name,m,n,k,count
attention qkv,128,1152,384,6
attention output,128,384,384,6
feed-forward up,128,1536,384,6
feed-forward down,128,384,1536,6
`;
const FORMATS =
  "ONNX, GGUF, safetensors, a config.json, a CSV or Excel table, or a log of llama.cpp, oneDNN, ggml or TunableOp";
const GGUF_HEADER_BYTES = 64 << 20; // several times the largest vocabulary

/** A model is often past the limit on a request's size. Of these two formats, only the header is read. */
async function partToSend(file) {
  const unreadable = { status: 422, detail: "it could not be read. Choose a file, not a folder, or choose it again." };
  const start = await file
    .slice(0, 9)
    .arrayBuffer()
    .catch(() => Promise.reject(new ApiError(unreadable)));
  const text = new TextDecoder("latin1").decode(start);
  if (text.startsWith("GGUF")) return file.slice(0, GGUF_HEADER_BYTES);
  const isSafetensors = text.endsWith("\0\0\0\0{") && text.length === 9;
  return isSafetensors ? file.slice(0, 8 + new DataView(start).getUint32(0, true)) : file;
}

async function listingOf(file, sizes, signal) {
  const lists = Object.entries(sizes).map(([name, values]) => [name, values.join()]);
  const query = { ...Object.fromEntries(lists), filename: file.name };
  return (await request("v1/shapes", { method: "POST", body: await partToSend(file), query, signal })).json();
}

// Outlives a view, so that a look at another one does not lose the file: { file, sizes, listing }.
let opened = null;
export const openedModel = () => opened;

/** `show(listing)` makes what follows the file. It is marked as out of date while its sizes or text are edited. */
export function modelFile(show, signal) {
  const [status, asked, found] = [h("div.slot"), h("div.slot"), answerSlot()];

  function present({ file, sizes, listing }) {
    opened = { file, sizes, listing };
    return listing ? show(listing) : null;
  }

  /** Gives what is to follow the file: null until its sizes are known. */
  async function read(file, signal) {
    try {
      const listing = await listingOf(file, {}, signal);
      fill(asked);
      return present({ file, sizes: {}, listing });
    } catch (error) {
      if (!error.missing?.length) throw naming(file, error);
      const sizes = Object.fromEntries(error.missing.map((name) => [name, ""]));
      fill(asked, sizesCard({ file, sizes }, present, found, signal))
        .querySelector("input")
        .focus();
      return present({ file, sizes });
    }
  }

  const take = latestOnly(signal, async (own, file, ...others) => {
    if (others.length) return fill(status, alert(h("p", `These are ${others.length + 1} files. Drop one at a time.`)));
    fill(status, loading(`Reading ${file.name}, ${format.bytes(file.size)}…`));
    try {
      found.show(await read(file, own));
      fill(status);
    } catch (error) {
      if (!own.aborted) fill(status, failure(error));
    }
  });

  if (opened?.listing) {
    const sizes = Object.keys(opened.sizes).length > 0 && sizesCard(opened, present, found, signal);
    fill(asked, sizes);
    found.show(show(opened.listing), sizes ? sizes.asItStands() : undefined);
  }
  const pasting = pasteForm((text) => fill(status) && read(new File([text], "pasted text"), signal), found, signal);
  return [dropZone(take, pasting, signal), status, asked, found];
}

function naming(file, error) {
  if (error.status < 400 || error.status >= 500) return error;
  return Object.assign(error, { message: `${file.name}: ${error.errors?.[0]?.message ?? error.message}` });
}

function pasteForm(read, into, signal) {
  const toValue = (text) => (text ? pasted.input.value : parse.refuse("Paste or type the shapes here."));
  const label = "A table with the columns m, n, k and count, a log, or a config.json";
  const pasted = textArea("body", label, { rows: 6, placeholder: EXAMPLE, required: true, toValue });
  const actions = [{ label: "Read the text", ask: ({ body }) => read(body), into, isMinor: true }];
  return formOf({ selector: "form", label: "Pasted text", fields: [pasted], signal, actions }, pasted);
}

function dropZone(take, pasting, signal) {
  const picker = h("input", { type: "file", hidden: true, onchange: picked });

  function picked() {
    if (picker.files.length) take(...picker.files);
    picker.value = ""; // so that the same file can be chosen again after an edit
  }

  const button = (selector, text, onclick) => h(selector, { type: "button", onclick }, text);
  const zone = h(
    "div.drop",
    h("p.lead", "Drop a model or a list of shapes"),
    h("p.muted", FORMATS),
    h(
      "p.actions",
      button("button.primary", "Choose a file", () => picker.click()),
      button("button", "Use an example", () => take(new File([EXAMPLE], "minilm.csv"))),
    ),
    picker,
    h("details", h("summary", "Or paste text"), pasting),
  );

  // The whole window takes a drop: one that just missed the zone would make the browser leave the page.
  function dragged(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("is-over", event.type === "dragover");
    if (event.type === "drop" && event.dataTransfer.files.length) take(...event.dataTransfer.files);
  }

  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged, { signal });
  return zone;
}

function sizesCard({ file, sizes }, present, into, signal) {
  const fields = Object.entries(sizes).map(([name, value]) =>
    field(name, name, { value, placeholder: "128", required: true, toValue: parse.wholes }),
  );
  const ask = async (sizes, signal) => present({ file, sizes, listing: await listingOf(file, sizes, signal) });
  const actions = [{ label: "Read the shapes", doing: `Reading ${file.name}…`, ask, into, isMinor: true }];
  const fieldFor = ({ field, message }) =>
    field === "query" && (fields.find(({ name }) => message.includes(name)) ?? fields[0]);
  const form = formOf({ selector: "form.inline", label: "Open sizes", fields, fieldFor, signal, actions }, fields);
  const note = `${file.name} leaves these open. Give each one value, or several with commas between.`;
  return Object.assign(card({ title: "Sizes", note }, form), { asItStands: form.asItStands });
}

// Model: reads a file's products, and lists the models tuned before.

import { ApiError, latestOnly, request } from "../../api.js";
import { fill, h } from "../../dom.js";
import * as format from "../../format.js";
import { liveWorkers } from "../../parts/fleet-choice.js";
import { field, placeErrors, textArea } from "../../parts/form.js";
import { jobList } from "../../parts/job-list.js";
import { card, pageHeader } from "../../parts/layout.js";
import { failure, loading } from "../../parts/states.js";
import { shapesCard } from "./shapes.js";

const EXAMPLE = `name,m,n,k,count
attention qkv,128,1152,384,6
attention output,128,384,384,6
feed-forward up,128,1536,384,6
feed-forward down,128,384,1536,6
`;

const GGUF_HEADER_BYTES = 64 << 20; // several times the largest vocabulary

/** A GGUF model is often past the limit on a request's size, and only its header is read. */
async function partToSend(file) {
  const magic = await file
    .slice(0, 4)
    .text()
    .catch(() => {
      throw new ApiError({
        status: 422,
        detail: "it could not be read. Choose a file, not a folder, or choose it again.",
      });
    });
  return magic === "GGUF" ? file.slice(0, GGUF_HEADER_BYTES) : file;
}

// Outlives the view, so that a look at another one does not lose the file.
let opened = null;

export async function modelUpload({ signal }) {
  const [workers, jobs] = await Promise.all([
    liveWorkers(signal),
    jobList({ title: "Tuned models", kind: "tune_model", ifNone: null, signal }),
  ]);
  const [trouble, asked, found] = [h("div.slot"), h("div.slot"), h("div.slot")];

  function show(error) {
    const { dimensions, listing } = opened;
    const form = Object.keys(dimensions).length > 0 && dimensionsForm(opened, read);
    fill(asked, form);
    fill(found, listing && shapesCard(listing, workers, signal));
    fill(trouble);
    if (error?.missing?.length) form.querySelector("input:placeholder-shown")?.focus();
    else if (error) fill(trouble, refusal(error, form));
  }

  function refusal(error, form) {
    if (error.errors?.[0]?.field === "query" && form) {
      const names = Object.keys(opened.dimensions);
      const name = names.find((each) => error.errors[0].message.includes(each)) ?? names[0];
      return placeErrors(form, { errors: [{ ...error.errors[0], field: name }] });
    }
    if (error.status === 422) error.message = `${opened.file.name}: ${error.errors[0]?.message ?? error.message}`;
    return failure(error);
  }

  const read = latestOnly(signal, async (signal, file, dimensions = {}) => {
    fill(trouble);
    fill(found, loading(`Reading ${file.name}, ${format.bytes(file.size)}…`));
    try {
      const given = Object.entries(dimensions).filter(([, value]) => value);
      const query = { ...Object.fromEntries(given), filename: file.name };
      const body = await partToSend(file);
      const listing = await (await request("v1/shapes", { method: "POST", body, query, signal })).json();
      opened = { file, dimensions, listing };
      show();
    } catch (error) {
      if (signal.aborted) return;
      const missing = Object.fromEntries((error.missing ?? []).map((name) => [name, ""]));
      opened = { file, dimensions: { ...dimensions, ...missing } };
      show(error);
    }
  });

  if (opened?.listing) show();
  return [
    pageHeader("Model", "Find the products in a model, see where its time goes, and tune them all."),
    h("div.stack", dropZone(read, trouble, signal), asked, found, jobs),
  ];
}

function dropZone(read, trouble, signal) {
  const readText = (name, text) => read(new File([text], name));
  const picker = h("input", { type: "file", hidden: true, onchange: picked });
  const pasted = textArea("list", "A table with the columns m, n, k and count, a log, or a config.json", {
    rows: 6,
    placeholder: EXAMPLE,
  });

  function picked() {
    if (picker.files.length) read(picker.files[0]);
    picker.value = ""; // so that the same file can be chosen again after an edit
  }

  function readPasted() {
    const text = pasted.input.value;
    pasted.setError(text.trim() ? null : "Paste or type the shapes here.");
    if (text.trim()) readText("pasted text", text);
  }

  const button = (selector, text, onclick) => h(selector, { type: "button", onclick }, text);
  const zone = h(
    "div.drop",
    h("p.lead", "Drop a model or a list of shapes"),
    h("p.muted", "ONNX, GGUF, a Hugging Face config.json, a CSV or Excel table, or a log of oneDNN, ggml or TunableOp"),
    h(
      "p.actions",
      button("button.primary", "Choose a file", () => picker.click()),
      button("button", "Use an example", () => readText("minilm.csv", EXAMPLE)),
    ),
    picker,
    h("details", h("summary", "Or paste text"), pasted, button("button", "Read the text", readPasted)),
  );

  // The whole window takes a drop: one that just missed the zone would make the browser leave the page.
  function dragged(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("is-over", event.type === "dragover");
    if (event.type === "drop" && event.dataTransfer.files.length) read(event.dataTransfer.files[0]);
  }

  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged, { signal });
  return [zone, trouble];
}

function dimensionsForm({ file, dimensions }, read) {
  const fields = Object.entries(dimensions).map(([name, value]) => field(name, name, { value, placeholder: "128" }));

  function submit(event) {
    event.preventDefault();
    const values = fields.map(({ input }) => input.value.replaceAll(" ", ""));
    const fine = values.map((value) => /^[1-9]\d*(,[1-9]\d*)*$/.test(value));
    fields.forEach((each, index) => each.setError(fine[index] ? null : "Enter whole numbers, such as 128 or 1,128."));
    if (fine.every(Boolean))
      read(file, Object.fromEntries(fields.map(({ input }, index) => [input.name, values[index]])));
  }

  const note = `${file.name} leaves these open. Give each one value, or several with commas between.`;
  return card({ title: "Sizes", note }, h("form.inline", { onsubmit: submit }, fields, h("button", "Read the shapes")));
}

// Starts the rewriting of an ONNX model onto gemmtune's kernels.

import { request } from "../../api.js";
import { h } from "../../dom.js";
import { field, fileField, wholeField } from "../../forms/fields.js";
import { formOf } from "../../forms/form.js";
import * as parse from "../../forms/parse.js";
import { cpuList } from "../../parts/cpu-choice.js";
import { card } from "../../parts/layout.js";
import { openedModel } from "../../parts/model-file.js";
import { go, withoutBlanks } from "../../urls.js";

function lengthsIn(text) {
  const pairs = text.split(",").map((pair) => pair.trim());
  return pairs.every((pair) => /^[^=]+=\d+$/.test(pair))
    ? pairs
    : parse.refuse("Enter lengths as batch=1, tokens=128.");
}

/** The service keeps no file that it has listed. So this takes the one named `name` if it is still open, or asks. */
export function optimizeCard(name, { cpus, signal }) {
  const opened = openedModel();
  const own = opened?.listing?.format === "ONNX" && opened.file.name === name ? opened : { sizes: {} };
  const lengths = Object.entries(own.sizes).map(([name, values]) => `${name}=${Math.max(...values)}`);
  const fields = [
    fileField("body", "ONNX file, or a zip with its data", own.file),
    cpuList({ label: "Build for", ifNone: `This host: ${cpus.host.cpu}` }, cpus),
    field("dim", "Lengths to time", { value: lengths.join(", "), toValue: lengthsIn, placeholder: "tokens=128" }),
    field("budget_s", "Seconds", { toValue: parse.number, inputmode: "decimal", placeholder: "20" }),
    wholeField("threads", "Threads to use", { placeholder: "All cores" }),
  ];

  async function optimize({ body, ...options }, signal) {
    const query = withoutBlanks({ ...options, filename: body.name });
    const { id } = await (await request("v1/optimize", { method: "POST", body, query, signal })).json();
    go(`optimize/${id}`);
  }

  const actions = [{ label: "Optimize for ONNX Runtime", doing: "Sending the model…", ask: optimize, isMinor: true }];
  return card(
    { title: "ONNX Runtime" },
    h("p", "Moves a quantized model's products to a library of custom ops, and times it before and after."),
    formOf({ selector: "form.inline", label: "Optimizing", fields, signal, actions }, fields),
  );
}

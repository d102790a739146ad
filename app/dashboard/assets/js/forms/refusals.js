// Lays the service's refusals at the fields that they are about, in the form's words.

import { sentence } from "../format.js";

const wordsOf = (path) => path.split(/\W+/).filter(Boolean);

/** A refusal of several sizes together, such as "m × n × k", goes to the largest. */
function fieldOf(fault, fields) {
  const words = wordsOf(fault.field);
  const holder = fields.find((each) => each.fieldAt && each.name === words[0]);
  if (holder) return holder.fieldAt(wordsOf(fault.part ?? fault.field).slice(1), fault);
  const isPath = fault.field.includes(".");
  const named = fields.filter((each) => (isPath ? words[0] === each.name : words.includes(each.name)));
  return named.toSorted((a, b) => b.read() - a.read())[0];
}

/** Only names that are not words are replaced: m, n and k, and those like head_dim. */
function withLabels(message, form) {
  const labels = new Map([...form.querySelectorAll(".field")].map((each) => [each.name, each.label]));
  return message.replace(/(?<![\w'"])([mnk]|[a-z\d]+_\w+)(?![\w'"])/g, (name) => labels.get(name) ?? name);
}

/** Whether each fault of the error found its field. */
export function placeRefusal(error, { form, fields, calls = {}, fieldFor }) {
  const placed = (error.errors ?? []).map((fault) => {
    const field =
      fieldFor?.(fault) || fieldOf({ ...fault, field: calls[wordsOf(fault.field)[0]] ?? fault.field }, fields);
    const message = fault.message.replace(/^epilogue\[\d+\](\.\w+: |\.|: )/, "");
    field?.setError(sentence(withLabels(message, form)));
    return Boolean(field);
  });
  return placed.length > 0 && placed.every(Boolean);
}

// History: the stored runs, filtered and sorted.

import { get } from "../../api.js";
import { fill, h } from "../../dom.js";
import * as format from "../../format.js";
import { answerSlot } from "../../forms/answer.js";
import { asOptions, checkbox, field, select, wholeField } from "../../forms/fields.js";
import { formOf } from "../../forms/form.js";
import * as parse from "../../forms/parse.js";
import { card, linkButton } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { storedList } from "../../parts/stored-list.js";
import { remember, withoutBlanks } from "../../urls.js";
import { RUNS } from "./run-table.js";
import { historyHeader } from "./tabs.js";

const KINDS = { "": "All", run: "Runs", tune: "Tunings" };
const SIZES = { m: "M", n: "N", k: "K", threads: "Threads" };

function filterFields(query, machines) {
  const names = [...new Set(machines.map((each) => each.machine))];
  return [
    field("label", "Label contains", { value: query.label, toValue: parse.label }),
    select("machine", "Machine", [["", "All"], ...asOptions(names)], query.machine),
    select("kind", "Kind", Object.entries(KINDS), query.kind),
    ...Object.entries(SIZES).map(([name, label]) => wholeField(name, label, { value: query[name] })),
    query.job_id && field("job_id", "Job", { value: query.job_id }),
    checkbox("best", "Fastest of each", query.best),
  ].filter(Boolean);
}

export async function runs({ query, signal }) {
  const machines = await get("v1/machines", {}, signal);
  if (!machines.length) {
    return [
      historyHeader("history"),
      empty("Nothing has been timed yet. Run or tune a shape, and it appears here.", linkButton("try", "Go to Try")),
    ];
  }
  const fields = filterFields(query, machines);
  const heading = h("span", "Runs");
  const inUrl = { filters: {}, view: {} };
  const keep = (part) => (value) => {
    inUrl[part] = value;
    remember("history", { ...inUrl.filters, ...inUrl.view });
  };

  function clear() {
    for (const { input } of fields) {
      Object.assign(input, { value: "", checked: false }).dispatchEvent(new Event("input", { bubbles: true }));
    }
    fields[0].input.focus();
  }

  const list = storedList(RUNS, {
    query,
    signal,
    onview: keep("view"),
    onpage: ({ total }) => fill(heading, format.count(total, "run")),
    ifNone: () => empty("No run matches.", h("button", { type: "button", onclick: clear }, "Clear the filters")),
  });
  const found = answerSlot({ content: list });
  const live = { ask: (filters) => list.filter(withoutBlanks(filters)), into: found };
  const form = formOf(
    { selector: "form.inline", label: "Filters", fields, signal, live, ontexts: keep("filters") },
    fields,
  );
  await form.refresh();
  return [historyHeader("history"), card({ title: heading, note: format.ZONE_NOTE }, form, found)];
}

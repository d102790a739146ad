// History: the stored runs, filtered and sorted.

import { get } from "../../api.js";
import { h } from "../../dom.js";
import { afterTyping, checkbox, clearErrors, field, hasErrors, readWhole, select } from "../../parts/form.js";
import { linkButton } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";
import { remember, withoutBlanks } from "../../urls.js";
import { runTable } from "./run-table.js";
import { historyHeader } from "./tabs.js";

export async function runs({ query, signal }) {
  const machines = await get("v1/machines", {}, signal);
  if (!machines.length) {
    return [
      historyHeader("history"),
      empty("Nothing has been timed yet. Run or tune a shape, and it appears here.", linkButton("try", "Go to Try")),
    ];
  }
  const names = [...new Set([...machines.map((each) => each.machine), query.machine].filter(Boolean))];
  const sizes = ["m", "n", "k", "threads"].map((name) =>
    field(name, name.length === 1 ? name.toUpperCase() : "Threads", { value: query[name], inputmode: "numeric" }),
  );
  const texts = [
    field("label", "Label contains", { value: query.label, maxlength: 200 }),
    select("machine", "Machine", [["", "All"], ...names.map((name) => [name, name])], query.machine),
    select(
      "kind",
      "Kind",
      [
        ["", "All"],
        ["run", "Runs"],
        ["tune", "Tunings"],
      ],
      query.kind,
    ),
  ];
  const best = checkbox("best", "Fastest of each", query.best);
  let filters = {};

  function apply() {
    clearErrors(form);
    const numbers = sizes.map((each) => [each.input.name, readWhole(each)]);
    const words = texts.map(({ input }) => [input.name, input.value]);
    if (hasErrors(form) && card.isConnected) return null;
    filters = withoutBlanks({ ...Object.fromEntries([...words, ...numbers]), best: best.input.checked });
    return card.filter(filters);
  }

  function clear() {
    for (const { input } of [...texts, ...sizes]) input.value = "";
    best.input.checked = false;
    texts[0].input.focus();
    apply();
  }

  const form = h(
    "form.inline.filters",
    { role: "search", "aria-label": "Filters", oninput: afterTyping(apply) },
    texts,
    sizes,
    best,
  );
  const card = runTable({
    query,
    signal,
    top: form,
    onview: (view) => remember("history", { ...filters, ...view }),
    ifNone: () => empty("No run matches.", h("button", { type: "button", onclick: clear }, "Clear the filters")),
  });
  await apply();
  return [historyHeader("history"), card];
}

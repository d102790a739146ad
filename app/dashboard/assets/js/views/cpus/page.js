// Which CPU: a whole model's products on several CPUs, side by side.

import { post } from "../../api.js";
import { h } from "../../dom.js";
import { answerSlot } from "../../forms/answer.js";
import { field } from "../../forms/fields.js";
import { formOf } from "../../forms/form.js";
import * as parse from "../../forms/parse.js";
import { cpuList, loadCpus } from "../../parts/cpu-choice.js";
import { card, pageHeader } from "../../parts/layout.js";
import { modelFile } from "../../parts/model-file.js";
import { shipCard } from "../../parts/ship.js";
import { snippetCard } from "../../parts/snippet.js";
import { empty } from "../../parts/states.js";
import { remember, withoutBlanks } from "../../urls.js";
import { comparisonCards } from "./result.js";

const ROUTE = "v1/plan/model";

// Outlives a listing, so that another file meets the same CPUs.
let chosen = { cpu: "graviton2,graviton3,graviton4" };

function comparing({ filename, shapes, not_covered }, cpus, signal) {
  if (!shapes.length) return empty("The file holds no product that can be planned. Choose another.");
  const others = { host: `This host: ${cpus.host.cpu}` };
  const fields = [
    cpuList({ label: "CPUs", value: chosen.cpu, others, required: true }, cpus),
    field("threads", "Thread counts", {
      value: chosen.threads,
      toValue: parse.wholes,
      placeholder: "1, 2, 4 … all cores",
    }),
  ];

  async function ask({ cpu, threads }, signal) {
    const request = withoutBlanks({ cpus: cpu, threads, shapes, not_covered });
    const reply = await post(ROUTE, request, signal);
    const titled = reply.cpus.map((each) => ({ ...each, title: cpus.named(each.name)?.title ?? others.host }));
    const snippet = snippetCard(["Plan"]);
    snippet.show({ Plan: [ROUTE, request] });
    const ship = shipCard({ source: () => ({ shapes }), cpu: cpus.named(cpu[0])?.name, cpus, signal });
    return [comparisonCards(reply, titled, shapes), ship, snippet];
  }

  const answer = answerSlot();
  const live = { ask, into: answer, calls: { cpus: "cpu" }, doing: "Planning each product on each CPU…" };
  const ontexts = (texts) => remember("cpus", (chosen = texts));
  const form = formOf(
    { selector: "form.inline.roomy", label: "CPUs to compare", fields, signal, live, ontexts },
    fields,
  );
  form.refresh();
  return [card({ title: filename }, form), answer];
}

export async function whichCpu({ query, signal }) {
  const cpus = await loadCpus(signal);
  if (Object.keys(query).length) chosen = { ...chosen, threads: undefined, ...query };
  return [
    pageHeader("Which CPU?", "What a model's matrix products should take on each CPU, for a prompt and for decoding."),
    h(
      "div.stack",
      modelFile((listing) => comparing(listing, cpus, signal), signal),
    ),
  ];
}

// The stored winners: the plans that runs and the library use in place of the cost model's.

import { fill, h } from "../../dom.js";
import * as format from "../../format.js";
import { loadCpus } from "../../parts/cpu-choice.js";
import { deleteWinners, winnerName } from "../../parts/deleting.js";
import { measured, tag } from "../../parts/figures.js";
import { card, linkButton } from "../../parts/layout.js";
import { shipCard } from "../../parts/ship.js";
import { empty } from "../../parts/states.js";
import { storedList } from "../../parts/stored-list.js";
import { remember } from "../../urls.js";
import { historyHeader } from "./tabs.js";

const PATH = "history/winners";

const COLUMNS = [
  { title: "Tuned", cell: (winner) => format.when(winner.created) },
  { title: "M×N×K", cell: (winner) => format.shape(winner.problem) },
  { title: "Workload", wraps: true, cell: (winner) => `${winner.workload}, ${winner.weights}` },
  { title: "Threads", numeric: true, cell: (winner) => winner.threads },
  { title: "Time", numeric: true, cell: (winner) => measured(format.seconds(winner.best.median_s)) },
  { title: "Timed on", cell: ({ machine }) => `${machine.cpu}, ${machine.isa}` },
  {
    title: "Used here",
    wraps: true,
    cell: ({ mismatch }) => (mismatch ? h("span.muted", `No: ${mismatch}`) : tag("yes")),
  },
];

export async function winners({ query, signal }) {
  const cpus = await loadCpus(signal);
  const [heading, shipping] = [h("span", "Winners"), h("div.slot")];

  function ship(ticked) {
    if (!ticked.length) return "Tick what to ship.";
    const source = () => ({ records: ticked.map((winner) => winner.id) });
    const title = `Ship ${format.count(ticked.length, "winner")}`;
    return fill(shipping, shipCard({ title, source, timedOn: ticked[0].machine, cpus, signal })).scrollIntoView();
  }

  const list = storedList(
    {
      path: "v1/records",
      label: "Winners",
      columns: COLUMNS,
      nameOf: winnerName,
      remove: deleteWinners,
      actions: { Ship: ship },
    },
    {
      query: { offset: query.offset },
      signal,
      onview: (view) => remember(PATH, view),
      onpage: ({ total }) => fill(heading, format.count(total, "winner")),
      ifNone: () => empty("No winner is stored. A tuning stores one.", linkButton("try", "Go to Try")),
    },
  );
  await list.filter({});
  return [historyHeader(PATH), h("div.stack", shipping, card({ title: heading, note: format.ZONE_NOTE }, list))];
}

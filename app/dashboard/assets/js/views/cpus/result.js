// The reply of /v1/plan/model: for each phase, the CPUs by thread count and product by product.

import { scalingChart } from "../../charts/scaling.js";
import { fill, h } from "../../dom.js";
import { filename, saveJson } from "../../download.js";
import * as format from "../../format.js";
import { segments } from "../../forms/fields.js";
import { measured, predicted, predictedBadge, stat, stats } from "../../parts/figures.js";
import { card, columns, notes } from "../../parts/layout.js";
import { caution } from "../../parts/states.js";
import { csvButton, numberColumn, table } from "../../parts/table.js";
import { notCovered, phaseTitle, shapeColumns } from "../model/columns.js";

const fastestOf = (points) => points.reduce((best, point) => (point.predicted_s < best.predicted_s ? point : best));
const at = (cpu, threads) => cpu.by_threads.find((point) => point.threads === threads);

/** Of a pass or of one product. A pass may have been measured only in part. */
function timeCell({ predicted_s, bound, measured: timed }) {
  const part = timed?.share < 0.995 && [
    h("br"),
    `for ${format.percent(timed.share)} of it, predicted at `,
    predicted(format.seconds(timed.predicted_s)),
  ];
  return [
    predicted(format.seconds(predicted_s)),
    " ",
    h("span.muted", bound),
    timed && [
      h("br"),
      measured(format.seconds(timed.seconds)),
      h("span.muted", { title: timed.machine }, " measured", part),
    ],
  ];
}

function cpuColumn(title, timeOf) {
  return numberColumn(
    title,
    (row) => timeOf(row)?.predicted_s,
    (_, row) => timeCell(timeOf(row)),
  );
}

function productsOf(cpus, counts, shapes, label) {
  const shown = h("div");

  function show(threads) {
    const products = cpus.map((cpu) => new Map(at(cpu, threads)?.products.map((each) => [each.shape, each])));
    const indices = [...new Set(products.flatMap((own) => [...own.keys()]))];
    const rows = indices.map((index) => ({ index, shape: { ...shapes[index], phase: "" } }));
    const times = cpus.map(({ title }, place) => cpuColumn(title, ({ index }) => products[place].get(index)));
    fill(shown, table({ label, columns: [...shapeColumns(rows), ...times], rows, pageSize: 10 }));
  }

  const first = counts.findLast((threads) => cpus.every((cpu) => at(cpu, threads))) ?? counts[0];
  const options = counts.map((threads) => [threads, format.count(threads, "thread")]);
  show(first);
  return h(
    "details",
    h("summary", "One call of each product"),
    h("div.stack", segments("Threads", options, first, show), shown),
  );
}

/** Each of `cpus` has a `title`, and its own figures for this phase. */
function phaseCard([phase, cpus], shapes) {
  const title = phaseTitle(phase);
  const counts = [...new Set(cpus.flatMap((cpu) => cpu.by_threads.map((point) => point.threads)))].sort(
    (a, b) => a - b,
  );
  const ranked = cpus
    .map((cpu) => ({ ...cpu, ...fastestOf(cpu.by_threads) }))
    .sort((a, b) => a.predicted_s - b.predicted_s);
  const best = ({ title, predicted_s, threads, bound, weights }) =>
    stat(
      title,
      predicted(format.seconds(predicted_s)),
      `${format.count(threads, "thread")}, ${weights} weights, bound by ${bound}`,
    );
  const byThreads = [
    numberColumn("Threads", (threads) => threads),
    ...cpus.map((cpu) => cpuColumn(cpu.title, (threads) => at(cpu, threads))),
  ];
  const note =
    `${format.count(cpus[0].calls, "call")}, with ${format.bytes(cpus[0].weight_bytes)} of weights. Cold weights do ` +
    "not fit in the CPU's caches. The word beside a time is what binds most of it: compute or memory.";
  return card(
    { title, aside: predictedBadge(), note },
    stats(ranked.map(best)),
    columns(scalingChart(cpus), table({ label: `${title} by threads`, columns: byThreads, rows: counts })),
    productsOf(cpus, counts, shapes, `${title}, each product`),
  );
}

function scopeCard(reply, phases) {
  const points = phases.flatMap((own) => own.by_threads.map((point) => ({ ...own, ...point })));
  const record = ({ name, phase, weights, threads, predicted_s, bound, measured: timed }) => ({
    cpu: name,
    phase,
    weights,
    threads,
    predicted_s,
    bound,
    measured_s: timed?.seconds,
    measured_share: timed?.share,
    predicted_s_of_measured: timed?.predicted_s,
  });
  const named = (ending) => filename("plan", ...reply.cpus.map((cpu) => cpu.name), ending);
  const aside = [
    csvButton(named("csv"), points, record),
    h("button", { type: "button", onclick: () => saveJson(named("json"), reply) }, "Download JSON"),
  ];
  return card(
    { title: "What these times cover", aside },
    reply.assumed.map((sentence) => caution(`Assumed: ${sentence}`)),
    notes([...reply.notes, ...reply.not_covered.map(notCovered)]),
  );
}

/** `cpus` are the reply's, each with a `title`, and `shapes` are the request's. */
export function comparisonCards(reply, cpus, shapes) {
  const phases = cpus.flatMap(({ name, title, phases }) => phases.map((own) => ({ name, title, ...own })));
  const planned = phases.filter((own) => own.by_threads.length);
  return [[...Map.groupBy(planned, (own) => own.phase)].map((own) => phaseCard(own, shapes)), scopeCard(reply, phases)];
}

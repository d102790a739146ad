// All that a model's finished tuning shows.

import { barChart } from "../../charts/bars.js";
import { h } from "../../dom.js";
import { filename, saveJson } from "../../download.js";
import * as format from "../../format.js";
import { measured, measuredBadge, stat, stats, tag, withBar } from "../../parts/figures.js";
import { card, columns, notes } from "../../parts/layout.js";
import { shipResult } from "../../parts/ship.js";
import { csvButton, numberColumn, table, textColumn } from "../../parts/table.js";
import { optimizeCard } from "../optimize/form.js";
import { byShare, phaseTitle, shapeColumns, shapeRecord } from "./columns.js";

function speedupStat({ speedup, finding, rounds }) {
  if (finding === "no plan changed") return stat("Speed-up", "none", finding);
  const range = format.hasInterval({ samples: rounds }) && format.ratios(speedup);
  return stat("Speed-up", measured(format.times(speedup.median)), [range, finding].filter(Boolean).join(", "));
}

function passCard(pass) {
  const { phase, calls, weights, weight_bytes, before_s, after_s, bandwidth_limit_s, onnxruntime } = pass;
  const { unit, scale } = format.timeUnit(after_s);
  const bar = (name, time, more) => ({ name, value: time * scale, text: format.seconds(time), ...more });
  const bars = [
    bar("After tuning", after_s, { leads: true }),
    bar("Before tuning", before_s),
    ...onnxruntime.map((each) =>
      bar(`ONNX Runtime, ${each.weights} (${each.exact ? "exact" : "not exact"})`, each.total_s),
    ),
    bar("Reading the weights", bandwidth_limit_s, { predicted: true }),
  ];
  const work = `${format.count(calls, "call")}, with ${format.bytes(weight_bytes)} of ${weights} weights`;
  return card(
    {
      title: phaseTitle(phase),
      note: `${work}. The speed-up counts only the plans that changed, over rounds timed in pairs.`,
    },
    stats(
      stat("Time a pass", measured(format.seconds(after_s)), `${format.seconds(before_s)} before tuning`),
      speedupStat(pass),
    ),
    barChart(`${unit} a pass; less is better`, bars),
  );
}

/** A result that the first release stored does not say whether a plan changed. */
const statusOf = ({ status, changed }) =>
  status === "model" || (changed === false && status !== "failed") ? "kept" : status;

function record({ shape, status, changed, plan, before_s, after_s, share, reason }) {
  const { kernel, k_block, n_block, m_block, threads } = plan ?? {};
  return {
    ...shapeRecord(shape),
    status,
    kernel,
    k_block,
    n_block,
    m_block,
    threads,
    before_s,
    after_s,
    share,
    reason,
    changed,
  };
}

function productsCard({ shapes, host }) {
  const rows = byShare(shapes);
  const time = (value) => measured(format.seconds(value));
  const planOf = ({ plan }) => plan && [plan.kernel, h("br"), h("span.muted", format.blocks(plan))];
  const own = [
    numberColumn(
      "Share of the time",
      (row) => row.share,
      (share) => withBar(measured(format.percent(share)), share),
    ),
    numberColumn("Before", (row) => row.before_s, time),
    numberColumn("After", (row) => row.after_s, time),
    { title: "Plan", cell: planOf },
    textColumn("Status", statusOf, {
      wraps: true,
      cell: (row) => [tag(statusOf(row)), row.reason && h("span.muted", ` ${row.reason}`)],
    }),
  ];
  const note =
    "Times are of one call within its pass. Shared: it has the winner of a like shape. Kept: it has the cost model's plan.";
  return card(
    { title: "Products", aside: csvButton(filename("results", host.cpu, "csv"), rows, record), note },
    table({ label: "Products", columns: [...shapeColumns(rows), ...own], rows }),
  );
}

export function modelResult(result, job, visit) {
  const aside = [
    measuredBadge(format.machine(result.host)),
    h(
      "button",
      { type: "button", onclick: () => saveJson(filename("results", result.host.cpu, "json"), result) },
      "Download JSON",
    ),
  ];
  return [
    card(
      { title: "Summary", aside },
      h(
        "div.prose",
        result.summary.map((line) => h("p", line)),
      ),
      notes(result.notes),
    ),
    result.passes.length > 0 && columns(result.passes.map(passCard)),
    shipResult(result, job, visit),
    productsCard(result),
    optimizeCard(job.model, visit),
  ];
}

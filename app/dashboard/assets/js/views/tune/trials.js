// Every plan that a tuning considered.

import { h } from "../../dom.js";
import { filename } from "../../download.js";
import * as format from "../../format.js";
import { measured, predicted, tag } from "../../parts/figures.js";
import { card } from "../../parts/layout.js";
import { csvButton, numberColumn, table, textColumn } from "../../parts/table.js";

const PARAMETERS = ["kernel", "k_block", "n_block", "m_block", "threads", "order", "pack_a", "prefetch"];
const parametersOf = (plan) => Object.fromEntries(PARAMETERS.map((name) => [name, plan[name]]));
const keyOf = ({ plan }) => JSON.stringify(parametersOf(plan));

export function trialsCard({ trials, ties, host }) {
  const tied = new Set(ties.map(keyOf));
  const rows = trials.map((trial) => (tied.has(keyOf(trial)) ? { ...trial, status: "tie" } : trial));
  const extras = ({ plan }) =>
    [!plan.pack_a && "A unpacked", plan.prefetch && `prefetch ${plan.prefetch}`].filter(Boolean);
  const columns = [
    textColumn("Status", (trial) => trial.status, { cell: (trial) => tag(trial.status) }),
    textColumn("Kernel", (trial) => trial.plan.kernel),
    numberColumn("k", (trial) => trial.plan.k_block),
    numberColumn("n", (trial) => trial.plan.n_block),
    numberColumn("m", (trial) => trial.plan.m_block),
    numberColumn("Threads", (trial) => trial.plan.threads),
    textColumn("Order", (trial) => [trial.plan.order, ...extras(trial)].join(", ")),
    numberColumn(
      "Measured",
      (trial) => trial.median_s,
      (time) => measured(format.seconds(time)),
    ),
    numberColumn(
      "Predicted",
      (trial) => trial.predicted_s,
      (time) => predicted(format.seconds(time)),
    ),
    {
      title: "Why it was dropped",
      wraps: true,
      cell: (trial) => (trial.reason ? h("span.muted", trial.reason) : null),
    },
  ];
  const aside = csvButton(filename("trials", host.cpu, "csv"), rows, ({ plan, ...outcome }) => ({
    ...parametersOf(plan),
    ...outcome,
  }));
  const note = `${format.count(rows.length, "plan")}. Each time is the winner's × the plan's measured ratio to it.`;
  return card({ title: "Trials", aside, note }, table({ label: "Trials", columns, rows, pageSize: 12 }));
}

// The columns that name a model's products, before tuning and after. A row has a `shape`.

import { h } from "../../dom.js";
import * as format from "../../format.js";
import { tag } from "../../parts/figures.js";
import { numberColumn, textColumn } from "../../parts/table.js";

const macs = ({ batch, m, n, k }) => batch * m * n * k;

function names({ shape: { names } }) {
  return [names[0], names.length > 1 && h("span.muted", ` +${format.whole(names.length - 1)}`)];
}

function sizes({ shape }) {
  return [
    format.shape(shape),
    shape.assumed?.length > 0 && [" ", h("span", { title: shape.assumed.join(" ") }, tag("assumed"))],
  ];
}

export function shapeColumns(rows) {
  const some = (has) => rows.some(({ shape }) => has(shape));
  return [
    some((shape) => shape.names.length) &&
      textColumn("Name", ({ shape }) => shape.names[0], { cell: names, wraps: true }),
    some((shape) => shape.phase) && textColumn("Phase", ({ shape }) => shape.phase),
    { title: "M×N×K", cell: sizes, sort: ({ shape }) => macs(shape) },
    some((shape) => shape.types.b) && textColumn("Weights", ({ shape }) => shape.types.b),
    some((shape) => shape.epilogue.length) && textColumn("Steps", ({ shape }) => format.steps(shape.epilogue) || null),
    numberColumn("Calls", ({ shape }) => shape.count, format.whole),
  ].filter(Boolean);
}

export function shapeRecord({ names, phase, batch, m, n, k, count, epilogue, assumed = [] }) {
  return { name: names[0], phase, batch, m, n, k, count, steps: format.steps(epilogue), assumed: assumed.join(" ") };
}

/** Phase by phase, as the file has them, and within each the largest `share` first. */
export function byShare(rows) {
  const phases = [...Map.groupBy(rows, ({ shape }) => shape.phase).values()];
  return phases.flatMap((own) => own.toSorted((a, b) => (b.share ?? 0) - (a.share ?? 0)));
}

export const phaseTitle = (phase) => (phase ? phase[0].toUpperCase() + phase.slice(1) : "One pass");

export function notCovered({ where, what, reason, count, share }) {
  const extent = [
    where,
    count > 1 && format.count(count, "time"),
    share != null && `${format.percent(share)} of the multiply-adds`,
  ];
  return `Not covered: ${what} (${extent.filter(Boolean).join(", ")}). ${format.sentence(reason)}`;
}

// How a plan's blocks tile A, B and C. B stands above C and A beside it, so each block lines up with its operands.

import { h } from "../dom.js";
import * as format from "../format.js";

const MOST_LINES = 48; // more would blur into a solid fill
const LEAST_SHARE = 0.3; // of the longest side, so that a thin matrix can still be seen

/** An axis of `size` elements, cut into blocks. */
const axis = (size, block, tile) => ({ size, block: Math.min(block, size), tile, parts: Math.ceil(size / block) });

/** In percent of the side. With too many blocks, fewer and wider ones are drawn. */
const drawnBlock = ({ size, block }) => 100 * Math.max(block / size, 1 / MOST_LINES);

function cuts(side) {
  const step = drawnBlock(side);
  return Array.from({ length: Math.ceil(100 / step - 1e-9) - 1 }, (_, index) => (index + 1) * step);
}

function matrix(name, rows, columns) {
  const [width, height] = [drawnBlock(columns), drawnBlock(rows)];
  const grid = [...cuts(columns).map((x) => `M${x} 0V100`), ...cuts(rows).map((y) => `M0 ${y}H100`)].join("");
  const tile = {
    width: width * Math.min(1, columns.tile / columns.block),
    height: height * Math.min(1, rows.tile / rows.block),
  };
  return h(
    `div.matrix.is-${name.toLowerCase()}`,
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      h("rect.block", { width, height }),
      h("path.cuts", { d: grid }),
      name === "C" && h("rect.tile", tile),
    ),
    h("span.name", h("b", name), ` ${rows.size} × ${columns.size}`),
  );
}

function key(name, rows, columns) {
  const parts = format.count(rows.parts * columns.parts, "block");
  return h(`li.is-${name.toLowerCase()}`, h("b", name), ` ${parts} of ${rows.block} × ${columns.block}`);
}

export function tiling(problem, plan) {
  const m = axis(problem.m * problem.batch, plan.m_block, plan.tile.out_height);
  const n = axis(problem.n, plan.n_block, plan.tile.out_width);
  const k = axis(problem.k, plan.k_block);
  const longest = Math.max(m.size, n.size, k.size);
  const length = (side) => `minmax(0, ${100 * Math.max(Math.sqrt(side.size / longest), LEAST_SHARE)}fr)`;
  const style = { gridTemplateColumns: `${length(k)} ${length(n)}`, gridTemplateRows: `${length(k)} ${length(m)}` };
  return h(
    "figure.tiling",
    h("div.matrices", { style, "aria-hidden": "true" }, matrix("B", k, n), matrix("A", m, k), matrix("C", m, n)),
    h(
      "figcaption",
      h(
        "ul",
        key("A", m, k),
        key("B", k, n),
        key("C", m, n),
        h("li.is-tile", h("b", "Registers"), ` ${plan.tile.out_height} × ${plan.tile.out_width} of C`),
      ),
    ),
  );
}

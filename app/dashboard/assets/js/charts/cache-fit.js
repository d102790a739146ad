// Each working set of a plan against the cache that it should stay in.

import { h } from "../dom.js";
import * as format from "../format.js";

const LEVELS = [
  ["L1", "l1_bytes", "one tile's rows of A and columns of B"],
  ["L2", "l2_bytes", "one thread's scratch and its part of B"],
  ["L3", "l3_bytes", "packed B and all scratch"],
];

function level(name, contents, needed, size) {
  const [fits, scale] = [needed <= size, 100 / Math.max(needed, size)];
  const verdict = fits ? `fits, ${format.percent(needed / size)}` : `spills, ${format.number(needed / size)}×`;
  return h(
    "li",
    { class: fits ? null : "spills" },
    h("p", h("b", name), h("span", `${format.bytes(needed)} of ${format.bytes(size)}`), h("span.verdict", verdict)),
    h(
      "div.gauge",
      h("span.bar.is-predicted", { style: { width: `${needed * scale}%` } }),
      h("span.capacity", { style: { width: `${size * scale}%` } }),
    ),
    h("p.note", contents),
  );
}

export function cacheFit(plan, cpu) {
  const present = LEVELS.filter(([, field]) => cpu[field]);
  return h(
    "ul.cache-fit",
    present.map(([name, field, contents]) => level(name, contents, plan.working_set[field], cpu[field])),
  );
}

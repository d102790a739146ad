// The op log: for each kernel, what it reads and writes.

import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured } from "../../parts/figures.js";
import { card, facts } from "../../parts/layout.js";
import { csvButton, table } from "../../parts/table.js";

const COLUMNS = [
  { title: "Tensor", cell: (tensor) => tensor.name },
  { title: "Shape", cell: (tensor) => tensor.shape.join(" × ") },
  { title: "Type", cell: (tensor) => tensor.dtype },
  { title: "Buffer", cell: (tensor) => tensor.buffer },
];

function line({ name, inputs, outputs, scratch_bytes, median_s, text }) {
  return [
    facts({ Op: name, Scratch: format.bytes(scratch_bytes), Time: measured(format.seconds(median_s)) }),
    table({ label: `Tensors of ${name}`, columns: COLUMNS, rows: [...inputs, ...outputs] }),
    h("pre.code", text),
  ];
}

export function opLogCard(log) {
  const tensors = log.flatMap((each) =>
    [...each.inputs, ...each.outputs].map((tensor) => ({ op: each.name, ...tensor })),
  );
  const record = ({ op, name, shape, dtype, buffer }) => ({ op, tensor: name, shape: shape.join("x"), dtype, buffer });
  return card({ title: "Op log", aside: csvButton("op-log.csv", tensors, record) }, log.map(line));
}

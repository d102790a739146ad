// The op log: for each kernel, what it reads and writes.

import { h } from "../../dom.js";
import * as format from "../../format.js";
import { measured } from "../../parts/figures.js";
import { card, facts } from "../../parts/layout.js";
import { table } from "../../parts/table.js";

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

export const opLogCard = (log) => card({ title: "Op log" }, log.map(line));

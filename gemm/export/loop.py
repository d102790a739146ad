"""RoPE or elementwise steps on their own, as a kernel of a bundle. Rows and columns are inputs of the call."""

from typing import Any

import numpy as np

from gemm.cpu import Cpu
from gemm.isa import Isa, best
from gemm.ops.layout import lay_out
from gemm.ops.loop import Launch, plan_loop
from gemm.ops.operands import check_values
from gemm.runtime import Argument
from gemm.spec.epilogue import PRODUCT
from gemm.spec.errors import BadValueError
from gemm.spec.steps import OPERANDS, rope_step

from .objects import Objects
from .operands import Operand, chain_slots, frequency_tables, operands_of, probe_arrays
from .sample import LoopSample
from .wanted import WantedLoop


class LoopKernel:
    kind = "loop"

    def __init__(self, name: str, wanted: WantedLoop, cpu: Cpu, objects: Objects) -> None:
        self.name, self.names, self.steps = name, [wanted.name] * bool(wanted.name), wanted.steps
        if not (steps := self.steps.steps):
            raise BadValueError("steps", "must hold at least one step")
        self.source = Operand("x", wanted.dtype or OPERANDS[steps[0].op]["lhs"][0], "full")
        self.operands, types = operands_of(self.steps, self.source.dtype)
        if cpu.arch == "hexagon" and any(dtype.startswith("float") for dtype in types.values()):
            raise BadValueError.saying("cpu", f"{self.steps} needs float ops, which are not offered on Hexagon")
        self.result = Operand("out", types[self.steps.result], "full")
        rope = rope_step(steps)
        self.tables, self.head_dim = frequency_tables(rope), (rope and rope.head_dim) or 1

        inputs, isa = {PRODUCT: self.source} | self.operands, best(cpu)
        launch, small = self._probe(inputs, isa, 2, 2 * self.head_dim)
        self.code, self.column_block = objects.add(launch.spec, isa), launch.arguments["column_block"]
        _, large = self._probe(inputs, isa, 3, 2 * self.column_block)
        varying = {"rows0": "m", "columns": "call->n", "row_block": "rows", "row_blocks": "(m + rows - 1) / rows"}
        varying["column_blocks"] = f"(call->n + {self.column_block - 1}) / {self.column_block}"
        varying |= chain_slots(launch.layout, inputs, self.result, "call->n")
        self.slots = self.code.slots([small, large], varying)
        self.sample = LoopSample(self.steps, inputs, self.head_dim)

    def _probe(self, inputs: dict[str, Operand], isa: Isa, *shape: int) -> tuple[Launch, dict[str, Argument]]:
        arrays, outputs = probe_arrays(inputs, (), *shape), {self.steps.result: np.zeros(shape, self.result.dtype)}
        check_values(self.steps.steps, arrays)
        launch = plan_loop(lay_out(self.steps.steps, arrays, outputs, shape, row_axes=1), isa.target)
        return launch, launch.arguments | launch.layout.arguments(arrays, outputs)

    def describe(self) -> dict[str, Any]:
        facts = {"name": self.name, "kind": self.kind, "names": self.names, "steps": str(self.steps)}
        facts |= {"x_dtype": self.source.dtype, "out_dtype": self.result.dtype, "object": self.code.path}
        return facts | {"basis": "predicted", "reason": "loops are not tuned"}

"""RoPE or elementwise steps on their own, as a kernel of a bundle. Rows and columns are inputs of the call."""

from typing import Any, cast

from gemm.codegen.loop import LoopSpec
from gemm.cpu import Cpu
from gemm.isa import best
from gemm.lower import epilogue_nodes, lower
from gemm.spec.errors import BadValueError
from gemm.steps import OPS, PRODUCT, Epilogue, head_step

from .hexagon import angle_cache_bytes
from .objects import Objects, address
from .operands import CTensor, Operand, call_slots, frequency_tables, operands_of, types_of
from .sample import LoopSample
from .wanted import WantedLoop


class LoopKernel:
    kind = "loop"

    def __init__(self, name: str, wanted: WantedLoop, cpu: Cpu, objects: Objects) -> None:
        self.name, self.names, self.steps = name, [wanted.name] * bool(wanted.name), wanted.steps
        if not (steps := self.steps.steps):
            raise BadValueError("steps", "must hold at least one step")
        self.source = Operand("x", wanted.dtype or OPS[steps[0].op].operands["lhs"][0], "full")
        self.operands, types = operands_of(self.steps, self.source.dtype)
        self.result = Operand("out", types[self.steps.result], "full")
        rope = head_step(steps)
        self.tables, self.head_dim = frequency_tables(rope), (rope and rope.head_dim) or 1

        inputs = {PRODUCT: self.source} | self.operands
        tensors = inputs | {self.steps.result: self.result}
        nodes = epilogue_nodes(Epilogue(steps))  # every operand comes with the call
        program = lower(nodes, types_of(tensors, (), 2, 2 * self.head_dim), cpu, row_axes=1)
        (launch,) = program.launches
        self.code, self.column_block = objects.add(launch.spec, best(cpu)), cast(int, launch.arguments["column_block"])
        varying = {"rows0": "m", "columns": "call->n", "row_block": "rows", "row_blocks": "(m + rows - 1) / rows"}
        varying["column_blocks"] = f"(call->n + {self.column_block - 1}) / {self.column_block}"
        varying |= call_slots(program, {name: CTensor.of(operand, "call->n") for name, operand in tensors.items()})
        self.scratch_bytes = angle_cache_bytes(cast(LoopSpec, launch.spec).chain, cpu)
        varying["angles"] = address("scratch")
        self.slots = self.code.in_c(launch.arguments, varying).slots
        self.sample = LoopSample(self.steps, inputs, self.head_dim)
        self.sample.is_approximate |= self.code.has_qfloat

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"name": self.name, "kind": self.kind, "names": self.names, "steps": str(self.steps)}
        facts |= {"x_dtype": self.source.dtype, "out_dtype": self.result.dtype, "object": self.code.path}
        facts["scratch_bytes"] = self.scratch_bytes
        facts["operands"] = {name: o.member for name, o in self.operands.items() if o.extent != "constant"}
        return facts | {"basis": "predicted", "reason": "loops are not tuned"}

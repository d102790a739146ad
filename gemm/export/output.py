"""One B of a kernel, with its steps and its C: its nodes, and where the C caller has their tensors."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from gemm.lower import Layer, Node, ProductNode, StepNode, epilogue_nodes
from gemm.spec import BadValueError
from gemm.spec.workload import ACCUMULATE
from gemm.steps import PRODUCT, Epilogue

from .operands import CTensor, Operand, frequency_tables, operands_of
from .product_sample import ProductSample, sample_of
from .wanted import WantedProduct


class Output:
    """In a stack it has a name, which is a member of the kernel's structs and starts the names of its tensors."""

    def __init__(self, wanted: WantedProduct, earlier: Sequence["Output"], is_stacked: bool) -> None:
        self.workload, self.epilogue, self.folds_a = wanted.workload, wanted.epilogue, wanted.folds_a
        self.index, self.n = len(earlier), self.workload.problem.n
        self.name = f"out{self.index}" * is_stacked
        self.prefix = f"{self.name}." * is_stacked
        operands, _ = operands_of(self.epilogue, "float32", self.n, self.name)
        self.reads = {other.name: other for other in earlier if other.name in operands}
        for name, other in self.reads.items():
            if (operands[name].extent, operands[name].dtype, self.n) != ("full", other.result.dtype, other.n):
                raise BadValueError("stacked", f"{self.name} reads {name}, which must have its type and its N")
        self.operands = {name: operand for name, operand in operands.items() if name not in self.reads}
        self.result: Operand = Operand("c", self.workload.c_dtype, "full", owner=self.name)
        self.tables = frequency_tables(self.epilogue.head_step)
        read = {name: other.sample for name, other in self.reads.items()}
        self.sample: ProductSample = sample_of(wanted, self.operands, read, self.index)

        stage = self.sample.stage  # lowering reads its form, and not its numbers
        shape = (self.workload.problem.multi, self.workload.problem.k, self.n)
        self._layer = Layer(shape, self.workload.encoding, stage.before_steps() if self.epilogue else stage)
        # Without their constants, the steps take every operand from the call.
        steps = epilogue_nodes(Epilogue(self.epilogue.steps), stage, self.workload.a_dtype)
        self._steps = [self._renamed(node) for node in steps]
        self.result_name = self._steps[-1].name if steps else self.prefix + PRODUCT

    @property
    def takes_a_scale(self) -> bool:
        return self.workload.stage != ACCUMULATE

    @property
    def inputs(self) -> dict[str, Operand]:
        """By the name of the tensor. To the program, an earlier output's result is one more input."""
        operands = self.operands | {name: other.result for name, other in self.reads.items()}
        return {self.prefix + name: operand for name, operand in operands.items()}

    def nodes(self, a: Mapping[str, str], plan: Mapping[str, Any]) -> list[Node]:
        return [ProductNode(self.prefix + PRODUCT, self._layer, a, overrides=plan), *self._steps]

    def tensors(self) -> dict[str, CTensor]:
        operands = self.inputs | {self.result_name: self.result}
        tensors = {name: CTensor.of(operand, str(self.n)) for name, operand in operands.items()}
        packed = ("c_scale", "c_zero_point")
        return {self.prefix + name: CTensor(f"&head[{self.index}].{name}") for name in packed} | tensors

    def describe(self) -> dict[str, Any]:
        workload, encoding = self.workload, self.workload.encoding
        facts = {"n": self.n, "b_dtype": encoding.name, "stage": workload.stage, "rounding": workload.rounding}
        facts |= {"c_dtype": workload.c_dtype, "b_zero_point": encoding.zero_points, "steps": str(self.epilogue)}
        return facts | {"operands": {name: o.path for name, o in self.operands.items() if o.extent != "constant"}}

    def _renamed(self, node: StepNode) -> StepNode:
        prefix, step = self.prefix, node.step
        step = dataclasses.replace(step, inputs=tuple(prefix + name for name in step.inputs), result=prefix + node.name)
        return StepNode(step, {prefix + name: value for name, value in node.constants.items()}, prefix + PRODUCT)

"""The op log: a line for each kernel, in the manner of ggml's."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.ops.layout import Arrays, Shape
from gemm.spec.steps import FLOAT_BINARY, FLOAT_UNARY

from .kernels import Kernel
from .nodes import ProductNode, own_name


@dataclass(frozen=True)
class Tensor:
    """`shape` and `strides` are NumPy's. Packed weights have no strides."""

    name: str
    shape: Shape
    dtype: str
    strides: Shape | None
    contiguous: bool
    buffer: str  # input, constant, packed, output or scratchN

    def columns(self) -> tuple[str, ...]:
        dtype = np.dtype(self.dtype)
        strides = "-" if self.strides is None else _innermost_first(self.strides or (dtype.itemsize,))
        # ggml holds weights as N rows of K.
        shape = (*self.shape[:-2], *self.shape[:-3:-1]) if self.strides is None else self.shape or (1,)
        kind = f"{dtype.kind}{8 * dtype.itemsize}"
        return self.name, _innermost_first(shape), kind, strides + "!" * (not self.contiguous), self.buffer


@dataclass(frozen=True)
class Line:
    name: str  # such as MUL_MAT+ROPE+MUL
    nodes: tuple[str, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    plan: Mapping[str, Any]  # kernel, blocks and threads; for a product also the plan's source
    scratch_bytes: int  # of all its threads
    median_s: float | None = None

    def __str__(self) -> str:
        reads, writes = (zip(*(t.columns() for t in side), strict=True) for side in (self.inputs, self.outputs))
        tensors = (f"{' x '.join(read)} -> {' x '.join(written)}" for read, written in zip(reads, writes, strict=True))
        plan = " ".join(value if field == "kernel" else f"{field} {value}" for field, value in self.plan.items())
        time = "-" if self.median_s is None else f"{self.median_s * 1e6:.1f}"
        return "|".join((self.name, *tensors, plan, f"scratch {self.scratch_bytes}", f"usec {time}"))


@dataclass(frozen=True)
class Log:
    lines: tuple[Line, ...]
    intermediate_bytes: int  # for the values that pass between kernels

    @property
    def scratch_bytes(self) -> int:
        """All that a run needs beside its inputs, weights and outputs. Kernels share their own scratch."""
        return self.intermediate_bytes + max((line.scratch_bytes for line in self.lines), default=0)

    def __str__(self) -> str:
        return "\n".join(map(str, self.lines))


def with_times(log: Log, seconds: Sequence[float]) -> Log:
    lines = (dataclasses.replace(line, median_s=s) for line, s in zip(log.lines, seconds, strict=True))
    return Log(tuple(lines), log.intermediate_bytes)


def line_of(kernel: Kernel, arrays: Arrays, buffer_of: Callable[[str], str]) -> Line:
    def tensor(name: str) -> Tensor:
        array = arrays[name]
        return Tensor(name, array.shape, array.dtype.name, array.strides, array.flags.c_contiguous, buffer_of(name))

    group, ops = kernel.group, []
    for branch in group.branches:
        ops += ["MUL_MAT"] * bool(branch.product) + [_op_name(step.op) for step in branch.steps]
    inputs = (*map(_weights, group.products), *map(tensor, group.reads))
    outputs = tuple(tensor(name) for name in group.results if name in arrays)
    return Line("+".join(ops), tuple(group.results), inputs, outputs, kernel.describe(), kernel.scratch_bytes)


def _weights(node: ProductNode) -> Tensor:
    weights = node.op.weights
    return Tensor(own_name(node.name, "b"), weights.shape, weights.dtype.name, None, True, "packed")


def _op_name(op: str) -> str:
    return (op.removesuffix("f") if op in (*FLOAT_BINARY, *FLOAT_UNARY) else op).upper()


def _innermost_first(sizes: Shape) -> str:
    return ":".join(map(str, reversed(sizes)))

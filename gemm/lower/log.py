"""The op log: a line for each kernel, in the manner of ggml's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.codegen.loop import LoopSpec
from gemm.cpu import host
from gemm.isa import best
from gemm.plan.values import round_up
from gemm.runtime.buffers import ALIGNMENT
from gemm.spec import Encoding

from .nodes import QUANTIZED, ProductNode, own_name
from .program import Launch, Program
from .tensors import Shape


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
        strides = "-" if self.strides is None else _innermost_first(self.strides or (np.dtype(self.dtype).itemsize,))
        # ggml holds weights as N rows of K.
        shape = (*self.shape[:-2], *self.shape[:-3:-1]) if self.strides is None else self.shape or (1,)
        kind = self.dtype  # such as Q4_K
        if self.strides is not None or not Encoding.named(kind).is_grouped:
            kind = f"{np.dtype(kind).kind}{8 * np.dtype(kind).itemsize}"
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


def log_of(program: Program, seconds: Sequence[float] | None = None) -> Log:
    """`seconds` holds each launch's median time."""
    times = [None] * len(program.launches) if seconds is None else seconds
    lines = (_line(program, launch, median_s) for launch, median_s in zip(program.launches, times, strict=True))
    return Log(tuple(lines), sum(program.buffer_bytes))


def _line(program: Program, launch: Launch, median_s: float | None) -> Line:
    def shown(name: str) -> str:
        return program.field_of(name).strip("'")

    def tensor(name: str) -> Tensor:
        own, buffer = program.types[name], "constant" if name in program.constants else "input"
        if name in program.buffer_of or name in program.outputs:
            buffer = "output" if name in program.outputs else f"scratch{program.buffer_of[name]}"
        return Tensor(shown(name), own.shape, own.dtype.name, own.strides, own.is_contiguous, buffer)

    def weights(node: ProductNode) -> Tensor:
        name = own_name(node.scope, "b") if node.scope else "b"
        return Tensor(name, node.layer.shape, node.layer.encoding.dtype, None, True, "packed")

    group, ops = launch.group, []
    for branch in group.branches:
        ops += ["MUL_MAT"] * bool(branch.product) + [
            _op_name(step.op) for step in branch.steps if step.result != QUANTIZED
        ]
    inputs = (*map(weights, group.products), *map(tensor, group.reads))
    outputs = tuple(tensor(name) for name in group.results if name in program.buffer_of or name in program.outputs)
    scratch_bytes = launch.threads * round_up(launch.scratch_bytes, ALIGNMENT)
    return Line(
        "+".join(ops), tuple(map(shown, group.results)), inputs, outputs, _plan(launch), scratch_bytes, median_s
    )


def _plan(launch: Launch) -> dict[str, Any]:
    if isinstance(launch.spec, LoopSpec):
        blocks = {name: launch.arguments[name] for name in ("row_block", "column_block")}
        return {"kernel": f"{best(host()).name}_loop", **blocks, "threads": launch.threads}
    return {
        name: getattr(launch.plan, name) for name in ("kernel", "m_block", "n_block", "k_block", "threads", "source")
    }


def _op_name(op: str) -> str:
    return op.removesuffix("f").upper()


def _innermost_first(sizes: Shape) -> str:
    return ":".join(map(str, reversed(sizes)))

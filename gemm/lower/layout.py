"""Fits a chain of steps to its tensors: which code they need, and its arguments."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

from gemm.codegen.chain import DENSE, SOURCE, STRIDED, UNIFORM, Chain, Slot
from gemm.steps import Step, chain_inputs, head_step

from . import heads
from .program import Arguments, At, Derived
from .tensors import Shape, TensorType, Types, broadcast_strides


class Layout(NamedTuple):
    chain: Chain
    rows: Shape
    columns: int
    arguments: Arguments


def lay_out(
    steps: Sequence[Step], types: Types, stored: Sequence[str], source: str | None = None, row_axes: int | None = None
) -> Layout:
    """`stored` names the values that go to memory, and `source` one that the surrounding kernel computes.

    Given `row_axes`, the axes stay in order behind new ones of size 1; otherwise they are merged into long rows.
    """
    shape, rope = types[stored[0]].shape, head_step(steps)
    elementwise = {name for step in steps for name in step.elementwise_inputs} - {source}
    read = [name for name in chain_inputs(steps) if name in elementwise]
    names = {name: f"in{index}" for index, name in enumerate(read)} | ({source: SOURCE} if source else {})
    names |= {step.result: f"step{index}" for index, step in enumerate(steps)}
    strides = [broadcast_strides(name, types[name], shape) for name in (*read, *stored)]
    table_slot, arguments = f"in{len(read)}", Arguments()
    if rope:
        shape = heads.in_heads(rope, shape)
        if rope.head_dim:
            strides = [(*each[:-1], each[-1] * rope.head_dim, each[-1]) for each in strides]
        rope = dataclasses.replace(rope, head_dim=shape[-1])
        strides.insert(len(read), heads.table_strides(rope, types[rope.inputs[1]], shape))
        read.append(rope.inputs[1])
        arguments |= _frequency_arguments(rope)
    elif row_axes is None:
        shape, strides = _merge_axes(shape, strides)
    within_row = ("head", "column") if rope else ("column",)
    row_axes = row_axes or max(2, len(shape) - len(within_row))
    padding = row_axes + len(within_row) - len(shape)
    axes = (*(f"row{axis}" for axis in range(row_axes)), *within_row)

    slots = []
    for index, (name, by_axis) in enumerate(zip((*read, *stored), strides, strict=True)):
        slot, value = (f"in{index}",) * 2 if index < len(read) else (f"out{index - len(read)}", names[name])
        if rope and rope.rotation and slot == table_slot:
            slots.append(Slot(slot, value, "int32", STRIDED if rope.rotation.sections else UNIFORM))
        else:
            slots.append(Slot(slot, value, types[name].dtype.name, _access(types[name], by_axis[-1], shape[-1])))
        arguments[slot] = At(name)
        arguments |= {f"{slot}_{axis}": size for axis, size in zip(axes, (0,) * padding + by_axis, strict=True)}

    def anonymous(step: Step) -> Step:
        """Without the caller's names, so that like chains share their code."""
        inputs = (*(names[name] for name in step.elementwise_inputs), *[table_slot] * bool(step.table))
        step = heads.without_frequencies(rope) if rope and step.table else step
        return dataclasses.replace(step, inputs=inputs, result=names[step.result], label="")

    chain = Chain(tuple(map(anonymous, steps)), tuple(slots[: len(read)]), tuple(slots[len(read) :]))
    return Layout(chain, ((1,) * padding + shape)[:row_axes], shape[-2] * shape[-1] if rope else shape[-1], arguments)


def _frequency_arguments(rope: Step) -> Arguments:
    if rope.rotation is None:
        return {}
    table, magnitude = heads.frequencies(rope.rotation, rope.n_multiple)
    if not rope.rotation.long_context:
        return {"frequencies": table, "magnitude": magnitude}
    derive = functools.partial(heads.frequencies_for, rope.rotation, rope.n_multiple)
    return {"frequencies": Derived(rope.inputs[1], derive), "magnitude": magnitude}


def _access(tensor: TensorType, stride: int, columns: int) -> str:
    is_dense = stride == tensor.dtype.itemsize or columns <= 1 or not tensor.size
    return DENSE if is_dense else STRIDED if stride else UNIFORM


def _merge_axes(shape: Shape, strides: list[Shape]) -> tuple[Shape, list[Shape]]:
    """Walks the last array in the order of its memory, and joins the axes that every array runs straight through."""
    axes = [(size, by_array) for size, by_array in zip(shape, zip(*strides, strict=True), strict=True) if size != 1]
    merged: list[tuple[int, Shape]] = []
    for size, by_array in sorted(axes, key=lambda axis: -abs(axis[1][-1])):
        joins = merged and merged[-1][1] == tuple(size * stride for stride in by_array)
        merged.append((size * merged.pop()[0] if joins else size, by_array))
    sizes, by_axis = zip(*(merged or [(1, (0,) * len(strides))]), strict=True)
    return sizes, list(zip(*by_axis, strict=True))

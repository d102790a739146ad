"""Fits a chain of steps to arrays: which code they need, and its arguments. Nothing here compiles or runs."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gemm.codegen.chain import DENSE, SOURCE, STRIDED, UNIFORM, Chain, Slot
from gemm.codegen.rope import frequency_table
from gemm.runtime import Argument
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.rope import MAX_HEAD_DIM, SECTIONS, Rotation
from gemm.spec.steps import ROPES, Step, chain_inputs, rope_step, value_types

Arrays = Mapping[str, np.ndarray]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """It holds for all arrays with the same types, shapes and strides."""

    chain: Chain
    rows: Shape
    columns: int
    input_names: tuple[str, ...]  # the caller's, for each of chain.inputs
    output_names: tuple[str, ...]
    strides: dict[str, int]
    rope: Step | None  # the caller's step, with its head_dim

    @property
    def follows_length(self) -> bool:
        """Whether the frequencies depend on the largest position."""
        return bool(self.rope and self.rope.rotation and self.rope.rotation.long_context)

    def arguments(self, inputs: Arrays, outputs: Arrays) -> dict[str, Argument]:
        """The arguments other than `strides`."""
        found = self.frequencies(inputs)
        for slot, name in zip(self.chain.inputs, self.input_names, strict=True):
            found[slot.name] = inputs[name]
        for slot, name in zip(self.chain.outputs, self.output_names, strict=True):
            found[slot.name] = outputs[name]
        return found

    def frequencies(self, inputs: Arrays) -> dict[str, Argument]:
        if self.rope is None or (rotation := self.rope.rotation) is None:
            return {}
        length = 0
        if long := rotation.long_context:
            length = max(int(inputs[self.rope.inputs[1]].max(initial=0)) + 1, long.length)
            if long.base_growth is None:
                length = min(length, long.length + 1)  # all longer calls share one table
        table, magnitude = _frequencies(rotation, self.rope.head_dim, length)
        return {"frequencies": table, "magnitude": magnitude}


@functools.lru_cache(maxsize=64)
def _frequencies(rotation: Rotation, head_dim: int, length: int) -> tuple[np.ndarray, float]:
    frequencies = rotation.at_length(length).frequencies(head_dim)
    return frequency_table(frequencies), frequencies.magnitude


def lay_out(
    steps: Sequence[Step],
    inputs: Arrays,
    outputs: Arrays,
    shape: Shape,
    *,
    source: str | None = None,
    row_axes: int | None = None,
) -> Layout:
    """Outputs have `shape`, and inputs broadcast to it. `outputs` maps values of the chain to their arrays.

    `source` names a float32 value that the surrounding kernel computes. Given `row_axes`, the axes stay in order
    behind new ones of size 1; otherwise they are sorted and merged into long rows.
    """
    _check_types(steps, inputs, outputs, source)
    for name, array in outputs.items():
        if array.shape != shape:
            raise BadValueError(name, f"must have shape {list(shape)}, not {list(array.shape)}")
    rope = rope_step(steps)
    read = _read_elementwise(steps, source)
    arrays = [*((name, inputs[name]) for name in read), *outputs.items()]
    strides = [_broadcast_strides(name, array, shape) for name, array in arrays]
    if rope:
        shape, strides = _split_heads(rope, shape, strides)
        rope = dataclasses.replace(rope, head_dim=shape[-1])
        arrays.insert(len(read), (rope.inputs[1], inputs[rope.inputs[1]]))
        strides.insert(len(read), _turn_strides(rope, inputs[rope.inputs[1]], shape))
    elif row_axes is None:
        shape, strides = _merge_axes(shape, strides)
    within_row = ("head", "column") if rope else ("column",)
    row_axes = row_axes or max(2, len(shape) - len(within_row))
    padding = row_axes + len(within_row) - len(shape)
    axes = (*(f"row{axis}" for axis in range(row_axes)), *within_row)

    input_count = len(arrays) - len(outputs)
    names = {name: f"in{index}" for index, name in enumerate(read)} | ({source: SOURCE} if source else {})
    names |= {step.result: f"step{index}" for index, step in enumerate(steps)}
    slots = []
    arguments: dict[str, int] = {}
    for index, ((name, array), by_axis) in enumerate(zip(arrays, strides, strict=True)):
        slot = f"in{index}" if index < input_count else f"out{index - input_count}"
        access = _access(array, by_axis[-1], shape[-1])
        if rope and rope.rotation and index == len(read):
            slots.append(Slot(slot, slot, "int32", STRIDED if rope.rotation.sections else UNIFORM))
        else:
            slots.append(Slot(slot, slot if index < input_count else names[name], array.dtype.name, access))
        arguments |= {f"{slot}_{axis}": size for axis, size in zip(axes, (0,) * padding + by_axis, strict=True)}
    anonymous = tuple(_anonymous(rope if rope and step.op in ROPES else step, names, len(read)) for step in steps)
    return Layout(
        Chain(anonymous, tuple(slots[:input_count]), tuple(slots[input_count:])),
        ((1,) * padding + shape)[:row_axes],
        shape[-2] * shape[-1] if rope else shape[-1],
        tuple(name for name, _ in arrays[:input_count]),
        tuple(outputs),
        arguments,
        rope,
    )


def form_of(array: np.ndarray) -> tuple[object, ...]:
    """All that a layout depends on."""
    return array.dtype, array.shape, array.strides


def _check_types(steps: Sequence[Step], inputs: Arrays, outputs: Arrays, source: str | None) -> None:
    for name, array in (*inputs.items(), *outputs.items()):
        if not isinstance(array, np.ndarray) or not array.dtype.isnative:
            raise BadTypeError(name, "must be a NumPy array in this machine's byte order")
    given = {name: inputs[name].dtype.name for name in chain_inputs(steps) if name in inputs}
    types = value_types(steps, given | ({source: "float32"} if source else {}))
    if (rope := rope_step(steps)) and rope.inputs[1] not in given:
        raise ValueError(f"{rope.field('op')}: {rope.inputs[1]} must be an input, not the result of a fused step")
    for name, array in outputs.items():
        if name in given or name not in types:
            raise ValueError(f"outputs: no step has a result named {name!r}")
        if array.dtype != types[name]:
            raise BadTypeError(name, f"must be {types[name]}, not {array.dtype}")


def _read_elementwise(steps: Sequence[Step], source: str | None) -> list[str]:
    """The inputs, without RoPE's positions or weights."""
    read = {name for step in steps for name in (step.inputs[:1] if step.op in ROPES else step.inputs)}
    return [name for name in chain_inputs(steps) if name in read and name != source]


def _broadcast_strides(name: str, array: np.ndarray, shape: Shape) -> Shape:
    missing = len(shape) - array.ndim
    if missing < 0 or any(size not in (1, full) for size, full in zip(array.shape, shape[missing:], strict=True)):
        raise BadValueError(name, f"has shape {list(array.shape)}, which does not broadcast to {list(shape)}")
    return (0,) * missing + tuple(stride * (size != 1) for size, stride in zip(array.shape, array.strides, strict=True))


def _access(array: np.ndarray, stride: int, columns: int) -> str:
    return DENSE if stride == array.itemsize or columns <= 1 or not array.size else STRIDED if stride else UNIFORM


def _merge_axes(shape: Shape, strides: list[Shape]) -> tuple[Shape, list[Shape]]:
    """Walks the last array in the order of its memory, and joins the axes that every array runs straight through."""
    axes = [(size, by_array) for size, by_array in zip(shape, zip(*strides, strict=True), strict=True) if size != 1]
    merged: list[tuple[int, Shape]] = []
    for size, by_array in sorted(axes, key=lambda axis: -abs(axis[1][-1])):
        joins = merged and merged[-1][1] == tuple(size * stride for stride in by_array)
        merged.append((size * merged.pop()[0] if joins else size, by_array))
    sizes, by_axis = zip(*(merged or [(1, (0,) * len(strides))]), strict=True)
    return sizes, list(zip(*by_axis, strict=True))


def _split_heads(rope: Step, shape: Shape, strides: list[Shape]) -> tuple[Shape, list[Shape]]:
    """To [..., tokens, heads, head_dim]."""
    if head_dim := rope.head_dim:
        if len(shape) < 2 or shape[-1] % head_dim:
            raise BadValueError(rope.field("head_dim"), f"({head_dim}) must divide the rows of shape {list(shape)}")
        shape = (*shape[:-1], shape[-1] // head_dim, head_dim)
        strides = [(*each[:-1], each[-1] * head_dim, each[-1]) for each in strides]
    if len(shape) < 3 or not 2 <= shape[-1] <= MAX_HEAD_DIM:
        raise BadValueError(
            rope.inputs[0],
            f"must be [..., tokens, heads, head_dim] with a head_dim from 2 to {MAX_HEAD_DIM}, not {list(shape)}",
        )
    return shape, strides


def _turn_strides(rope: Step, array: np.ndarray, shape: Shape) -> Shape:
    """Of RoPE's weights, or of its positions, whose sections take the place of columns."""
    name, (*rows, heads, head_dim) = rope.inputs[1], shape
    if rope.rotation is None:
        if not (rows[-1] and heads) or head_dim % 2:
            raise BadValueError(rope.inputs[0], f"needs a token, a head and an even number of channels: {list(shape)}")
        if array.ndim != 2 or array.shape[0] < rows[-1] or array.shape[1] != head_dim:
            raise BadValueError(name, f"must be [{rows[-1]} or more tokens, {head_dim}], not {list(array.shape)}")
        return (0,) * (len(rows) - 1) + (array.strides[0], 0, array.strides[1])
    sections = (SECTIONS,) if rope.rotation.sections else ()
    if array.ndim <= len(sections) or (*array.shape[: len(sections)], array.shape[-1]) != (*sections, rows[-1]):
        raise BadValueError(
            name, f"must have shape {[*sections, rows[-1]]}, one for each token, not {list(array.shape)}"
        )
    return (*_broadcast_strides(name, array[0] if sections else array, tuple(rows)), 0, array.strides[0])


def _anonymous(step: Step, names: dict[str, str], turns_slot: int) -> Step:
    """The step without the caller's names and RoPE's frequencies, so that like chains share their code."""
    inputs = tuple(map(names.__getitem__, step.inputs[:1] if step.op in ROPES else step.inputs))
    rotation = step.rotation
    if rotation and step.head_dim:
        n_dims = 2 * len(rotation.frequencies(step.head_dim).radians)
        if rotation.sections:
            rotation = Rotation(mode="mrope", n_dims=n_dims, sections=(1, 1, 1, 1) if n_dims > 2 else (1, 0, 0, 0))
        else:
            rotation = Rotation(mode=rotation.mode, n_dims=n_dims)
    if step.op in ROPES:
        inputs += (f"in{turns_slot}",)
    return dataclasses.replace(step, inputs=inputs, result=names[step.result], label="", rotation=rotation)

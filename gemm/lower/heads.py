"""Fits a RoPE step to its tensors: rows are split into heads, and each token has its positions or its weights."""

import dataclasses
import functools

import numpy as np

from gemm.codegen.rope import frequency_table
from gemm.spec import BadValueError
from gemm.spec.rope import MAX_HEAD_DIM, SECTIONS, Rotation
from gemm.steps import Step

from .tensors import Shape, Stride, TensorType, broadcast_strides


def in_heads(rope: Step, shape: Shape) -> Shape:
    """The shape as [..., tokens, heads, head_dim]."""
    if head_dim := rope.head_dim:
        if len(shape) < 2 or shape[-1] % head_dim:
            raise BadValueError(rope.field("head_dim"), f"({head_dim}) must divide the rows of shape {list(shape)}")
        shape = (*shape[:-1], shape[-1] // head_dim, head_dim)
    if len(shape) < 3 or not 2 <= shape[-1] <= MAX_HEAD_DIM:
        wanted = f"[..., tokens, heads, head_dim] with a head_dim from 2 to {MAX_HEAD_DIM}"
        raise BadValueError(rope.inputs[0], f"must be {wanted}, not {list(shape)}")
    if rope.rotation:
        rope.rotation.pairs(shape[-1])
    return shape


def table_strides(rope: Step, table: TensorType, shape: Shape) -> Shape:
    """Of the weights, or of the positions, whose sections take the place of columns."""
    name, (*rows, heads, head_dim), rank = rope.inputs[1], shape, len(table.shape)
    if rope.rotation is None:
        if not (rows[-1] and heads) or head_dim % 2:
            raise BadValueError(rope.inputs[0], f"needs a token, a head and an even number of channels: {list(shape)}")
        if rank != 2 or table.shape[0] < rows[-1] or table.shape[1] != head_dim:
            raise BadValueError(name, f"must be [{rows[-1]} or more tokens, {head_dim}], not {list(table.shape)}")
        return (0,) * (len(rows) - 1) + (table.strides[0], 0, table.strides[1])
    sections = (SECTIONS,) if rope.rotation.sections else ()
    if rank <= len(sections) or (*table.shape[: len(sections)], table.shape[-1]) != (*sections, rows[-1]):
        wanted = [*sections, rows[-1]]
        raise BadValueError(name, f"must have shape {wanted}, one for each token, not {list(table.shape)}")
    by_row = broadcast_strides(name, table, tuple(rows), slice(len(sections), None))
    return (*by_row, 0, Stride(table.strides[0], name, 0))


def without_frequencies(rope: Step) -> Step:
    """They are arguments, so steps that differ only in them share their code."""
    if (rotation := rope.rotation) is None:
        return rope
    n_dims = 2 * rotation.pairs(rope.n_multiple)
    if rotation.sections:
        rotation = Rotation(mode="mrope", n_dims=n_dims, sections=(1, 1, 1, 1) if n_dims > 2 else (1, 0, 0, 0))
    else:
        rotation = Rotation(mode=rotation.mode, n_dims=n_dims)
    return dataclasses.replace(rope, rotation=rotation)


@functools.lru_cache(maxsize=64)
def frequencies(rotation: Rotation, head_dim: int, length: int = 0) -> tuple[np.ndarray, float]:
    """The kernel's table, and the magnitude."""
    found = rotation.at_length(length).frequencies(head_dim)
    return frequency_table(found), found.magnitude


def frequencies_for(rotation: Rotation, head_dim: int, positions: np.ndarray) -> np.ndarray:
    """The table of a rotation that changes with the largest position."""
    long = rotation.long_context
    assert long
    length = max(int(positions.max(initial=0)) + 1, long.length)
    if long.base_growth is None:
        length = min(length, long.length + 1)  # all longer calls share one table
    return frequencies(rotation, head_dim, length)[0]

"""A step by its reference, and whether generated code agrees. Both go in pieces, so that they take little memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gemm.reference import same_values
from gemm.reference.pieces import pieces

from .step import Step, result_type


def apply_step(step: Step, operands: Sequence[np.ndarray]) -> np.ndarray:
    shape = np.broadcast_shapes(*(operand.shape for operand in operands[: len(step.elementwise_inputs)]))
    result = np.empty(shape, result_type(step, [operand.dtype.name for operand in operands]))
    for part, expected in _expected_pieces(step, result, operands):
        part[...] = expected
    return result


def step_agrees(step: Step, got: np.ndarray, operands: Sequence[np.ndarray]) -> bool:
    """Whether `got` is the step's result: exactly, or within the stated error of an approximate op."""
    if got.dtype != result_type(step, [operand.dtype.name for operand in operands]):
        return False
    for part, expected in _expected_pieces(step, got, operands):
        right = same_values(part, expected)
        if error := step.definition.error:
            with np.errstate(all="ignore"):
                allowed = error(expected)
                right |= np.isposinf(allowed) | (np.abs(part.astype(np.float64) - expected) <= allowed)
        if not right.all():
            return False
    return True


def _expected_pieces(
    step: Step, result: np.ndarray, operands: Sequence[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each piece of `result`, as a view, with what it should hold. For a step on heads, the last axis is a head."""
    if step.table:
        x, result = _in_heads(step, np.broadcast_to(operands[0], result.shape)), _in_heads(step, result)
        for index, expected in step.reference(x, operands[1]):
            yield result[index], expected
        return
    spread = [np.broadcast_to(operand, result.shape) for operand in operands]
    for piece in pieces(result.shape):
        part: Any = (*piece, ...)  # the ellipsis keeps a result with no axes an array
        with np.errstate(all="ignore"):  # integer results wrap into their type
            expected = np.asarray(step.reference(*(operand[part] for operand in spread))).astype(result.dtype)
        yield result[part], expected


def _in_heads(step: Step, x: np.ndarray) -> np.ndarray:
    return x.reshape(*x.shape[:-1], x.shape[-1] // step.head_dim, step.head_dim) if step.head_dim else x

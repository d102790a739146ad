"""What a step computes, and how far from that a kernel's result may be."""

from collections.abc import Iterator, Sequence

import numpy as np

from gemm.spec.steps import APPROXIMATE, ROPES, Step, result_type

from .elementwise import elementwise, quantize
from .pieces import pieces
from .rope import rotated_pieces

MAX_ULP = {"expf": 2, "logf": 2}
ACTIVATION_ERROR = (2e-6, 1e-8)  # relative, absolute
ROPE_ERROR = 1e-6  # as a share of the head's largest rotated value
_NEARLY_LARGEST = np.float32(3e38)  # the largest float32 has no spacing


def apply_step(step: Step, operands: Sequence[np.ndarray]) -> np.ndarray:
    shape = operands[0].shape if step.op in ROPES else np.broadcast_shapes(*(operand.shape for operand in operands))
    result = np.empty(shape, result_type(step, [operand.dtype.name for operand in operands]))
    for part, expected in _expected_pieces(step, result, operands):
        part[...] = expected
    return result


def same_values(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where the bits are equal. Any NaN matches any NaN, since processors differ in which one they make."""
    if got.dtype.kind != "f":
        return np.asarray(got == expected)
    got, expected = np.broadcast_arrays(got, expected)
    same = np.empty(got.shape, bool)
    for index in pieces(got.shape):
        x, y = got[index], expected[index]
        same[index] = (x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y)
    return same


def step_agrees(step: Step, got: np.ndarray, operands: Sequence[np.ndarray]) -> bool:
    """Whether `got` is the step's result: exactly, or within the stated error of an approximate op."""
    if got.dtype != result_type(step, [operand.dtype.name for operand in operands]):
        return False
    for part, expected in _expected_pieces(step, got, operands):
        right = same_values(part, expected)
        if step.op in APPROXIMATE:
            with np.errstate(all="ignore"):
                allowed = _allowed_error(step, expected)
                right |= np.isposinf(allowed) | (np.abs(part.astype(np.float64) - expected) <= allowed)
        if not right.all():
            return False
    return True


def _expected_pieces(
    step: Step, result: np.ndarray, operands: Sequence[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each piece of `result`, as a view, with what it should hold. For RoPE the last axis is a head."""
    if step.op in ROPES:
        x, result = _in_heads(step, np.broadcast_to(operands[0], result.shape)), _in_heads(step, result)
        for index, rotated in rotated_pieces(x, operands[1], step.rotation):
            yield result[index], rotated
        return
    spread = [np.broadcast_to(operand, result.shape) for operand in operands]
    for index in pieces(result.shape):
        parts = [operand[*index, ...] for operand in spread]
        if step.op == "quantize":
            yield result[*index, ...], quantize(parts[0], parts[1], parts[2], result.dtype.name, step.clamp)
        else:
            yield result[*index, ...], elementwise(step.op, *parts, dtype=result.dtype.name)


def _allowed_error(step: Step, expected: np.ndarray) -> np.ndarray:
    size = np.abs(np.nan_to_num(expected))
    if step.op in MAX_ULP:
        return MAX_ULP[step.op] * np.spacing(np.minimum(size, _NEARLY_LARGEST))
    if step.op == "rope":
        largest = size.max(axis=-1, keepdims=True).astype(np.float64)
        allowed = ROPE_ERROR * largest + np.spacing(size) + np.finfo(np.float32).tiny
        # With an infinite channel, or a result that nearly overflows, the order of rounding decides the result.
        overflows = ~(np.abs(expected) < np.finfo(expected.dtype).max / 2)
        return np.where(overflows, np.inf, allowed)
    relative, absolute = ACTIVATION_ERROR
    return relative * size + absolute


def _in_heads(step: Step, x: np.ndarray) -> np.ndarray:
    return x.reshape(*x.shape[:-1], x.shape[-1] // step.head_dim, step.head_dim) if step.head_dim else x

"""What a step computes, and how far from that a kernel's result may be."""

from collections.abc import Sequence

import numpy as np

from gemm.spec.steps import APPROXIMATE, ROPES, Step, result_type

from .elementwise import elementwise, quantize
from .rope import rope, rope_with_weights

MAX_ULP = {"expf": 2, "logf": 2}
ACTIVATION_ERROR = (2e-6, 1e-8)  # relative, absolute
ROPE_ERROR = 1e-6  # as a share of the head's largest rotated value
_NEARLY_LARGEST = np.float32(3e38)  # the largest float32 has no spacing


def apply_step(step: Step, operands: Sequence[np.ndarray]) -> np.ndarray:
    dtype = result_type(step, [operand.dtype.name for operand in operands])
    if step.op in ROPES:
        x, turns = _in_heads(step, operands[0]), operands[1]
        rotated = rope(x, turns, step.rotation) if step.rotation else rope_with_weights(x, turns)
        return rotated.reshape(operands[0].shape)
    if step.op == "quantize":
        return quantize(operands[0], operands[1], operands[2], dtype, step.clamp)
    return elementwise(step.op, *operands, dtype=dtype)


def same_values(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where the bits are equal. Any NaN matches any NaN, since processors differ in which one they make."""
    if got.dtype.kind != "f":
        return np.asarray(got == expected)
    return (got == expected) & (np.signbit(got) == np.signbit(expected)) | np.isnan(got) & np.isnan(expected)


def step_agrees(step: Step, got: np.ndarray, operands: Sequence[np.ndarray]) -> bool:
    """Whether `got` is the step's result: exactly, or within the stated error of an approximate op."""
    expected = apply_step(step, [np.broadcast_to(operands[0], got.shape), *operands[1:]])
    right = same_values(got, expected)
    if step.op in APPROXIMATE:
        with np.errstate(all="ignore"):
            allowed = _allowed_error(step, expected)
            right |= np.isposinf(allowed) | (np.abs(got.astype(np.float64) - expected) <= allowed)
    return got.dtype == expected.dtype and bool(right.all())


def _allowed_error(step: Step, expected: np.ndarray) -> np.ndarray:
    size = np.abs(np.nan_to_num(expected))
    if step.op in MAX_ULP:
        return MAX_ULP[step.op] * np.spacing(np.minimum(size, _NEARLY_LARGEST))
    if step.op == "rope":
        heads = _in_heads(step, size)
        largest = heads.max(axis=-1, keepdims=True).astype(np.float64)
        allowed = ROPE_ERROR * largest + np.spacing(heads) + np.finfo(np.float32).tiny
        # With an infinite channel, or a result that nearly overflows, the order of rounding decides the result.
        overflows = ~(np.abs(_in_heads(step, expected)) < np.finfo(expected.dtype).max / 2)
        return np.where(overflows, np.inf, allowed).reshape(size.shape)
    relative, absolute = ACTIVATION_ERROR
    return relative * size + absolute


def _in_heads(step: Step, x: np.ndarray) -> np.ndarray:
    return x.reshape(*x.shape[:-1], x.shape[-1] // step.head_dim, step.head_dim) if step.head_dim else x

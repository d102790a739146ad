"""What a step computes, and how far from that a kernel's result may be."""

from collections.abc import Sequence

import numpy as np

from gemm.quant.steps import APPROXIMATE, ROPES, Step, result_type
from gemm.reference.elementwise import elementwise, quantize
from gemm.reference.rope import rope, rope_with_weights

MAX_ULP = {"expf": 2, "logf": 2}
ACTIVATION_ERROR = (2e-6, 1e-8)  # relative, absolute
ROPE_ERROR = 1e-6  # as a share of the head's largest rotated value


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
    expected = apply_step(step, operands)
    right = same_values(got, expected)
    if step.op in APPROXIMATE:
        with np.errstate(all="ignore"):
            right |= np.abs(got.astype(np.float64) - expected) <= _allowed_error(step, expected)
    return got.dtype == expected.dtype and bool(right.all())


def _allowed_error(step: Step, expected: np.ndarray) -> np.ndarray:
    size = np.abs(np.nan_to_num(expected, nan=0, posinf=0, neginf=0))
    if step.op in MAX_ULP:
        return MAX_ULP[step.op] * np.spacing(size)
    if step.op == "rope":
        heads = _in_heads(step, size)
        largest = heads.max(axis=-1, keepdims=True).astype(np.float64)
        return (ROPE_ERROR * largest + np.spacing(heads)).reshape(size.shape)
    relative, absolute = ACTIVATION_ERROR
    return relative * size + absolute


def _in_heads(step: Step, x: np.ndarray) -> np.ndarray:
    return x.reshape(*x.shape[:-1], x.shape[-1] // step.head_dim, step.head_dim) if step.head_dim else x

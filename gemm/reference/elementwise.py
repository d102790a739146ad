"""What each elementwise op computes, for every input."""

import math
from collections.abc import Callable

import numpy as np


def _unsigned(x: np.ndarray) -> np.ndarray:
    return x.astype(np.uint32).astype(np.int64)


def _signed(x: np.ndarray) -> np.ndarray:
    return x.astype(np.int32).astype(np.int64)


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Toward zero; a division by zero gives 0."""
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.maximum(np.abs(b), 1))


def _count(b: np.ndarray) -> np.ndarray:
    """A shift count is unsigned, and 32 or more shifts every bit out."""
    return np.minimum(_unsigned(b), 32)


def _gated(gate: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """x × gate(x), with its limit of −0 at −∞."""
    return lambda x: np.where(np.isneginf(x), -0.0, x * gate(x.astype(np.float64)))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _erfc(x: np.ndarray) -> np.ndarray:
    return np.fromiter(map(math.erfc, np.ravel(x).data), np.float64, x.size).reshape(x.shape)


_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "addi": lambda a, b: _signed(a) + _signed(b),
    "subi": lambda a, b: _signed(a) - _signed(b),
    "muli": lambda a, b: _signed(a) * _signed(b),
    "andi": lambda a, b: _signed(a) & _signed(b),
    "ori": lambda a, b: _signed(a) | _signed(b),
    "xori": lambda a, b: _signed(a) ^ _signed(b),
    "divsi": lambda a, b: _divide(_signed(a), _signed(b)),
    "divui": lambda a, b: _divide(_unsigned(a), _unsigned(b)),
    "shli": lambda a, b: _signed(a) << _count(b),
    "shrsi": lambda a, b: _signed(a) >> _count(b),
    "shrui": lambda a, b: _unsigned(a) >> _count(b),
    "ctlz": lambda a: 32 - np.frexp(_unsigned(a))[1],
    "absf": np.abs,
    "negf": np.negative,
    "ceilf": np.ceil,
    "floorf": np.floor,
    "expf": lambda x: np.exp(x.astype(np.float64)),
    "logf": lambda x: np.log(x.astype(np.float64)),
    "rsqrtf": lambda x: np.float32(1) / np.sqrt(x),
    "relu": lambda x: np.where(x <= 0, 0, x),
    "silu": _gated(_sigmoid),
    "gelu": _gated(lambda x: _erfc(-x / math.sqrt(2)) / 2),
    "gelu_tanh": _gated(lambda x: _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "dequantize": lambda q, scale, zero: (_signed(q) - _signed(zero)).astype(np.int32).astype(np.float32) * scale,
    "cast": lambda x: x.astype(np.float32),
}


def elementwise(op: str, *operands: np.ndarray, dtype: str) -> np.ndarray:
    """Any op but quantize. Integer results wrap into `dtype`."""
    with np.errstate(all="ignore"):
        return np.asarray(_FORMULAS[op](*operands)).astype(dtype)


def quantize(
    x: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, dtype: str, clamp: tuple[int, int] | None = None
) -> np.ndarray:
    """x / scale in float32, to nearest with ties to even, plus the zero point, clamped. NaN counts as 0."""
    low, high = clamp or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.rint(x / scale), nan=0.0)
        return np.asarray(np.clip(steps + zero_point.astype(np.float32), low, high)).astype(dtype)

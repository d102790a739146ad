"""The steps from float32 to float32. To add one, add its `OpDef` here."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gemm.ir import Value, vector_math

from .opdef import FLOAT, Error, OpDef

_NEARLY_LARGEST = np.float32(3e38)  # the largest float32 has no spacing


def _two_ulp(expected: np.ndarray) -> np.ndarray:
    return 2 * np.spacing(np.minimum(np.abs(np.nan_to_num(expected)), _NEARLY_LARGEST))


def _activation_error(expected: np.ndarray) -> np.ndarray:
    return 2e-6 * np.abs(np.nan_to_num(expected)) + 1e-8


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _normal_share(x: np.ndarray) -> np.ndarray:
    return np.fromiter(map(math.erfc, np.ravel(-x / math.sqrt(2)).data), np.float64, x.size).reshape(x.shape) / 2


def _tanh_share(x: np.ndarray) -> np.ndarray:
    return _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def _gated(gate: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """x × gate(x), with its limit of −0 at −∞."""
    return lambda x: np.where(np.isneginf(x), -0.0, x * gate(x))


def _tanh(x: Value) -> Value:
    """Near 0 the quotient would cancel, so there it is Taylor's series."""
    size, square = x.intrinsic("fabs"), x * x
    near = size * square * vector_math.polynomial(square, (-1 / 3, 2 / 15, -17 / 315, 62 / 2835)) + size
    return (size < 0.3).select(near, 1 - 2 / (vector_math.exp(size * 2) + 1)).intrinsic("copysign", x)


def _binary(name: str, title: str, operation: Callable[[Any, Any], Any]) -> OpDef:
    return OpDef(name, title, {"lhs": FLOAT, "rhs": FLOAT}, operation, operation)


def _exact(name: str, title: str, reference: Callable[..., Any], generate: Callable[..., Any]) -> OpDef:
    return OpDef(name, title, {"lhs": FLOAT}, reference, generate)


def _approximate(
    name: str, title: str, reference: Callable[..., Any], generate: Callable[..., Any], error: Error = _activation_error
) -> OpDef:
    """The reference works in float64."""
    return OpDef(name, title, {"lhs": FLOAT}, lambda x: reference(x.astype(np.float64)), generate, error, cost=4)


FLOAT_OPS = (
    _binary("addf", "Add", operator.add),
    _binary("subf", "Subtract", operator.sub),
    _binary("mulf", "Multiply", operator.mul),
    _binary("divf", "Divide", operator.truediv),
    _exact("absf", "Absolute value", np.abs, lambda x: x.intrinsic("fabs")),
    _exact("negf", "Negate", np.negative, operator.neg),
    _exact("ceilf", "Ceiling", np.ceil, lambda x: vector_math.to_whole(x, "ceil")),
    _exact("floorf", "Floor", np.floor, lambda x: vector_math.to_whole(x, "floor")),
    _exact("rsqrtf", "1 / square root", lambda x: np.float32(1) / np.sqrt(x), vector_math.reciprocal_root),
    _exact("relu", "ReLU", lambda x: np.where(x <= 0, 0, x), lambda x: (x <= 0).select(x.like(0), x)),
    _approximate("expf", "Exponential", np.exp, vector_math.exp, _two_ulp),
    _approximate("logf", "Logarithm", np.log, vector_math.log, _two_ulp),
    _approximate("sigmoid", "Sigmoid", _sigmoid, lambda x: 1 / (vector_math.exp(-x) + 1)),
    _approximate("tanh", "Hyperbolic tangent", np.tanh, _tanh),
    _approximate("silu", "SiLU", _gated(_sigmoid), vector_math.silu),
    _approximate("gelu", "GELU", _gated(_normal_share), vector_math.gelu),
    _approximate("gelu_tanh", "GELU, tanh form", _gated(_tanh_share), vector_math.gelu_tanh),
)

"""The steps that change a value's type."""

import functools
from typing import Any

import numpy as np

from gemm.ir import F32, I32, Value, vector_math
from gemm.spec import BadValueError

from .opdef import FLOAT, FLOATS, OpDef, Option

_BYTES = ("int8", "uint8")
_QUANTIZED = (*_BYTES, "int32")
_PARAMETERS = {"scale": FLOAT, "zero_point": ("int32", *_BYTES)}


def _limits(step: Any) -> tuple[int, int]:
    limits = np.iinfo(step.dtype or "int8")
    return step.clamp or (limits.min, limits.max)


def _quantized(step: Any, x: np.ndarray, scale: np.ndarray, zero_point: np.ndarray) -> np.ndarray:
    """x / scale in float32, to nearest with ties to even, plus the zero point, clamped. NaN counts as 0."""
    return np.clip(np.nan_to_num(np.rint(x / scale), nan=0.0) + zero_point.astype(np.float32), *_limits(step))


def _quantize(step: Any, x: Value, scale: Value, zero_point: Value) -> Value:
    steps, (low, high) = vector_math.to_whole(x / scale, "roundeven"), _limits(step)
    if x.f.target.has_qfloat:  # a sum of whole floats need not be whole
        return (steps.clamp(-256, 256).to(I32) + zero_point).clamp(low, high)
    return (steps.eq(steps).select(steps, 0.0) + zero_point.to(F32)).max(low).min(high).to(I32)


def _cast(step: Any, x: Value) -> Value:
    x = vector_math.as_float(x)
    return vector_math.to_half(x) if step.dtype == "float16" else x


def _read_dtype(op: str, types: tuple[str, ...], fields: dict[str, Any]) -> dict[str, Any]:
    given = fields.pop("dtype", types[0])
    for name in types:
        if given == name if isinstance(given, str | np.dtype) else given is np.dtype(name).type:
            return {"dtype": name}
    raise BadValueError("dtype", f"must be {' or '.join(types)} for {op}, not {given!r}")


def _to_one_of(op: str, types: tuple[str, ...]) -> dict[str, Any]:
    option = Option("dtype", "Type", "choice", types[0], types)
    return {"results": types, "options": (option,), "read_options": functools.partial(_read_dtype, op, types)}


CONVERSIONS = (
    OpDef(
        "quantize", "Quantize", {"lhs": FLOAT, **_PARAMETERS}, _quantized, _quantize, **_to_one_of("quantize", _BYTES)
    ),
    OpDef(
        "dequantize",
        "Dequantize",
        {"lhs": _QUANTIZED, **_PARAMETERS},
        lambda q, scale, zero_point: (q.astype(np.int64) - zero_point).astype(np.int32).astype(np.float32) * scale,
        lambda q, scale, zero_point: (q - zero_point).to(F32) * scale,
        results=FLOAT,
    ),
    OpDef(
        "cast",
        "Cast",
        {"lhs": (*FLOATS, *_QUANTIZED)},
        lambda step, x: x.astype(np.float32),
        _cast,
        **_to_one_of("cast", FLOATS),
    ),
)

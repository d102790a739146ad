"""Numbers from users, checked. Each error names its field."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .errors import BadTypeError, BadValueError

BYTE_TYPES = (np.dtype(np.int8), np.dtype(np.uint8))
BYTE_RANGES = {np.dtype(np.int8): (-128, 127), np.dtype(np.uint8): (0, 255)}
_FLOAT_TYPES = (float, np.float32)
INT32_RANGE = (-(2**31), 2**31 - 1)
_ROUNDS_TO_ZERO_AND_INFINITY: dict[type, tuple[float, float]] = {
    np.float32: (2.0**-150, 2.0**128 - 2.0**103),
    np.float64: (0, np.inf),
}


def integers(field: str, given: Any, low: int, high: int) -> np.ndarray:
    """As int32, and never the caller's own array. Nothing is rounded or clipped."""
    if type(given) is int and low <= given <= high:
        return _constant(given, np.int32)
    values = _numbers(field, given)
    if values.dtype.kind not in "iu" and not (values.dtype == object and all(type(v) is int for v in values.flat)):
        raise BadTypeError(field, f"must hold integers, not {values.dtype}")
    require_range(field, values, low, high)
    return values.astype(np.int32, order="C")


@functools.lru_cache(256)
def _constant(number: float, dtype: type[np.generic]) -> np.ndarray:
    """Shared, since a call that brings the same scale as the last should not pay for a new array."""
    array = np.array(number, dtype)
    array.flags.writeable = False
    return array


def require_range(field: str, values: np.ndarray, low: int, high: int) -> tuple[int, ...]:
    """Returns the extremes."""
    for extreme in (found := extremes(values)):
        if not low <= extreme <= high:
            raise BadValueError(field, f"must be from {low} to {high}, not {extreme}")
    return found


def integer(field: str, given: Any, low: int, high: int) -> int:
    if type(given) is int and low <= given <= high:
        return given
    return int(_single(field, integers(field, given, low, high)))


def reals(field: str, given: Any, dtype: type = np.float64, *, positive: bool = True) -> np.ndarray:
    """A copy in `dtype`, in which every value is finite."""
    values = _numbers(field, given)
    if values.dtype.kind not in "iuf":
        raise BadTypeError(field, f"must hold numbers, not {values.dtype}")
    zero, infinity = _ROUNDS_TO_ZERO_AND_INFINITY[dtype]
    for extreme in extremes(values):
        if not (zero if positive else -infinity) < extreme < infinity:
            raise BadValueError(
                field, f"must be {'positive and ' * positive}finite as a {dtype.__name__}, not {extreme}"
            )
    return values.astype(dtype, order="C")


def extremes(values: np.ndarray) -> tuple[Any, ...]:
    """The least and the greatest, if any; NaN if there is one. On a few values `min` takes five times as long."""
    if values.size <= 1:
        return (values.item(),) if values.size else ()
    return values.item(values.argmin()), values.item(values.argmax())


def scale(field: str, given: Any) -> float:
    return float(_single(field, scales(field, given)))


def real(field: str, given: Any, *, positive: bool = True) -> float:
    if type(given) is float and 0 < given < np.inf:
        return given
    return float(_single(field, reals(field, given, positive=positive)))


def scales(field: str, given: Any) -> np.ndarray:
    if type(given) in _FLOAT_TYPES and 1e-30 < given < 1e30:
        return _constant(given, np.float32)
    return reals(field, given, np.float32)


class Limit(NamedTuple):
    """Calling it refuses an array's values. Those whose bits, as signed integers, are within `safe` would pass."""

    check: Callable[[np.ndarray], object]
    safe: tuple[int, int] | None

    def __call__(self, values: np.ndarray) -> None:
        self.check(values)


def range_limit(field: str, low: int, high: int) -> Limit:
    return Limit(functools.partial(require_range, field, low=low, high=high), (low, high))


def scale_limit(field: str) -> Limit:
    return Limit(functools.partial(_require_scales, field), (1, 0x7F7FFFFF))


def _require_scales(field: str, values: np.ndarray) -> None:
    for extreme in extremes(values):
        if not 0 < extreme < math.inf:
            raise BadValueError(field, f"must be positive and finite as a float32, not {extreme}")


def weight_scales(field: str, given: Any) -> np.ndarray:
    """They are only ever multiplied by. A pruned column has 0, and some quantizers write signed ones."""
    return reals(field, given, np.float32, positive=False)


def holds_floats(field: str, given: Any) -> bool:
    return _numbers(field, given).dtype.kind == "f"


def require_in_type(field: str, low: int, high: int, dtype: np.dtype, owner: str) -> None:
    """For values from `low` to `high` that only make sense in the type of the array that they belong to."""
    least, most = BYTE_RANGES[dtype]
    if low < least or high > most:
        culprit = low if low < least else high
        raise BadValueError(field, f"must be from {least} to {most} for {dtype} {owner}, not {culprit}")


def _numbers(field: str, given: Any) -> np.ndarray:
    try:
        return np.asarray(given)
    except ValueError:
        raise BadValueError(field, "must be a number or a rectangular list of numbers") from None


def _single(field: str, values: np.ndarray) -> Any:
    if values.size != 1:
        raise BadValueError(field, f"must be one value, not {values.size}")
    return values.item()

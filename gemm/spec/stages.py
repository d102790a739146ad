"""Output stages: what becomes of the int32 sums, Σ(a − a_zero_point)(b − b_zero_point) + bias."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import checks
from .errors import BadTypeError, BadValueError
from .workload import ACCUMULATE, DEQUANTIZE, REQUANTIZE

FIXED_POINT_ROUNDINGS = ("gemmlowp", "kleidiai", "litert")
ROUNDINGS = (*FIXED_POINT_ROUNDINGS, "litert_reference", "onnx")
PER_COLUMN_FIELDS = ("b_zero_point", "b_scale", "multiplier", "shift")
_EITHER_BYTE = (-128, 255)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Stage:
    kind: ClassVar[str]

    a_zero_point: int = 0
    b_zero_point: ArrayLike = 0

    def __post_init__(self) -> None:
        self._check("a_zero_point", checks.integer, *_EITHER_BYTE)
        self._check("b_zero_point", checks.integers, *_EITHER_BYTE)

    def _check(self, field: str, check: Callable[..., Any], *limits: int, optional: bool = False) -> None:
        if (given := getattr(self, field)) is None:
            if optional:
                return
            raise BadTypeError(field, "is required")
        checked = check(field, given, *limits)
        if isinstance(checked, np.ndarray):
            checked.flags.writeable = False
        object.__setattr__(self, field, checked)

    def per_column(self, field: str, multi: int, n: int) -> np.ndarray:
        """One of PER_COLUMN_FIELDS, as [multi, n]."""
        return per_column(field, getattr(self, field), multi, n)


@dataclass(frozen=True, kw_only=True, eq=False)
class Accumulate(_Stage):
    """The sums themselves, as int32."""

    kind = ACCUMULATE

    def out_type(self, a_dtype: DTypeLike) -> np.dtype:
        return np.dtype(np.int32)

    def before_steps(self) -> "Dequantize":
        raise BadValueError.saying("a_scale", "an epilogue works on float32 values, so it needs a_scale and b_scale")


@dataclass(frozen=True, kw_only=True, eq=False)
class Dequantize(_Stage):
    """sum × a_scale × b_scale in float32. `a_scale` may instead come with each call, or from a float32 A."""

    kind = DEQUANTIZE

    a_scale: float | None = None
    b_scale: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("a_scale", checks.scale, optional=True)
        self._check("b_scale", checks.weight_scales)

    def out_type(self, a_dtype: DTypeLike) -> np.dtype:
        return np.dtype(np.float32)

    def before_steps(self) -> "Dequantize":
        """The stage that gives an epilogue its float32 values."""
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class Requantize(_Stage):
    """Scale, round, add `c_zero_point` and clamp, to `out_dtype` or else A's type.

    The scale is a_scale × b_scale / c_scale, or multiplier × 2^(shift − 31).
    """

    kind = REQUANTIZE

    c_zero_point: int = 0
    a_scale: float | None = None
    b_scale: ArrayLike | None = None
    c_scale: float | None = None
    multiplier: ArrayLike | None = None
    shift: ArrayLike | None = None
    rounding: str = "gemmlowp"
    out_min: int | None = None
    out_max: int | None = None
    out_dtype: DTypeLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.rounding, str) or self.rounding not in ROUNDINGS:
            raise BadValueError("rounding", f"must be one of {', '.join(ROUNDINGS)}, not {self.rounding!r}")
        self._check_scale()
        self._check("c_zero_point", checks.integer, *_EITHER_BYTE)
        self._check("out_min", checks.integer, *_EITHER_BYTE, optional=True)
        self._check("out_max", checks.integer, *_EITHER_BYTE, optional=True)
        if self.out_min is not None and self.out_max is not None and self.out_min > self.out_max:
            raise BadValueError("out_min", f"{self.out_min} is above out_max {self.out_max}")
        self._check("out_dtype", _byte_type, optional=True)
        if self.out_dtype is not None:
            self.clamp(self.out_dtype)

    def _check_scale(self) -> None:
        if self.multiplier is None and self.shift is None:
            self._check("a_scale", checks.scale)
            self._check("b_scale", checks.weight_scales)
            self._check("c_scale", checks.scale)
            if not (np.abs(self.real_scale()) < 2**30).all():
                raise BadValueError("a_scale", "× b_scale / c_scale must be below 2^30")
            return
        for field in ("a_scale", "b_scale", "c_scale"):
            if getattr(self, field) is not None:
                raise BadValueError(field, "cannot be given with multiplier and shift: give one form of the scale")
        self._check("multiplier", checks.integers, 0, 2**31 - 1)
        self._check("shift", checks.integers, -31, 31)
        widths = {values.shape[-1] for values in self.fixed_point() if values.size != 1}
        if len(widths) > 1:
            raise BadValueError("shift", "must have as many columns as multiplier, or be one value")

    def out_type(self, a_dtype: DTypeLike) -> np.dtype:
        return np.dtype(a_dtype if self.out_dtype is None else self.out_dtype)

    def before_steps(self) -> Dequantize:
        if self.multiplier is not None:
            raise BadValueError("multiplier", "cannot be used with an epilogue; give a_scale, b_scale and c_scale")
        return Dequantize(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Dequantize)})

    def clamp(self, a_dtype: DTypeLike) -> tuple[int, int]:
        """The least and the greatest output."""
        dtype = self.out_type(a_dtype)
        least, most = checks.BYTE_RANGES[dtype]
        low, high = least if self.out_min is None else self.out_min, most if self.out_max is None else self.out_max
        for field, value in (("c_zero_point", self.c_zero_point), ("out_min", low), ("out_max", high)):
            checks.require_in_type(field, value, value, dtype, "output")
        return low, high

    def real_scale(self) -> np.ndarray:
        """The scale in the precision that the rounding rule's own library forms it in."""
        precision: type[np.floating] = np.float64 if self.rounding.startswith("litert") else np.float32
        if self.multiplier is not None:
            return np.ldexp(np.asarray(self.multiplier, np.float64), np.asarray(self.shift) - 31).astype(precision)
        a, b, c = (np.asarray(scale, precision) for scale in (self.a_scale, self.b_scale, self.c_scale))
        with np.errstate(over="ignore"):
            return np.asarray(a * b / c)

    def fixed_point(self) -> tuple[np.ndarray, np.ndarray]:
        """The multiplier and the shift."""
        if self.multiplier is not None:
            return np.asarray(self.multiplier), np.asarray(self.shift)
        fraction, shift = np.frexp(np.abs(scale := self.real_scale().astype(np.float64)))
        multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
        carried = multiplier == 2**31
        multiplier, shift = (multiplier >> carried) * np.where(scale < 0, -1, 1), shift + carried
        # Past a right shift of 31 every sum rounds to zero.
        return np.where(shift < -31, 0, multiplier).astype(np.int32), np.maximum(shift, -31).astype(np.int32)


Stage = Accumulate | Dequantize | Requantize


def stage_from_keywords(**keywords: Any) -> Stage:
    """`c_scale` or `multiplier` requantizes, scales without them dequantize, and zero points alone accumulate."""
    given = {field: value for field, value in keywords.items() if value is not None}
    kind: type[Stage] = Accumulate
    if given.keys() & {"c_scale", "multiplier", "shift"}:
        kind = Requantize
    elif given.keys() & {"a_scale", "b_scale"}:
        kind = Dequantize
    for field in given.keys() - {field.name for field in dataclasses.fields(kind)}:
        known = field in {field.name for field in dataclasses.fields(Requantize)}
        raise BadValueError(field, "needs c_scale or multiplier" if known else "is not a field of a stage")
    return kind(**given)


def per_column(field: str, given: Any, multi: int, n: int) -> np.ndarray:
    """One value, [n] or [multi, n], as [multi, n]."""
    values = np.asarray(given)
    if values.size == 1:
        values = values.reshape(())
    elif values.shape not in ((n,), (1, n), (multi, n)):
        shapes = f"[{n}]" if multi == 1 else f"[{n}] or [{multi}, {n}]"
        raise BadValueError(field, f"must be one value or one per column, {shapes}, not {list(values.shape)}")
    return np.broadcast_to(values, (multi, n))


def _byte_type(field: str, given: Any) -> np.dtype:
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError, SyntaxError):
        raise BadTypeError(field, f"must be int8 or uint8, not {given!r}") from None
    if dtype not in checks.BYTE_TYPES:
        raise BadTypeError(field, f"must be int8 or uint8, not {dtype}")
    return dtype

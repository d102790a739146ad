"""What a product computes, apart from its sizes and its numbers, which the C caller gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gemm.spec import ROUNDINGS, checks
from gemm.spec.errors import BadValueError
from gemm.steps import Epilogue

ACCUMULATE, DEQUANTIZE, REQUANTIZE = "accumulate", "dequantize", "requantize"
_BYTES = ("int8", "uint8")
_NAME = re.compile(rf"(?:(.+)\+)?({ACCUMULATE}|{DEQUANTIZE}|{REQUANTIZE})(?:\((\w+)\))?( b_zero_point)?")


def middle(dtype: str) -> int:
    return 128 * (dtype == "uint8")


@dataclass(frozen=True)
class Workload:
    a_dtype: str
    b_dtype: str
    stage: str
    rounding: str | None  # of a REQUANTIZE with no epilogue
    out_dtype: str | None  # of a REQUANTIZE
    b_zero_point: str  # none (the middle of B's type), layer or column
    epilogue: Epilogue
    clamp: tuple[int | None, int | None] = (None, None)  # after an epilogue, where it is part of the code

    @classmethod
    def of(
        cls,
        quant: Mapping[str, Any] | None = None,
        epilogue: Epilogue | None = None,
        a_dtype: str | None = None,
        b_dtype: str | None = None,
    ) -> Self:
        """`quant` holds a stage's keywords. A word such as "per_column" serves as well as the numbers."""
        epilogue, given = epilogue or Epilogue(), {key: v for key, v in (quant or {}).items() if v is not None}
        a_dtype = _one_of("a_dtype", a_dtype or _type_for(given.get("a_zero_point")), (*_BYTES, "float32"))
        b_dtype = _one_of("b_dtype", b_dtype or _type_for(given.get("b_zero_point")), _BYTES)
        needs_floats = bool(epilogue) or a_dtype == "float32"
        if quant is None:
            given = {"b_zero_point": middle(b_dtype), "b_scale" if a_dtype == "float32" else "c_scale": 1}
        stage = DEQUANTIZE if given.keys() & {"a_scale", "b_scale"} else ACCUMULATE
        if given.keys() & {"c_scale", "multiplier"}:
            stage = REQUANTIZE
        if needs_floats and (stage == ACCUMULATE or "multiplier" in given):
            raise BadValueError("quant", "must have b_scale, and no multiplier, for an epilogue or a float32 A")
        if a_dtype == "float32" and stage == REQUANTIZE and not epilogue:
            raise BadValueError("a_dtype", "can be float32 with c_scale only if there is an epilogue")
        rounding = out_dtype = None
        if stage == REQUANTIZE:
            rounding = None if epilogue else _one_of("quant.rounding", given.get("rounding", "gemmlowp"), ROUNDINGS)
            out_dtype = _one_of("quant.out_dtype", given.get("out_dtype", a_dtype.replace("float32", "int8")), _BYTES)
        low, high = (
            checks.integer(f"quant.{key}", given[key], -128, 255) if epilogue and key in given else None
            for key in ("out_min", "out_max")
        )
        kind = _zero_point_kind(given.get("b_zero_point", 0), b_dtype)
        return cls(a_dtype, b_dtype, stage, rounding, out_dtype, kind, epilogue, (low, high))

    @property
    def folds_a(self) -> bool:
        """Whether A's scale and zero point are given with the weights, and not with each call."""
        return self.rounding is not None

    @property
    def name(self) -> str:
        """As a tuning record has it."""
        name = f"{self.epilogue}+" * bool(self.epilogue) + self.stage + f"({self.rounding})" * self.folds_a
        return name + " b_zero_point" * (self.b_zero_point != "none")

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for workloads that compute the same."""
        constants = tuple((name, v.dtype.name, v.shape, v.tobytes()) for name, v in self.epilogue.constants.items())
        return *(value for value in vars(self).values() if value is not self.epilogue), self.epilogue.steps, constants


def keywords_of_name(name: str, b_dtype: str | None = None) -> tuple[dict[str, Any], str]:
    """A `quant` for the workload of this name, and the names of its steps."""
    if not (match := _NAME.fullmatch(name)):
        raise BadValueError("workload", f"{name!r} is not one that this version knows")
    steps, stage, rounding, has_zero_point = match.groups()
    quant = {"rounding": rounding, "b_zero_point": "per_tensor" if has_zero_point else middle(b_dtype or "int8")}
    quant |= {ACCUMULATE: {}, DEQUANTIZE: {"b_scale": "per_column"}, REQUANTIZE: {"c_scale": "per_tensor"}}[stage]
    return quant, steps or ""


def _one_of(field: str, given: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(given, str) or given not in allowed:
        raise BadValueError(field, f"must be one of {', '.join(allowed)}, not {given!r}")
    return given


def _type_for(zero_point: Any) -> str:
    return "uint8" if not isinstance(zero_point, str | None) and np.max(zero_point) > 127 else "int8"


def _zero_point_kind(given: Any, b_dtype: str) -> str:
    if isinstance(given, str):
        return "column" if given == "per_column" else "layer"
    return "column" if np.size(given) > 1 else "none" if np.max(given) == middle(b_dtype) else "layer"

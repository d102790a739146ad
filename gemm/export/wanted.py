"""What a bundle is asked to hold."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from gemm.spec import ROUNDINGS, BadValueError, Encoding, Problem, Workload, checks
from gemm.spec.workload import A_TYPES, ACCUMULATE, DEQUANTIZE, FLOAT_A_TYPES, REQUANTIZE
from gemm.steps import Epilogue

_BYTES = ("int8", "uint8")


@dataclass(frozen=True)
class Measurement:
    """The timing of a plan for the product's workload, on the bundle's target."""

    median_s: float
    generator: str
    cpu: str  # its name, as that machine gave it


@dataclass(frozen=True)
class WantedProduct:
    """Products that differ only in M become one kernel, with a plan for each M and one copy of the weights.

    `stacked` products share this one's A, call and plan. They are named out1, out2 and so on, and this one out0. A
    step may take an earlier one's name as its operand, as the product `up` of a gated layer reads `gate`.
    """

    workload: Workload
    epilogue: Epilogue = field(default_factory=Epilogue)  # the workload's steps, with their operands
    clamp: tuple[int | None, int | None] = (None, None)  # after an epilogue, where it is part of the code
    stacked: tuple["WantedProduct", ...] = ()
    names: tuple[str, ...] = ()
    plan: Mapping[str, Any] | None = None  # any part of one; the cost model chooses the rest
    measurement: Measurement | None = None
    note: str = ""  # why there is no measurement
    alone: bool = False  # its plan serves the calls that set `alone`, beside the others' plans for a team of threads

    @classmethod
    def of(
        cls,
        problem: Problem,
        quant: Mapping[str, Any] | None = None,
        epilogue: Epilogue | None = None,
        a_dtype: str | None = None,
        b_dtype: str | None = None,
        *,
        threads: int | None = None,
        cold: bool = False,
        **fields: Any,
    ) -> Self:
        """`quant` holds a stage's keywords. The C caller gives the numbers, so a word such as "per_column" serves too.

        `b_dtype` is the name of any `Encoding`.
        """
        epilogue, given = epilogue or Epilogue(), {key: v for key, v in (quant or {}).items() if v is not None}
        encoding = Encoding.named(b_dtype or _type_for(given.get("b_zero_point")))
        if encoding.is_grouped:
            if given:
                raise BadValueError("quant", f"must be left out for {encoding.dtype} weights, which hold their scales")
            a_dtype, stage = _one_of("a_dtype", a_dtype or "float32", FLOAT_A_TYPES), DEQUANTIZE
        else:
            a_dtype = _one_of("a_dtype", a_dtype or _type_for(given.get("a_zero_point")), A_TYPES)
            if quant is None:
                given = {"b_zero_point": middle(encoding.dtype), "c_scale" if a_dtype in _BYTES else "b_scale": 1}
            encoding = Encoding(encoding.dtype, _zero_point_kind(given.get("b_zero_point", 0), encoding.dtype))
            stage = _stage_of(given, a_dtype, epilogue)
        rounding, c_dtype = None, "int32" if stage == ACCUMULATE else epilogue.types()[epilogue.result]
        if stage == REQUANTIZE:
            rounding = None if epilogue else _one_of("quant.rounding", given.get("rounding", "gemmlowp"), ROUNDINGS)
            usual = a_dtype if a_dtype in _BYTES else "int8"
            c_dtype = _one_of("quant.out_dtype", given.get("out_dtype", usual), _BYTES)
        low, high = (
            checks.integer(f"quant.{key}", given[key], -128, 255) if epilogue and key in given else None
            for key in ("out_min", "out_max")
        )
        steps = tuple(step.title for step in epilogue.steps)
        workload = Workload(
            problem, a_dtype, encoding, stage, rounding, c_dtype, steps, epilogue.n_multiple, threads, cold
        )
        return cls(workload, epilogue, (low, high), **fields)

    @property
    def folds_a(self) -> bool:
        """Whether A's scale and zero point are given with the weights, and not with each call."""
        return self.workload.rounding is not None

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for products that one kernel computes."""
        problem = dataclasses.replace(self.workload.problem, m=1, batch=1)
        workload = dataclasses.replace(self.workload, problem=problem, threads=None, cold=False)
        constants = tuple((name, v.dtype.name, v.shape, v.tobytes()) for name, v in self.epilogue.constants.items())
        return workload, self.epilogue.steps, constants, self.clamp, *(each.key for each in self.stacked)


@dataclass(frozen=True)
class WantedLoop:
    """Steps on their own. They read `x` where an epilogue reads the product."""

    steps: Epilogue
    dtype: str | None = None  # of x; the first step's usual one unless given
    name: str = ""


def middle(dtype: str) -> int:
    return 128 * (dtype == "uint8")


def _stage_of(given: Mapping[str, Any], a_dtype: str, epilogue: Epilogue) -> str:
    stage = DEQUANTIZE if given.keys() & {"a_scale", "b_scale"} else ACCUMULATE
    if given.keys() & {"c_scale", "multiplier"}:
        stage = REQUANTIZE
    if (epilogue or a_dtype in FLOAT_A_TYPES) and (stage == ACCUMULATE or "multiplier" in given):
        raise BadValueError("quant", "must have b_scale, and no multiplier, for an epilogue or a float32 A")
    if a_dtype in FLOAT_A_TYPES and stage == REQUANTIZE and not epilogue:
        raise BadValueError("a_dtype", f"can be {a_dtype} with c_scale only if there is an epilogue")
    return stage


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

"""The op and the operands that a request describes. What it leaves out is seeded random data."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm import MatMul, PackedWeights, Requantize
from gemm.pack import pack
from gemm.plan import Plan
from gemm.spec import Problem

from ..errors import blaming_named
from ..schemas.quant import Quant
from ..schemas.run import Workload, WorkloadRequest

# Where the arguments that the library's errors name are in a request.
FIELDS = {name: name for name in ("a", "b", "bias", "threads", "plan", "epilogue", "space", "budget_s")}
FIELDS |= {name: f"quant.{name}" for name in Quant.model_fields} | {"kernel": "plan.kernel", "inputs": "epilogue"}

BYTE_DEVIATION = 74  # of values that are uniform over a byte's range
OUTPUT_DEVIATION = 32  # so that few outputs are clamped, and a wrong sum shows


@dataclass(frozen=True)
class Operands:
    a: np.ndarray
    b: np.ndarray | PackedWeights
    bias: np.ndarray | None
    quant: Quant


def operands_for(
    request: WorkloadRequest,
    problem: Problem,
    a: np.ndarray | None = None,
    b: np.ndarray | PackedWeights | None = None,
    bias: np.ndarray | None = None,
) -> Operands:
    random, quant = np.random.default_rng(0), request.quant
    if b is None:
        if quant is None:
            quant = _usual_quant(problem, random, request)
            bias = random.integers(-4096, 4096, (problem.multi, problem.n), np.int32) if bias is None else bias
        b = _random_bytes(random, (problem.multi, problem.k, problem.n), request.b_dtype, quant.b_zero_point)
    quant = quant or Quant()
    if a is None:
        shape = (problem.multi, problem.batch, problem.m, problem.k)
        a = _random_bytes(random, shape, request.a_dtype, quant.a_zero_point)
    return Operands(a, b, bias, quant)


def _usual_quant(problem: Problem, random: np.random.Generator, request: WorkloadRequest) -> Quant:
    a_scale, b_scale = 2**-6, 2**-8
    sum_deviation = BYTE_DEVIATION**2 * math.sqrt(problem.k)
    return Quant(
        a_zero_point=128 if request.a_dtype == "uint8" else None,
        b_zero_point=128 if request.b_dtype == "uint8" else None,
        c_zero_point=128 if request.a_dtype == "uint8" else None,
        a_scale=a_scale,
        b_scale=(b_scale * random.uniform(0.5, 1.5, problem.n)).tolist(),
        c_scale=a_scale * b_scale * sum_deviation / OUTPUT_DEVIATION,
    )


def _random_bytes(
    random: np.random.Generator, shape: tuple[int, ...], dtype: str | None, zero_point: Any
) -> np.ndarray:
    dtype = dtype or ("uint8" if np.max(zero_point or 0) > 127 else "int8")
    return random.integers(0, 256, shape, np.uint8).view(dtype)


def build_op(
    request: WorkloadRequest, problem: Problem, operands: Operands, plan: Plan | dict[str, Any] | None = None
) -> MatMul:
    stage = operands.quant.stage_for(problem)
    with blaming_named(FIELDS):
        return MatMul(operands.b, stage, operands.bias, request.threads, plan=plan, epilogue=request.epilogue)


def describe_workload(request: WorkloadRequest, operands: Operands, op: MatMul) -> Workload:
    used = operands.quant.keywords() | ({"rounding": op.stage.rounding} if isinstance(op.stage, Requantize) else {})
    if request.epilogue:
        used.pop("rounding", None)  # an epilogue's result is always rounded to nearest, ties to even
    return Workload.model_validate(
        {
            "a_dtype": operands.a.dtype.name,
            "b_dtype": operands.b.dtype.name,
            "c_dtype": op._output.out_type(operands.a.dtype).name,
            "stage": type(op.stage).__name__.lower(),
            "quant": {name: "per_column" if isinstance(value, list) else value for name, value in used.items()},
            "bias": operands.bias is not None,
            "epilogue": str(op._epilogue),
        }
    )


def timed_pack(b: np.ndarray, threads: int | None = None) -> tuple[PackedWeights, float]:
    pack(b[..., :2, :2], threads=1)  # compiles the packer, which is no part of the packing's time
    start = time.perf_counter()
    return pack(b, threads=threads), time.perf_counter() - start

"""The product that a request describes. What it leaves out is seeded random data."""

import dataclasses
import math
import time
from typing import Any

import numpy as np

from gemm import PackedWeights
from gemm.lower import Log
from gemm.ops import Product, checked_a_type
from gemm.pack import pack
from gemm.spec import Problem, Workload

from ..schemas.quant import Quant
from ..schemas.run import Computed, WorkloadRequest

# Where the arguments that the engine's errors name are in a request.
FIELDS = {name: name for name in ("a", "b", "bias", "threads", "plan", "epilogue", "space", "budget_s")}
FIELDS |= {name: f"quant.{name}" for name in Quant.model_fields} | {"kernel": "plan.kernel", "inputs": "epilogue"}

BYTE_DEVIATION = 74  # of values that are uniform over a byte's range
OUTPUT_DEVIATION = 32  # so that few outputs are clamped, and a wrong sum shows


class Requested:
    """`b`, `bias` and the type of A are those of the request's tensors, if it has any."""

    def __init__(
        self,
        request: WorkloadRequest,
        problem: Problem,
        a_dtype: np.dtype | None = None,
        b: np.ndarray | PackedWeights | None = None,
        bias: np.ndarray | None = None,
    ) -> None:
        random, quant = np.random.default_rng(0), request.quant
        if b is None:
            if quant is None:
                quant = _usual_quant(problem, random, request)
                if bias is None and quant.c_scale:
                    bias = random.integers(-4096, 4096, (problem.multi, problem.n), np.int32)
            dtype = request.b_dtype or ("uint8" if np.max(quant.b_zero_point or 0) > 127 else "int8")
            b = random.integers(0, 256, (problem.multi, problem.k, problem.n), np.uint8).view(dtype)
        self.b, self.quant, self.pack_s = b, quant or Quant(), 0.0
        if isinstance(b, np.ndarray):
            b, self.pack_s = timed_pack(b, request.threads)
        self.product = Product(b, self.quant.stage_for(problem), bias, request.threads, epilogue=request.epilogue)
        a_dtype = a_dtype or checked_a_type(self.product, request.a_dtype)
        self.workload: Workload = self.product.workload(problem.m, problem.batch, a_dtype, request.cold)

    def computed(self) -> dict[str, Any]:
        workload = self.workload
        used = self.quant.model_copy(update={"rounding": workload.rounding}).keywords()
        return Computed(
            a_dtype=workload.a_dtype,
            b_dtype=workload.encoding.name,
            c_dtype=workload.c_dtype,
            stage=workload.stage,  # type: ignore[arg-type]
            quant={name: "per_column" if isinstance(value, list) else value for name, value in used.items()},
            bias=self.product.bias is not None,
            epilogue=str(self.product.epilogue),
        ).model_dump()


def _usual_quant(problem: Problem, random: np.random.Generator, request: WorkloadRequest) -> Quant:
    """A float A gives a float C, and any other is requantized."""
    a_scale, b_scale = 2**-6, 2**-8
    quant = Quant(
        b_zero_point=128 if request.b_dtype == "uint8" else None,
        b_scale=(b_scale * random.uniform(0.5, 1.5, problem.n)).tolist(),
    )
    if request.a_dtype in ("float32", "float16"):
        return quant
    middle = 128 if request.a_dtype == "uint8" else None
    c_scale = a_scale * b_scale * BYTE_DEVIATION**2 * math.sqrt(problem.k) / OUTPUT_DEVIATION
    return quant.model_copy(
        update={"a_zero_point": middle, "c_zero_point": middle, "a_scale": a_scale, "c_scale": c_scale}
    )


def timed_pack(b: np.ndarray, threads: int | None = None) -> tuple[PackedWeights, float]:
    pack(b[..., :2, :2], threads=1)  # compiles the packer, which is no part of the packing's time
    start = time.perf_counter()
    return pack(b, threads=threads), time.perf_counter() - start


def log_lines(log: Log) -> list[dict[str, Any]]:
    return [dataclasses.asdict(line) | {"text": str(line)} for line in log.lines]

"""The product that a request describes. What it leaves out is seeded random data."""

import dataclasses
import math
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemm import GroupedWeights, PackedWeights
from gemm.lower import Log
from gemm.ops import Product, checked_a_type
from gemm.pack import pack
from gemm.spec import GGUF_ENCODINGS, Encoding, Problem, Workload

from ..errors import refusal
from ..schemas.quant import Quant
from ..schemas.run import Computed, WorkloadRequest

# Where the arguments that the engine's errors name are in a request.
FIELDS = {name: name for name in ("a", "b", "bias", "threads", "plan", "epilogue", "space", "budget_s")}
FIELDS |= {name: f"quant.{name}" for name in Quant.model_fields} | {"kernel": "plan.kernel", "inputs": "epilogue"}

BYTE_DEVIATION = 74  # of values that are uniform over a byte's range
LARGEST_BIAS = 4096
ALWAYS_SAFE_K = 1 << 15  # no sum of so many products of bytes leaves int32
OUTPUT_DEVIATION = 32  # so that few outputs are clamped, and a wrong sum shows


class Requested:
    """`b`, `bias` and the type of A are those of the request's tensors, if it has any."""

    def __init__(
        self,
        request: WorkloadRequest,
        problem: Problem,
        a_dtype: np.dtype | None = None,
        b: np.ndarray | PackedWeights | GroupedWeights | None = None,
        bias: np.ndarray | None = None,
    ) -> None:
        random, quant = np.random.default_rng(0), request.quant
        self.b: np.ndarray | PackedWeights | GroupedWeights
        if b is not None:
            self.b = b
            if isinstance(b, GroupedWeights):
                _refuse_what_only_bytes_have(request, b.encoding)
        elif encoding := grouped_encoding(request, problem):
            self.b = GroupedWeights.random(encoding, problem.k, problem.n, random)
        else:
            if quant is None:
                quant = usual_quant(request, problem.k, random.uniform(0.5, 1.5, problem.n))
                if bias is None and quant.c_scale:
                    bias = random.integers(-LARGEST_BIAS, LARGEST_BIAS, (problem.multi, problem.n), np.int32)
            self.b = _random_bytes(problem, random).view(b_type(request, quant))
        self.quant = quant or Quant()
        weights, self.pack_s = timed_pack(self.b, request.threads) if isinstance(self.b, np.ndarray) else (self.b, 0.0)
        stage = None if isinstance(weights, GroupedWeights) else self.quant.stage_for(problem)
        self.product = Product(weights, stage, bias, request.threads, epilogue=request.epilogue)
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


def grouped_encoding(request: WorkloadRequest, problem: Problem) -> Encoding | None:
    """None for weights that are bytes."""
    if request.encoding is None or not (encoding := Encoding.named(request.encoding)).is_grouped:
        return None
    _refuse_what_only_bytes_have(request, encoding)
    if problem.multi > 1:
        raise refusal("multi", f"must be 1 for {encoding.name} weights")
    if encoding.dtype in GGUF_ENCODINGS and problem.k % encoding.group:
        raise refusal("k", f"must be a multiple of {encoding.group} for {encoding.name} weights")
    return encoding


def _refuse_what_only_bytes_have(request: WorkloadRequest, encoding: Encoding) -> None:
    for field in ("quant", "b_dtype"):
        if getattr(request, field) is not None:
            raise refusal(field, f"cannot be used with {encoding.name} weights, which hold their own scales")


def b_type(request: WorkloadRequest, quant: Quant) -> str:
    return request.byte_type or ("uint8" if np.max(quant.b_zero_point or 0) > 127 else "int8")


def _random_bytes(problem: Problem, random: np.random.Generator) -> np.ndarray:
    if problem.k <= ALWAYS_SAFE_K:
        return random.integers(0, 256, (problem.multi, problem.k, problem.n), np.uint8)
    # Each column has each byte equally often, so that whether its sum can overflow does not depend on luck.
    column = random.permutation(np.arange(problem.k).astype(np.uint8))
    return column[:, None] + random.integers(0, 256, (problem.multi, 1, problem.n), np.uint8)


def usual_quant(request: WorkloadRequest, k: int, b_scales: ArrayLike) -> Quant:
    """A float A gives a float C, and any other is requantized. `b_scales` are near 1."""
    a_scale, b_scale = 2**-6, 2**-8
    quant = Quant(
        b_zero_point=128 if request.byte_type == "uint8" else None, b_scale=(b_scale * np.asarray(b_scales)).tolist()
    )
    if request.a_dtype in ("float32", "float16"):
        return quant
    middle = 128 if request.a_dtype == "uint8" else None
    c_scale = a_scale * b_scale * BYTE_DEVIATION**2 * math.sqrt(k) / OUTPUT_DEVIATION
    return quant.model_copy(
        update={"a_zero_point": middle, "c_zero_point": middle, "a_scale": a_scale, "c_scale": c_scale}
    )


def timed_pack(b: np.ndarray, threads: int | None = None) -> tuple[PackedWeights, float]:
    pack(b[..., :2, :2], threads=1)  # compiles the packer, which is no part of the packing's time
    start = time.perf_counter()
    return pack(b, threads=threads), time.perf_counter() - start


def log_lines(log: Log) -> list[dict[str, Any]]:
    return [dataclasses.asdict(line) | {"text": str(line)} for line in log.lines]

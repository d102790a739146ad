"""A shape as something to run: an op on random data."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from gemm.lower import Binding
from gemm.ops import Product, random_a
from gemm.plan import Plan
from gemm.spec import InputError

from ...errors import ServiceError
from ...importers.shapes import Shape
from ...schemas.run import WorkloadRequest
from ...schemas.shape_workload import ShapeWorkload
from ..workload import BYTE_DEVIATION, OUTPUT_DEVIATION, Requested

REFUSALS = (ServiceError, ValidationError, InputError, MemoryError)  # of one shape; the job goes on with the others
MODEL_PLAN = {"rule": "model"}
_WORDS = ("per_tensor", "per_column", "per_call", "per_row")
_A_SCALE = 2**-6


class Layer:
    def __init__(self, shape: Shape, workload: ShapeWorkload, threads: int) -> None:
        self.shape, self.workload, self.problem = shape, workload, shape.problem
        random = np.random.default_rng(0)
        quant = {key: self._stand_in(key, value, random) for key, value in workload.quant.items()}
        fields = {"a_dtype": workload.a_dtype, "encoding": workload.b_dtype, "epilogue": workload.epilogue}
        request = WorkloadRequest.model_validate(
            fields | {"quant": None if workload.encoding.is_grouped else quant, "threads": threads}
        )
        bias = random.integers(-4096, 4096, (self.problem.multi, shape.n), np.int32) if workload.bias else None
        asked = Requested(request, self.problem, bias=bias)
        shape_of_a = (self.problem.multi, self.problem.batch, shape.m, shape.k)
        self.a, self.op = random_a(asked.workload.a_dtype, shape_of_a, random), asked.product

    def _stand_in(self, key: str, value: Any, random: np.random.Generator) -> Any:
        """Made-up scales keep the results near 1, where a real model's are: exponentials are slow on extremes."""
        if value not in _WORDS or key == "rounding":
            return value
        columns = self.shape.n if value == "per_column" and key[0] == "b" else None
        if key == "b_scale":
            usual = 1 / (_A_SCALE * BYTE_DEVIATION**2 * math.sqrt(self.shape.k))
            return np.asarray(usual * random.uniform(0.5, 1.5, columns)).tolist()
        if key.endswith("scale"):
            return _A_SCALE if key == "a_scale" else 1 / OUTPUT_DEVIATION
        dtype = self.workload.b_dtype if key[0] == "b" else self.workload.a_dtype
        dtype = self.workload.quant.get("out_dtype", dtype) if key[0] == "c" else dtype
        return np.asarray(128 * (dtype == "uint8") + random.integers(1, 8, columns)).tolist()

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """Of a call, with C."""
        op, per_row = self.op, {}
        for key in ("a_scale", "a_zero_point") if op.layer.per_row else ():
            if self.workload.quant.get(key) == "per_row":
                per_row[key] = np.full(self.a.shape[:-1], getattr(op.stage, key))
        c = np.zeros((*self.a.shape[:-1], self.shape.n), op.c_dtype(self.a.dtype))
        return op.arrays(self.a, inputs=op.example_inputs(self.a), **per_row) | {op.result: c}

    def bind_copy(self, *plans: Plan | dict[str, Any]) -> list[Binding]:
        """One more layer of this shape, with its own weights in memory, bound under each plan."""
        op = self.op
        copy = Product(op.layer.weights.copy(), op.stage, op.bias, op.threads, epilogue=op.epilogue)
        return [copy.bind(self.arrays, plan) for plan in plans]

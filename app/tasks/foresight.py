"""What a request for random data will come to, found with no weights and no code, so that the API's process can ask.

So a tuning is refused before it is queued, and a page can show the winner that a run would use.
"""

import numpy as np

from gemm.cpu import host
from gemm.lower import GROUPED_STAGE, Layer, byte_encoding
from gemm.ops import Product, checked_a_type
from gemm.plan import Plan, choose
from gemm.spec import BadValueError, Problem, Workload

from ..errors import blaming_named
from ..schemas.run import WorkloadRequest
from .workload import FIELDS, LARGEST_BIAS, b_type, grouped_encoding, usual_quant

BYTE_VALUES = 256


class _RandomBytes(Layer):
    """A long column of random weights holds each byte equally often, so how far its sum can reach is known."""

    def require_fit(self, a_dtype: np.dtype, least_zero_point: int, greatest_zero_point: int) -> None:
        a, b = np.iinfo(a_dtype), np.iinfo(self.encoding.dtype)
        b_zero_points = np.unique(self.stage.b_zero_point).astype(np.int64)
        weights = np.arange(b.min, b.max + 1) - b_zero_points[:, None]
        reach = 0
        for zero_point in (least_zero_point, greatest_zero_point):
            ends = np.array([weights * (end - zero_point) for end in (a.min, a.max)])
            reach = max(reach, ends.max(axis=0).sum(axis=1).max(), -ends.min(axis=0).sum(axis=1).min())
        most = (2**31 - 1 - LARGEST_BIAS) // reach * BYTE_VALUES
        if self.k > most:
            raise BadValueError("k", f"must be at most {most:,} here, or a sum of random values could overflow int32")


class Foreseen:
    def __init__(self, request: WorkloadRequest, problem: Problem) -> None:
        with blaming_named(FIELDS):
            self._product = _product_of(request, problem)
            a_dtype = checked_a_type(self._product, request.a_dtype)
            self.workload: Workload = self._product.workload(problem.m, problem.batch, a_dtype, request.cold)

    def check(self) -> None:
        """Refuses what lowering would. It makes the steps' inputs, so the limits must have been checked."""
        with blaming_named(FIELDS):
            self._product.example_program(self.workload, choose(self.workload, host()))

    def winner(self) -> Plan | None:
        stored = self._product.winners.plan_for(self.workload)
        return stored and choose(self.workload, host(), base=stored)


def _product_of(request: WorkloadRequest, problem: Problem) -> Product:
    if encoding := grouped_encoding(request, problem):
        layer = Layer((problem.k, problem.n), encoding, GROUPED_STAGE)
        return Product(layer, GROUPED_STAGE, None, request.threads, epilogue=request.epilogue)
    quant = request.quant or usual_quant(request, problem.k, b_scales=1.0)
    stage = quant.stage_for(problem)
    bytes_of_b = byte_encoding(np.dtype(b_type(request, quant)), stage, problem.multi, problem.n)
    own_stage = stage.before_steps() if request.epilogue else stage
    layer = _RandomBytes((problem.multi, problem.k, problem.n), bytes_of_b, own_stage)
    return Product(layer, stage, None, request.threads, epilogue=request.epilogue)

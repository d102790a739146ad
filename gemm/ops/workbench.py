"""The data that an op's candidates run on, and the answer that they must give."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from gemm.plan import Plan
from gemm.reference.steps import same_values
from gemm.spec import Dequantize, Problem, checks
from gemm.spec.errors import BadValueError
from gemm.tune.arena import Runner

from .cold import ColdWeights

if TYPE_CHECKING:
    from .matmul import MatMul

DISTINCT_ROWS = 16
MOST_BYTES = 2 << 30
MOST_MACS = 1 << 40
_A_TYPES = ("int8", "uint8", "float32")


def checked_a_type(op: MatMul, a_dtype: DTypeLike | None) -> np.dtype:
    """int8 unless given, or unless the stage's zero point fits only uint8."""
    if a_dtype is None:
        return np.dtype(np.uint8 if op.stage.a_zero_point > 127 else np.int8)
    try:
        if np.dtype(a_dtype).name in _A_TYPES:
            return np.dtype(np.dtype(a_dtype).name)
    except (TypeError, ValueError):
        pass
    raise BadValueError("a_dtype", f"must be one of {', '.join(_A_TYPES)}, not {a_dtype!r}")


def require_tunable(op: MatMul, problem: Problem, a_type: np.dtype) -> None:
    row_bytes = problem.k * a_type.itemsize + 2 * problem.n * op._output.out_type(a_type).itemsize
    if problem.multi * problem.batch * problem.m * row_bytes > MOST_BYTES or problem.macs > MOST_MACS:
        raise ValueError(
            f"m={problem.m} with batch={problem.batch} is too large to tune: A and two copies of C may take "
            f"{MOST_BYTES >> 30} GiB, and the product 2^40 multiplications"
        )


class Workbench:
    """A's rows are drawn from a few random ones, so all of C is checked for the price of a small reference."""

    def __init__(self, op: MatMul, problem: Problem, a_type: np.dtype, *, cold: bool = False) -> None:
        rng = np.random.default_rng(0)
        shape = (problem.multi, 1, min(DISTINCT_ROWS, problem.batch * problem.m), problem.k)
        self._keywords: dict[str, Any] = {}
        if a_type.kind == "f":
            rows = rng.standard_normal(shape, np.float32)
        else:
            rows = rng.integers(*checks.BYTE_RANGES[a_type], shape, a_type, endpoint=True)
            if isinstance(op.stage, Dequantize) and op.stage.a_scale is None:
                self._keywords["a_scale"] = 1 / 128
        drawn = rng.integers(0, shape[2], (problem.batch, problem.m))
        self.a = np.take(rows[:, 0], drawn, axis=1)
        if op.epilogue:  # positions and operands differ from row to row
            self._keywords["inputs"] = op._example_inputs(self.a)
            self._expected = np.ascontiguousarray(op._reference(self.a, **self._keywords))
        else:
            self._expected = np.take(op._reference(rows, **self._keywords)[:, 0], drawn, axis=1)
        self.c = np.empty_like(self._expected)
        self._op = op
        self._cold = ColdWeights(op) if cold else None

    def prepare(self, plan: Plan) -> Runner:
        bound = self._op.bind(self.a, self.c, plan=plan, **self._keywords)
        # Every byte starts wrong, so a plan cannot pass on what an earlier one wrote.
        np.invert(self._expected.view(np.uint8), out=self.c.view(np.uint8))
        return Runner(self._cold.rotate(bound) if self._cold else bound, self._is_exact)

    def _is_exact(self) -> bool:
        return np.array_equal(self.c, self._expected) or bool(same_values(self.c, self._expected).all())

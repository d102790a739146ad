"""The data that a product's plans run on, and the answer that they must give."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gemm.lower import Binding
from gemm.plan import Plan
from gemm.reference import same_values
from gemm.spec import BadValueError, Workload, checks
from gemm.tune.arena import Runner
from gemm.tune.cold import ColdWeights

from .product import A_SCALE, Product

DISTINCT_ROWS = 16
MOST_BYTES = 2 << 30
MOST_MACS = 1 << 40


def require_tunable(workload: Workload) -> None:
    problem = workload.problem
    row_bytes = problem.k * workload.a_itemsize + 2 * problem.n * workload.c_itemsize
    if problem.multi * problem.rows * row_bytes > MOST_BYTES or problem.macs > MOST_MACS:
        raise BadValueError.saying(
            "m",
            f"m={problem.m} with batch={problem.batch} is too large to tune: A and two copies of C may take "
            f"{MOST_BYTES >> 30} GiB, and the product 2^40 multiplications",
        )


def random_a(dtype: np.dtype | str, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    if np.dtype(dtype).kind == "f":
        return random.standard_normal(shape, np.float32).astype(dtype, copy=False)
    return random.integers(*checks.BYTE_RANGES[np.dtype(dtype)], shape, dtype, endpoint=True)


class Workbench:
    """Unless `a` is given, its rows are drawn from a few, so all of C is checked for the price of a small reference."""

    binding: Binding  # of the latest plan

    def __init__(self, product: Product, workload: Workload, a: np.ndarray | None = None) -> None:
        problem, random, rows = workload.problem, np.random.default_rng(0), None
        a_scale, inputs = None, {}
        if a is None:
            rows = random_a(workload.a_dtype, (problem.multi, 1, min(DISTINCT_ROWS, problem.rows), problem.k), random)
            drawn = random.integers(0, rows.shape[2], (problem.batch, problem.m))
            a = np.take(rows[:, 0], drawn, axis=1)
            a_scale, inputs = product.example_scale(a.dtype), product.example_inputs(a)
        self._product, self._inputs = product, product.arrays(a, a_scale, inputs=inputs)
        products = None
        if rows is not None:
            products = np.take(product.layer.reference(rows, self._inputs.get(A_SCALE), None)[:, 0], drawn, axis=1)
        self._expected = np.ascontiguousarray(product.reference(self._inputs, products))
        self.c = np.empty_like(self._expected)
        self._cold = ColdWeights() if workload.cold else None

    def prepare(self, plan: Plan | Mapping[str, Any]) -> Runner:
        self.binding = self._product.bind(self._inputs | {self._product.result: self.c}, plan)
        # Every byte starts wrong, so a plan cannot pass on what an earlier one wrote.
        np.invert(self._expected.view(np.uint8), out=self.c.view(np.uint8))
        return Runner(self._cold.rotate(self.binding) if self._cold else self.binding.runs[0], self._is_exact)

    def _is_exact(self) -> bool:
        return np.array_equal(self.c, self._expected) or bool(same_values(self.c, self._expected).all())

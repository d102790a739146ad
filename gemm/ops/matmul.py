"""The quantized matrix product that users call."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from gemm.cpu import host
from gemm.lower import Arrays, Bound, Executable, ProductNode, plan_for
from gemm.pack import GroupedWeights, PackedWeights
from gemm.plan import Plan, checked_overrides
from gemm.spec import Stage
from gemm.steps import Epilogue
from gemm.tune.result import Result

from . import tuning
from .product import A_SCALE, A_ZERO_POINT, Product

_DEFAULT_M = 128


class BoundMatMul(Bound):
    plan: Plan


class MatMul:
    """C = stage(A × b + bias).

    `b` is int8 or uint8, [K, N] or [multi, K, N], and a copy of it is packed; or it is `PackedWeights`. An integer
    `bias` is added to the sums, and a float one to their float32 values. `threads` is the most to use. `plan` is a
    `Plan`, or a dict of some of its fields, or `{"rule": "arm_gemm"}`. `epilogue` is a list of steps, such as
    `{"op": "addf", "rhs": "residual"}`, for the float32 values on their way to C.

    With `GroupedWeights` there is no stage: A is float32 or float16, and C and the bias are float32.
    """

    def __init__(
        self,
        b: np.ndarray | PackedWeights | GroupedWeights,
        stage: Stage | None = None,
        bias: ArrayLike | None = None,
        threads: int | None = None,
        *,
        plan: Plan | Mapping[str, Any] | None = None,
        epilogue: Sequence[Mapping[str, Any]] | Epilogue | None = None,
    ) -> None:
        self._product = Product(b, stage, bias, threads, plan, epilogue)
        self._latest: Executable | None = None  # of the latest call

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    @property
    def weights(self) -> PackedWeights | GroupedWeights:
        return self._product.layer.weights

    @property
    def stage(self) -> Stage:
        return self._product.stage

    @property
    def epilogue(self) -> Epilogue:
        return self._product.epilogue

    @property
    def threads(self) -> int:
        return self._product.threads

    @threads.setter
    def threads(self, threads: int) -> None:
        self._product.set_threads(threads)

    @property
    def bias(self) -> np.ndarray | None:
        return None if self._product.bias is None else self._product.bias.copy()

    @property
    def plan(self) -> Plan:
        """The plan of the latest call or tuning; before any, the plan for 128 rows."""
        return (self._latest and self._latest.plan) or self._product.winners.latest or self.plan_for(_DEFAULT_M)

    def plan_for(self, m: int, batch: int = 1) -> Plan:
        """For the type of A of the latest call or tuning."""
        product, latest = self._product, self._latest and self._latest.program.launches[0].workload
        a_dtype = tuning.checked_a_type(product, latest.a_dtype if latest else product.winners.a_dtype)
        nodes = [node for node in product.nodes(a_dtype) if isinstance(node, ProductNode)]
        return plan_for(product.workload(m, batch, a_dtype), nodes, host())

    def with_bias(self, bias: ArrayLike | None) -> "MatMul":
        """An op that shares these packed weights."""
        own = self._product
        op = MatMul(self.weights, own.stage, bias, own.threads, plan=own.overrides, epilogue=own.epilogue)
        product_of(op).winners.adopt_from(own.winners)
        return op

    @overload
    def tune(self, m: int = ..., budget_s: float = ..., **options: Any) -> Result: ...
    @overload
    def tune(self, m: Sequence[int], budget_s: float = ..., **options: Any) -> list[Result]: ...
    def tune(self, m: int | Sequence[int] = _DEFAULT_M, budget_s: float = 5.0, **options: Any) -> Result | list[Result]:
        """Search for the fastest plan for M rows, or for each of several M, and use it from then on.

        The options are `batch`, `a_dtype`, `space`, `sweep`, `cold`, `store` and `progress`.
        """
        self._latest = None
        return tuning.tune(self._product, m, budget_s, **options)

    def __call__(
        self,
        a: np.ndarray,
        out: np.ndarray | None = None,
        *,
        a_scale: ArrayLike | None = None,
        a_zero_point: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        inputs: Arrays | None = None,
        outputs: Arrays | None = None,
    ) -> np.ndarray:
        """`a` is [M, K], [batch, M, K] or [multi, batch, M, K]. Its scale and zero point: one value, or one per row.

        The epilogue reads `positions` and `inputs`, and also stores the results of the steps that `outputs` names.
        """
        product = self._product
        arrays = product.arrays(a, a_scale, a_zero_point, positions, inputs)
        if outputs:
            product.add_outputs(arrays, outputs)
        place = len(arrays)
        if out is not None:
            arrays[product.result] = out
        executable = product.calls.find(arrays)
        if executable.plan:
            self._latest = executable
        return executable.run((*arrays.values(),))[place]

    def bind(
        self,
        a: np.ndarray,
        c: np.ndarray,
        *,
        a_scale: ArrayLike | None = None,
        a_zero_point: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        inputs: Arrays | None = None,
        outputs: Arrays | None = None,
        plan: Plan | Mapping[str, Any] | None = None,
    ) -> BoundMatMul:
        """Check once, for many runs. The scale and the zero point are copied now; the epilogue's arrays are not."""
        product = self._product
        arrays = product.arrays(a, a_scale, a_zero_point, positions, inputs)
        arrays |= {name: arrays[name].copy() for name in (A_SCALE, A_ZERO_POINT) if name in arrays}
        product.add_outputs(arrays, outputs or {})
        arrays[product.result] = c
        executable = product.calls.compile(arrays, checked_overrides(plan))
        bound = BoundMatMul(executable.bind((*arrays.values(),)))
        if executable.plan:
            self._latest = executable
        bound.plan = self.plan
        return bound


def product_of(op: MatMul) -> Product:
    """For graphs and adapters. It is no member, since every member of `MatMul` is a promise to users."""
    return op._product  # noqa: SLF001

"""The quantized matrix product that users call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from gemm.codegen.matmul import output_prefix
from gemm.cpu import host
from gemm.isa import best, find_kernel
from gemm.pack import PackedWeights, pack
from gemm.plan import Plan, checked_overrides, choose
from gemm.plan.values import MOST_THREADS
from gemm.runtime import Argument, Job
from gemm.spec import Problem, Stage, Workload, checks
from gemm.spec.epilogue import Epilogue, parse_epilogue
from gemm.tune.result import Result

from . import tuning
from .activations import Activations, for_call, require_a
from .destination import require_apart, require_destination
from .fused import FusedOutput, make_output
from .layout import Arrays
from .output import Output
from .planning import checked_job
from .product import problem_of
from .shortcut import Shortcut, form_of_call

_DEFAULT_M = 128
_MOST_REMEMBERED_CALLS = 64


class Bound:
    """Each call reads the bound `a` as it is then, and fills the bound `c`."""

    __slots__ = ("_job", "_run", "plan")

    def __init__(self, job: Job | None, plan: Plan, run: Callable[[], None] | None = None) -> None:
        self._job, self._run, self.plan = job, run or (job and job.run), plan

    def __call__(self) -> None:
        if self._run:
            self._run()


def _of_only_output(arguments: dict[str, Argument]) -> list[tuple[str, Argument]]:
    return [(output_prefix(0) + name, value) for name, value in arguments.items()]


class MatMul:
    """C = stage(A × b + bias).

    `b` is int8 or uint8, [K, N] or [multi, K, N], and a copy of it is packed; or it is `PackedWeights`. `threads` is
    the most to use. `plan` is a `Plan`, or a dict of some of its fields, or `{"rule": "arm_gemm"}`. `epilogue` is a
    list of steps, such as `{"op": "addf", "rhs": "residual"}`, for the float32 values on their way to C.
    """

    def __init__(
        self,
        b: np.ndarray | PackedWeights,
        stage: Stage,
        bias: ArrayLike | None = None,
        threads: int | None = None,
        *,
        plan: Plan | Mapping[str, Any] | None = None,
        epilogue: Sequence[Mapping[str, Any]] | Epilogue | None = None,
    ) -> None:
        self._stage, self._epilogue = stage, parse_epilogue(epilogue)
        self.threads = host().cores if threads is None else checks.integer("threads", threads, 1, MOST_THREADS)
        self._overrides = checked_overrides(plan)
        isa = find_kernel(self._overrides["kernel"], host()).isa if "kernel" in self._overrides else best(host())
        if not isinstance(b, PackedWeights):
            b = pack(b, isa, self.threads)
        elif b.layout != isa.layout:
            b = pack(b.unpack(), isa, self.threads)
        self._output = make_output(b, stage, bias, self._epilogue)
        self._tuned: dict[Problem, Plan] = {}
        self._calls: dict[tuple[Any, ...], tuple[Job, Plan]] = {}
        self._shortcuts: dict[tuple[Any, ...] | None, Shortcut] = {}
        self._latest_plan: Plan | None = None

    @property
    def weights(self) -> PackedWeights:
        return self._output.weights

    @property
    def stage(self) -> Stage:
        return self._stage

    @property
    def epilogue(self) -> Epilogue:
        return self._epilogue

    @property
    def bias(self) -> np.ndarray | None:
        return None if self._output.bias is None else self._output.bias.copy()

    @property
    def plan(self) -> Plan:
        """The plan of the latest call; before any, the plan for 128 rows."""
        return self._latest_plan or self.plan_for(_DEFAULT_M)

    def plan_for(self, m: int, batch: int = 1) -> Plan:
        m, batch = checks.integer("m", m, 1, 2**31 - 1), checks.integer("batch", batch, 1, 2**31 - 1)
        output = self._output
        return self._choose(Problem(m, output.n, output.k, batch, output.multi), self._overrides)

    def with_bias(self, bias: ArrayLike | None) -> "MatMul":
        """An op that shares these packed weights."""
        op = MatMul(self.weights, self.stage, bias, self.threads, plan=self._overrides, epilogue=self._epilogue)
        op._tuned = dict(self._tuned)
        return op

    @overload
    def tune(self, m: int = ..., budget_s: float = ..., **options: Any) -> Result: ...
    @overload
    def tune(self, m: Sequence[int], budget_s: float = ..., **options: Any) -> list[Result]: ...
    def tune(self, m: int | Sequence[int] = _DEFAULT_M, budget_s: float = 5.0, **options: Any) -> Result | list[Result]:
        """Search for the fastest plan for M rows, or for each of several M, and use it from then on.

        The options are `batch`, `a_dtype`, `space`, `sweep`, `cold`, `store` and `progress`: see docs/tuning.md.
        """
        return tuning.tune(self, m, budget_s, **options)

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
        form = None
        if positions is None and inputs is None and outputs is None:
            form = form_of_call(a, out, a_scale, a_zero_point)
            if shortcut := self._shortcuts.get(form):
                self._latest_plan = shortcut.plan
                return shortcut(a, out, a_scale, a_zero_point)
        activations = self._activations(a, a_scale, a_zero_point)
        if out is None:
            out = np.empty((*a.shape[:-1], self._output.n), self._output.out_type(a.dtype))
        else:
            self._require_out("out", out, a)
        output = self._output_for(a, out, positions, inputs, outputs)
        if not out.size:
            return out
        scale, zero_point = activations.scale, activations.zero_point
        arrays: list[tuple[str, Argument]] = [("a", a), ("out0.c", out)]
        key: tuple[Any, ...] = (a.shape, a.strides, a.dtype, out.strides)
        if scale is not None and zero_point is not None:
            arrays += [("a_scale", scale), ("a_zero_point", zero_point)]
            key += (scale.strides, zero_point.strides)
        if isinstance(output, FusedOutput):
            arrays += _of_only_output(output.arrays())
            key += output.key
        if (call := self._calls.get(key)) is None:
            call = self._job(activations, output, out, self._overrides)
            for name, _ in arrays:
                call[0].set(name, 0)  # the op must not keep the caller's arrays alive
            if len(self._calls) >= _MOST_REMEMBERED_CALLS:
                self._forget_calls()
            self._calls[key] = call
        job, self._latest_plan = call
        if form and not self._epilogue and (a_zero_point is None or output.takes_any_zero_point):
            if len(self._shortcuts) >= _MOST_REMEMBERED_CALLS:
                self._shortcuts = {}
            zero_point_range = checks.BYTE_RANGES[activations.byte_type]
            defaults = (scale if a_scale is None else None), (zero_point if a_zero_point is None else None)
            self._shortcuts[form] = Shortcut(*call, out.shape, out.dtype, zero_point_range, *defaults)
        job.run_with(arrays)
        return out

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
    ) -> Bound:
        """Check once, for many runs. The scale and the zero point are copied now; the epilogue's arrays are not."""
        activations = self._activations(a, a_scale, a_zero_point)
        self._require_out("c", c, a)
        output = self._output_for(a, c, positions, inputs, outputs)
        if not c.size:
            return Bound(None, self.plan)
        job, self._latest_plan = self._job(activations, output, c, self._overrides | checked_overrides(plan))
        if isinstance(output, FusedOutput) and output.layout.follows_length:
            return Bound(job, self._latest_plan, lambda: job.run_with(_of_only_output(output.frequencies())))
        return Bound(job, self._latest_plan)

    def _reference(
        self,
        a: np.ndarray,
        *,
        a_scale: ArrayLike | None = None,
        a_zero_point: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        inputs: Arrays | None = None,
    ) -> np.ndarray:
        """What the same call must return, to the bit (any NaN for a NaN), by the slow reference."""
        activations = self._activations(a, a_scale, a_zero_point)
        c = np.empty((*a.shape[:-1], self._output.n), self._output.out_type(a.dtype))
        return self._output_for(a, c, positions, inputs, None).reference(activations)

    def _example_inputs(self, a: np.ndarray) -> dict[str, np.ndarray]:
        """Random `inputs` to time a call on `a` with."""
        if not isinstance(self._output, FusedOutput):
            return {}
        return self._output.example_inputs((*a.shape[:-1], self._output.n), np.random.default_rng(0))

    def _forget_calls(self) -> None:
        self._calls, self._shortcuts = {}, {}

    def _output_for(
        self, a: np.ndarray, c: np.ndarray, positions: ArrayLike | None, inputs: Arrays | None, outputs: Arrays | None
    ) -> Output:
        if isinstance(self._output, FusedOutput):
            return self._output.for_call(a, c, positions, inputs, outputs)
        if positions is not None or inputs or outputs:
            raise ValueError("positions, inputs and outputs are for an op with an epilogue")
        return self._output

    def _activations(self, a: np.ndarray, scale: ArrayLike | None, zero_point: ArrayLike | None) -> Activations:
        output = self._output
        require_a(a, output.multi, output.k)
        activations = for_call(a, output.stage, output.per_row, scale, zero_point)
        output.require_fit(activations)
        return activations

    def _require_out(self, field: str, out: np.ndarray, a: np.ndarray) -> None:
        require_destination(field, out, (*a.shape[:-1], self._output.n), self._output.out_type(a.dtype))
        require_apart(field, out, "a", a)

    def _job(
        self, activations: Activations, output: Output, c: np.ndarray, overrides: Mapping[str, Any]
    ) -> tuple[Job, Plan]:
        problem = problem_of(activations.a, self._output.n)
        return checked_job(lambda: self._choose(problem, overrides), activations, [(output, c)])

    def _choose(self, problem: Problem, overrides: Mapping[str, Any]) -> Plan:
        tuned = tuning.stored_plan(self, problem, overrides)
        if tuned and not overrides:
            return tuned
        workload = Workload(problem, n_multiple=self._output.n_multiple, threads=self.threads)
        return choose(workload, host(), overrides=overrides, base=tuned)

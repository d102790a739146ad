"""From arrays and a plan to a job: which code they need, and with what arguments."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gemm.codegen.matmul import MatMulSpec, output_prefix
from gemm.codegen.prepare import InputSpec, stored_shift
from gemm.isa import Kernel
from gemm.plan import Plan
from gemm.plan.scratch import scratch_for
from gemm.plan.values import ceil_div, round_up
from gemm.runtime import Address, Argument, Code, Job, WrongResultError, load
from gemm.spec import Problem
from gemm.spec.checks import BYTE_RANGES

from .activations import FLOAT32, Activations, is_strided
from .output import Output


def problem_of(a: np.ndarray, n: int) -> Problem:
    multi, batch, m, k = (1, 1, *a.shape)[-4:]
    return Problem(m, n, k, batch, multi)


@dataclass(frozen=True, eq=False)
class Product:
    """One A, not empty, times each output's B, into the array that goes with it. All have been checked."""

    kernel: Kernel
    plan: Plan
    activations: Activations
    outputs: Sequence[tuple[Output, np.ndarray]]

    def job(self) -> Job:
        spec = dataclasses.replace(self.spec(), whole=False)
        inner = load(spec.inner, check=None)  # it is checked with each piece of code that calls it
        addresses = {name: Address(inner, name) for name in spec.inner.names}
        return self._job(load(spec, functools.partial(self._check, spec, addresses)), addresses)

    def spec(self) -> MatMulSpec:
        kernel, activations, a = self.kernel, self.activations, self.activations.a
        outputs = tuple(output.spec(kernel, c) for output, c in self.outputs)
        spec = InputSpec(
            dtype=a.dtype.name,
            k_tail=a.shape[-1] % kernel.isa.layout.k_step,
            strided=is_strided(a),
            row_sums=any(output.b_zero_point != "none" for output in outputs),
            per_row=activations.zero_point is not None or activations.finds_scale,
            finds_scale=activations.finds_scale,
        )
        needs_packing = spec.k_tail or spec.strided or spec.row_sums or stored_shift(kernel, spec.dtype)
        if not (self.plan.pack_a or needs_packing) and kernel.can_read_a_in_place and a.dtype != FLOAT32:
            problem = problem_of(a, 1)
            rows_are_even = problem.batch == 1 or a.strides[-3] == problem.m * a.strides[-2]
            spec = dataclasses.replace(spec, in_place=rows_are_even)
        prefetch = self.plan.prefetch
        return MatMulSpec(kernel, spec, outputs, min(prefetch, 1) if kernel.method.levels else prefetch)

    def arguments(self) -> tuple[dict[str, Argument], int, int]:
        """The kernel's arguments, its number of work items, and the scratch bytes of each thread."""
        plan, problem = self.plan, problem_of(self.activations.a, 1)
        rows = problem.batch * problem.m
        m_block = min(plan.m_block, round_up(rows, self.kernel.out_height))
        scratch = scratch_for(self.kernel, dataclasses.replace(plan, m_block=m_block), problem.k)
        arguments = self.activations.arguments()
        column_blocks = 0
        for index, (output, c) in enumerate(self.outputs):
            own = output.arguments(self.kernel, self.activations, c) | {"first_block": column_blocks}
            arguments |= {output_prefix(index) + name: value for name, value in own.items()}
            column_blocks += ceil_div(output.n, plan.n_block)
        arguments |= scratch._asdict() | {
            "m": problem.m,
            "k": problem.k,
            "rows": rows,
            "m_block": m_block,
            "n_block": plan.n_block,
            "k_block": plan.k_block,
            "row_blocks": ceil_div(rows, m_block),
            "column_blocks": column_blocks,
            "rows_first": plan.order == "rows",
        }
        return arguments, problem.multi * ceil_div(rows, m_block) * column_blocks, scratch.nbytes

    def _job(self, code: Code, addresses: Mapping[str, Address]) -> Job:
        arguments, items, scratch_bytes = self.arguments()
        return Job(code, {**arguments, **addresses}, items, self.plan.threads, scratch_bytes)

    def _check(self, spec: MatMulSpec, addresses: Mapping[str, Address], code: Code) -> None:
        trial = self._miniature(spec)
        trial._job(code, addresses)()
        for output, c in trial.outputs:
            if not output.is_right(trial.activations, c):
                raise WrongResultError(f"kernel {self.kernel.name} disagrees with the reference")

    def _miniature(self, spec: MatMulSpec) -> "Product":
        """A small product for the same code, with two blocks of each kind, every tail and the extreme values."""
        kernel, rng = self.kernel, np.random.default_rng(0)
        height, width, k_step = kernel.out_height, kernel.out_width, kernel.isa.layout.k_step
        rows, k = 4 * height - 1, 3 * k_step + spec.a.k_tail
        low, high = BYTE_RANGES[self.activations.byte_type]
        a = rng.integers(low, high + 1, (2, 1, rows, k)).astype(spec.a.dtype)
        a[1, 0, :2] = [[low], [high]]
        activations = Activations(_laid_out(a, spec.a.strided))
        if spec.a.per_row and not spec.a.finds_scale:
            scale, zero_point = rng.uniform(0.5, 2, a.shape[:-1]), rng.integers(low, high + 1, a.shape[:-1])
            activations = Activations(activations.a, scale.astype(np.float32), zero_point.astype(np.int32))
        outputs = []
        for (output, _), own in zip(self.outputs, spec.outputs, strict=True):
            small = output.miniature(kernel.isa, k, 2 * width + kernel.isa.layout.width + own.n_tail, rows, rng)
            c = np.zeros((2, 1, rows, small.n), small.out_type(a.dtype))
            outputs.append((small, _laid_out(c, own.strided)))
        n_block = math.lcm(2 * width, *(small.n_multiple for small, _ in outputs))
        plan = dataclasses.replace(self.plan, m_block=2 * height, n_block=n_block, k_block=2 * k_step, threads=1)
        return Product(kernel, plan, activations, outputs)


def _laid_out(array: np.ndarray, strided: bool) -> np.ndarray:
    return np.asfortranarray(array) if strided else array

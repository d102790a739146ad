"""What is asked of a product, with no array in hand."""

from dataclasses import dataclass

import numpy as np

from .encoding import INT8, Encoding

ACCUMULATE, DEQUANTIZE, REQUANTIZE = "accumulate", "dequantize", "requantize"
FLOAT_A_TYPES = ("float32", "float16")
A_TYPES = ("int8", "uint8", *FLOAT_A_TYPES)


@dataclass(frozen=True)
class Problem:
    """C[multi, batch, m, n] = A[multi, batch, m, k] × B[multi, k, n]."""

    m: int
    n: int
    k: int
    batch: int = 1
    multi: int = 1

    @property
    def rows(self) -> int:
        """That meet one matrix of B."""
        return self.batch * self.m

    @property
    def macs(self) -> int:
        return self.multi * self.batch * self.m * self.n * self.k


@dataclass(frozen=True)
class Workload:
    """All that changes a call's code or its speed. A plan is chosen for one, and a winner is stored under one."""

    problem: Problem
    a_dtype: str = "int8"
    encoding: Encoding = INT8
    stage: str = REQUANTIZE
    rounding: str | None = "gemmlowp"  # of a REQUANTIZE with no steps
    c_dtype: str = "int8"
    steps: tuple[str, ...] = ()  # between the product and C, such as ("rope(64)", "mulf")
    n_multiple: int = 1  # columns that the steps need in one n block
    threads: int | None = None  # the most that a plan may use; None is all of the CPU's cores
    cold: bool = False  # the weights come from memory on every call

    def with_problem(self, problem: Problem) -> "Workload":
        """As `dataclasses.replace`, at a fifth of its cost: a call with a new M waits for this."""
        workload = object.__new__(Workload)
        vars(workload).update(vars(self), problem=problem)
        return workload

    @property
    def weight_bytes(self) -> int:
        return self.encoding.nbytes(self.problem.multi * self.problem.k * self.problem.n)

    @property
    def a_itemsize(self) -> int:
        return np.dtype(self.a_dtype).itemsize

    @property
    def c_itemsize(self) -> int:
        return np.dtype(self.c_dtype).itemsize

    @property
    def name(self) -> str:
        """What is done besides the product, such as `rope(64)+mulf+dequantize`."""
        name = "+".join((*self.steps, self.stage)) + f"({self.rounding})" * bool(self.rounding)
        return name + " b_zero_point" * (self.encoding.zero_points in ("layer", "column"))

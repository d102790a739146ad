"""Fits a compiled product to another number of rows, in a small part of the time that lowering takes."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from gemm.codegen.matmul import MatMulSpec
from gemm.cpu import host
from gemm.isa import Kernel
from gemm.plan import Plan, ceil_div, refit, row_class
from gemm.plan.row_classes import of_class
from gemm.spec import Problem, Workload

from .executable import Executable
from .planning import plan_of_class, winner_for
from .product import size_arguments
from .program import Program
from .tensors import Arrays, Stride


def family_of(arrays: Arrays, m: int) -> tuple[object, ...] | None:
    """Equal for the arrays of calls that differ only in M. None unless all are contiguous."""
    family = []
    for array in arrays.values():
        if type(array) is not np.ndarray or not array.flags.c_contiguous:
            return None
        family.append((array.dtype, *[None if size == m else size for size in array.shape]))
    return (*arrays, *family)


class _Class(NamedTuple):
    """What all row counts of one class share."""

    executable: Executable
    kernel: Kernel
    column_blocks: int
    scratch_bytes: int


class Family:
    """The code that an op's calls have needed, where those calls differ only in M."""

    def __init__(self, program: Program) -> None:
        (launch,) = program.launches
        assert launch.workload
        self._workload, self._products = launch.workload, launch.group.products
        m = launch.workload.problem.m
        self._outer_strides = [  # of the axes before that of the rows, which grow with M
            (slot, each)
            for slot, each in launch.arguments.items()
            if isinstance(each, Stride) and m in program.types[each.tensor].shape[each.axis + 1 :]
        ]
        self._by_code: dict[tuple[object, ...], Executable] = {}
        self._by_class: dict[tuple[object, ...], _Class] = {}

    @classmethod
    def of(cls, executable: Executable) -> Self | None:
        """None unless every axis that has M values is one of rows, and nothing else would limit M."""
        program = executable.program
        if len(program.launches) != 1 or not (workload := (launch := program.launches[0]).workload):
            return None
        m, *others = dataclasses.astuple(workload.problem)
        steps = [step for branch in launch.group.branches for step in branch.steps]
        others += [1, *(size for constant in program.constants.values() for size in constant.shape)]
        others += [len(step.rotation.sections or ()) for step in steps if step.rotation]
        for step in steps:
            if step.table and not step.rotation:
                if program.types[step.table].shape[0] != m:
                    return None
                others.append(step.n_multiple)
        return None if m in others else cls(program)

    def add(self, executable: Executable) -> None:
        self._by_code[_code_of(executable.plan)] = executable

    def resized(self, arrays: Arrays, m: int) -> Executable | None:
        """None if this M needs other code. The result's `program` is still that of the M that was lowered."""
        known = self._workload.problem
        workload = self._workload.with_problem(Problem(m, known.n, known.k, known.batch, known.multi))
        rows, winner = m * known.batch, winner_for(workload, self._products)
        key = row_class(rows), winner, winner and winner.warnings
        if (fitted := self._by_class.get(key) or self._fit_class(workload, winner)) is None:
            return None
        (program, (invocation,), places, made, plan), kernel, column_blocks, scratch_bytes = self._by_class[key] = (
            fitted
        )
        assert plan
        if not (winner or "m_block" in self._products[0].overrides):
            plan = refit(plan, kernel, rows)
        row_blocks = ceil_div(rows, plan.m_block)
        sizes = {"m": m, "rows": rows, "m_block": plan.m_block, "row_blocks": row_blocks}
        made = [((*shape[:-2], m, shape[-1]), dtype) for shape, dtype in made]
        for slot, stride in self._outer_strides:
            sizes[slot] = stride // known.m * m
        items = known.multi * row_blocks * column_blocks
        invocation = invocation.resized(sizes, items, plan.threads, scratch_bytes, workload.problem.macs)
        return Executable(program, (invocation,), places, made, plan)

    def _fit_class(self, workload: Workload, winner: Plan | None) -> _Class | None:
        plan = plan_of_class(workload, self._products[0].overrides, winner, host())
        if (model := self._by_code.get(_code_of(plan))) is None:
            return None
        spec = model.program.launches[0].spec
        assert isinstance(spec, MatMulSpec)
        widths = [node.layer.n for node in self._products]
        sizes, items, scratch_bytes = size_arguments(spec.kernel, plan, of_class(workload).problem, widths)
        executable = model._replace(
            invocations=(model.invocations[0].resized(sizes, items, 1, scratch_bytes, 0),), plan=plan
        )
        return _Class(executable, spec.kernel, sizes["column_blocks"], scratch_bytes)


def _code_of(plan: Plan | None) -> tuple[object, ...]:
    assert plan
    return plan.kernel, plan.pack_a, plan.prefetch, plan.k_block

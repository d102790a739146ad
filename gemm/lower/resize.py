"""Fits a compiled product to another number of rows, in a small part of the time that lowering takes."""

import dataclasses
from typing import Self

import numpy as np

from gemm.codegen.matmul import MatMulSpec
from gemm.cpu import host
from gemm.plan import Plan, refit, row_class
from gemm.spec import Problem, Workload

from .executable import Executable
from .planning import plan_for, plan_of_class, winner_for
from .product import size_arguments
from .program import Launch
from .tensors import Arrays, Stride, TensorType


def family_of(arrays: Arrays, m: int) -> tuple[object, ...] | None:
    """Equal for the arrays of calls that differ only in M. None unless all are contiguous."""
    family = []
    for array in arrays.values():
        if type(array) is not np.ndarray or not array.flags.c_contiguous:
            return None
        family.append((array.dtype, *[None if size == m else size for size in array.shape]))
    return (*arrays, *family)


class Family:
    """The code that an op's calls have needed, where those calls differ only in M."""

    def __init__(self, launch: Launch) -> None:
        assert launch.workload
        self._workload, self._products = launch.workload, launch.group.products
        self._widths = [node.layer.n for node in self._products]
        self._strides = [(slot, each) for slot, each in launch.arguments.items() if isinstance(each, Stride)]
        self._by_code: dict[tuple[object, ...], Executable] = {}
        self._class_plans: dict[int, Plan] = {}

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
        return None if m in others else cls(launch)

    def add(self, executable: Executable) -> None:
        self._by_code[_code_of(executable.program.launches[0].plan)] = executable

    def resized(self, arrays: Arrays, m: int) -> Executable | None:
        """None if this M needs other code."""
        known = self._workload.problem
        workload = self._workload.with_problem(Problem(m, known.n, known.k, known.batch, known.multi))
        plan, refits = self._plan(workload)
        if (model := self._by_code.get(_code_of(plan))) is None:
            return None
        program, rows = model.program, workload.problem.rows
        (launch,), (job,) = program.launches, model.jobs
        assert isinstance(launch.spec, MatMulSpec)
        plan = refit(plan, launch.spec.kernel, rows) if refits else plan
        types = dict(program.types)
        for name, array in arrays.items():
            types[name] = TensorType(array.dtype, array.shape, array.strides)
        for name in model.places.made:
            types[name] = TensorType.dense(types[name].dtype, (*types[name].shape[:-2], m, types[name].shape[-1]))
        changes, items, scratch_bytes = size_arguments(launch.spec.kernel, plan, workload.problem, self._widths)
        for slot, stride in self._strides:
            changes[slot] = types[stride.tensor].strides[stride.axis]
        threads, work = min(plan.threads, items), workload.problem.macs
        arguments = {**launch.arguments, **changes}
        launch = Launch(launch.group, launch.spec, arguments, items, threads, work, scratch_bytes, workload, plan)
        job = job.resized(changes, items, threads, scratch_bytes, work)
        return Executable(program._replace(launches=(launch,), types=types), (job,), model.places)

    def _plan(self, workload: Workload) -> tuple[Plan, bool]:
        """What `plan_for` gives, or the plan that it would refit."""
        overrides = self._products[0].overrides
        if "m_block" in overrides or winner_for(workload, self._products):
            return plan_for(workload, self._products, host()), False
        rows = row_class(workload.problem.rows)
        if rows not in self._class_plans:
            self._class_plans[rows] = plan_of_class(workload, overrides, host())
        return self._class_plans[rows], True


def _code_of(plan: Plan | None) -> tuple[object, ...]:
    assert plan
    return plan.kernel, plan.pack_a, plan.prefetch, plan.k_block

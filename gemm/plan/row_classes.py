"""The `model` rule plans once for a class of row counts, so that a new M costs only a refit."""

from gemm.isa import Kernel
from gemm.spec import Problem, Workload

from .values import Plan

_OWN_CLASSES = 8


def row_class(rows: int) -> int:
    """The largest count in the class of `rows`: 1 to 8, then 12, 16, 24, 32, 48 and so on."""
    if rows <= _OWN_CLASSES:
        return rows
    step = 1 << (rows - 1).bit_length() - 2
    return rows + -rows % step


def of_class(workload: Workload) -> Workload:
    """The workload that is planned for in this one's place."""
    problem = workload.problem
    if problem.m == (rows := row_class(problem.rows)):
        return workload
    return workload.with_problem(Problem(rows, problem.n, problem.k, 1, problem.multi))


def refit(plan: Plan, kernel: Kernel, rows: int) -> Plan:
    """The plan of their class, with `rows` spread evenly over as many blocks. No block grows."""
    planned = row_class(rows)
    if rows == planned:
        return plan
    row_blocks = -(-planned // plan.m_block)
    m_block = -(-rows // row_blocks)
    m_block += -m_block % kernel.out_height
    if m_block == plan.m_block:
        return plan
    fitted = object.__new__(Plan)  # a quarter of the time of `dataclasses.replace`
    vars(fitted).update(vars(plan), m_block=m_block)
    return fitted

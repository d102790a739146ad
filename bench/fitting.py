"""A core's costs, fitted to the cycles that calls took. The cost model's cycles are linear in them."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gemm.cpu import CoreCosts, Cpu
from gemm.isa import find_kernel
from gemm.plan import Plan
from gemm.plan.cost import CostModel
from gemm.plan.traffic import Walk
from gemm.spec import Workload

_PULL = 0.01  # towards the usual costs, which settles those that the calls cannot tell apart
_LEAST = 0.15  # of its usual value that a cost keeps: a simulated core does some things for free that no real one does


class Call(NamedTuple):
    workload: Workload
    plan: Plan
    cycles: float  # with all data in L1


def modelled_cycles(workload: Workload, plan: Plan, cpu: Cpu) -> float:
    kernel = find_kernel(plan.kernel, cpu, workload.encoding)
    return CostModel(workload, cpu).of(kernel).cycles(plan.k_block, Walk.of(workload, kernel, plan))


def fitted(calls: Sequence[Call], cpu: Cpu) -> CoreCosts:
    """By least squares of the relative error, with a floor under each cost."""
    usual, taken = np.array(CoreCosts()), np.array([call.cycles for call in calls])

    def shares(costs: np.ndarray) -> np.ndarray:
        core = dataclasses.replace(cpu, costs=CoreCosts(*costs))
        return np.array([modelled_cycles(call.workload, call.plan, core) for call in calls]) / taken

    fixed = shares(0 * usual)
    terms = np.vstack([np.transpose([shares(one) - fixed for one in np.diag(usual)]), _PULL * np.eye(len(usual))])
    wanted = np.concatenate([1 - fixed, np.full(len(usual), _PULL)])
    factors = np.ones(len(usual))
    for _ in range(3000):  # one factor at a time, which lets each be held at its floor
        for index, column in enumerate(terms.T):
            factors[index] = max(factors[index] + column @ (wanted - terms @ factors) / (column @ column), _LEAST)
    return CoreCosts(*(float(f"{cost:.3g}") for cost in factors * usual))


def as_toml(name: str, costs: CoreCosts) -> str:
    return "\n".join([f"[cpus.{name}.costs]", *(f"{field} = {cost:g}" for field, cost in costs._asdict().items())])

"""The `model` rule: a few sensible blockings for each kernel, and the cheapest of them by the cost model."""

import math
import operator
from collections.abc import Mapping
from typing import Any

from gemm.cpu import Cpu
from gemm.isa import Kernel
from gemm.spec import Workload

from . import arm_gemm
from .blockings import Blockings
from .cost import CostModel, KernelCosts
from .values import MOST_THREADS, Plan, Tile, ceil_div, round_up

_SEARCHED = {"k_block", "n_block", "m_block", "order", "threads"}
_MOST_KERNELS = 3  # that are tried, from the one with the least arithmetic on
_WORTH_TRYING = 0.97  # of the best time so far: what another kernel's bare arithmetic has to stay under


def cheapest(workload: Workload, cpu: Cpu, kernels: tuple[Kernel, ...], fixed: Mapping[str, Any]) -> Plan:
    """`fixed` holds fields of the plan that are already decided. Its blocks are whole tiles."""
    if len(kernels) == 1 and fixed.keys() >= _SEARCHED:
        return Plan(kernels[0].name, **fixed)
    model = CostModel(workload, cpu)
    kernels = tuple(kernel for kernel in kernels if kernel.method.limits.by_default) or kernels
    kernels = _low_enough(kernels, workload.problem.rows)
    ranked = sorted((model.of(kernel) for kernel in kernels), key=operator.attrgetter("least_seconds"))
    most_threads = min(workload.threads or cpu.cores, MOST_THREADS)
    counts = [fixed["threads"]] if "threads" in fixed else model.thread_counts(ranked[0].least_seconds, most_threads)
    least_seconds, leaders, tried = math.inf, [], set()

    def consider(costs: KernelCosts, threads: int, fixed: Mapping[str, Any]) -> None:
        nonlocal least_seconds
        for k_block, n_block, m_block, order in Blockings(workload, cpu, costs.kernel, threads, fixed):
            items = workload.problem.multi * -(-workload.problem.rows // m_block) * -(-workload.problem.n // n_block)
            needed = ceil_div(items, ceil_div(items, threads))  # fewer threads may end in as many rounds
            fields = {"k_block": k_block, "n_block": n_block, "m_block": m_block, "order": order, "threads": needed}
            fields["pack_a"] = not (costs.prefers_a_in_place and k_block >= workload.problem.k)
            if (plan := Plan(costs.kernel.name, **{**fields, **fixed})) not in tried:
                tried.add(plan)
                if (seconds := costs.seconds(plan, least_seconds)) < least_seconds:
                    least_seconds = seconds
                    leaders.append((costs, plan))

    for costs in ranked[:_MOST_KERNELS]:
        if costs.least_seconds / max(counts) <= _WORTH_TRYING * least_seconds:
            for threads in counts:
                consider(costs, threads, fixed)
    if not fixed:  # arm_gemm's blocks are candidates too, so that this rule is never behind them
        costs, plan = leaders[-1]
        rivals = [_rule_blocks(rule, workload, costs.kernel, cpu) for rule in arm_gemm.RULES]
        for rival in rivals[: 1 + (rivals[0] != rivals[1])]:
            consider(costs, plan.threads, rival | {"threads": plan.threads})
    return leaders[-1][1]


def _low_enough(kernels: tuple[Kernel, ...], rows: int) -> tuple[Kernel, ...]:
    """If the rows are exactly one tile, a taller one of that kind would run the same loop, but only as its tail."""
    exact = [(kernel.method, kernel.out_width) for kernel in kernels if kernel.out_height == rows]
    return tuple(each for each in kernels if each.out_height <= rows or (each.method, each.out_width) not in exact)


def _rule_blocks(rule: str, workload: Workload, kernel: Kernel, cpu: Cpu) -> dict[str, Any]:
    """What one of arm_gemm's rules decides, in whole tiles."""
    blocking = arm_gemm.blocking(rule, workload.problem, Tile.of(kernel), cpu.l1_bytes, cpu.l2_bytes)
    return {
        "k_block": round_up(blocking.k_block, kernel.isa.layout.k_span),
        "n_block": round_up(blocking.n_block, math.lcm(kernel.out_width, workload.n_multiple)),
        "order": "rows",
    }

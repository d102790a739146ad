"""The `model` rule: a few sensible blockings for each kernel, and the cheapest of them by the cost model."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from gemm.cpu import Cpu
from gemm.isa import Kernel, best

from .cost import estimate_with, l2_share, nominal_rates
from .values import Plan, Problem, ceil_div, round_up

_ITEMS_PER_THREAD = 8  # enough for threads of unequal speed to end together
_MACS_PER_THREAD = 1 << 16  # less work than this is done before another thread could join
_ROWS_PER_FETCH = 64  # rows that should share a fetch of B, and columns that should share a packing of A


def cheapest(
    problem: Problem, cpu: Cpu, kernels: tuple[Kernel, ...], threads: int, n_multiple: int, fixed: Mapping[str, Any]
) -> Plan:
    """`fixed` holds fields of the plan that are already decided. Its blocks are whole tiles."""
    rates = nominal_rates(cpu)
    cycle_s = best(cpu).macs_per_cycle / rates.macs_per_s
    useful = max(1, min(threads, problem.macs // _MACS_PER_THREAD))
    counts = [fixed["threads"]] if "threads" in fixed else sorted({useful, 1 if useful < 64 else useful})
    if problem.macs > _MACS_PER_THREAD << 6:
        counts = counts[-1:]
    candidates = (
        (estimate_with(kernel, problem, plan, cpu, rates, cycle_s), plan)
        for kernel in kernels
        for count in counts
        for plan in dict.fromkeys(_blockings(problem, cpu, kernel, count, n_multiple, fixed))
    )
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _blockings(
    problem: Problem, cpu: Cpu, kernel: Kernel, threads: int, n_multiple: int, fixed: Mapping[str, Any]
) -> Iterator[Plan]:
    rows, itemsize, k_step = problem.m * problem.batch, kernel.method.a_type.nbytes, kernel.isa.layout.k_step
    height, width = kernel.out_height, math.lcm(kernel.out_width, n_multiple)
    room = l2_share(cpu, threads) // 2  # the other half is for what streams through
    wanted_items = ceil_div(_ITEMS_PER_THREAD * threads, problem.multi) if threads > 1 else 1

    def plan(k_block: int, m_most: int, n_most: int, split_rows: bool) -> Plan:
        m_block = fixed.get("m_block") or _even(rows, m_most, height)
        n_block = fixed.get("n_block") or _even(problem.n, n_most, width)
        if split_rows and "m_block" not in fixed:
            parts = ceil_div(wanted_items, ceil_div(problem.n, n_block))
            m_block = min(m_block, round_up(ceil_div(rows, parts), height))
        if "n_block" not in fixed:
            parts = ceil_div(wanted_items, ceil_div(rows, m_block))
            n_block = min(n_block, round_up(ceil_div(problem.n, parts), width))
        fields = {"k_block": k_block, "n_block": n_block, "m_block": m_block, "threads": threads, "order": "columns"}
        return Plan(kernel.name, **{**fields, **fixed})

    for split_rows in (False, True) if threads > 1 else (False,):
        # The whole K: a block of A is packed once, and stays in L2 or L1 while B streams past it.
        k_block = fixed.get("k_block") or round_up(problem.k, k_step)
        for a_room in (room, cpu.l1_bytes // 2):
            m_most = a_room // (k_block * itemsize)
            sums_room = max(cpu.l1_bytes // 2 // (4 * max(min(m_most, rows), 1)), 64)
            yield plan(k_block, m_most, sums_room, split_rows)
        # A long K: a strip of B fits L1, and the sums wait in L2 for the next k block.
        k_block = fixed.get("k_block") or _even(problem.k, cpu.l1_bytes // 2 // kernel.out_width, k_step)
        if k_block < problem.k:
            m_most = max(min(room // 2 // (k_block * itemsize), rows), min(_ROWS_PER_FETCH, rows))
            yield plan(k_block, m_most, max(room // 2 // (4 * m_most), _ROWS_PER_FETCH), split_rows)


def _even(total: int, most: int, multiple: int) -> int:
    """Blocks of about one size that cover `total`, each of whole multiples, and at least one."""
    largest = max(round_up(most, multiple) if most >= total else most // multiple * multiple, multiple)
    return round_up(ceil_div(total, ceil_div(total, largest)), multiple)

"""The `model` rule: a few sensible blockings for each kernel, and the cheapest of them by the cost model."""

import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any

from gemm.cpu import Cpu
from gemm.isa import Kernel
from gemm.spec import Problem, Workload

from . import arm_gemm
from .cost import CostModel
from .rates import l2_share
from .values import MOST_THREADS, Plan, Tile, ceil_div, round_up

_ITEMS_PER_THREAD = 8  # enough for threads of unequal speed to end together
_MACS_PER_ITEM = 1 << 17  # less work than this is mostly overhead
_LEAST_SHARING = 64  # rows that should share a fetch of B, and columns that should share a packing of A
_HEADS_PER_BLOCK = 6  # RoPE's angles are worked out once for each n block
_L1_FILL = 0.7  # of L1 that can be kept there
_SEARCHED = {"k_block", "n_block", "m_block", "order", "threads"}
_WORTH_TRYING = 0.97  # of the best time so far: what another kernel's bare arithmetic has to stay under


def cheapest(workload: Workload, cpu: Cpu, kernels: tuple[Kernel, ...], fixed: Mapping[str, Any]) -> Plan:
    """`fixed` holds fields of the plan that are already decided. Its blocks are whole tiles."""
    if len(kernels) == 1 and fixed.keys() >= _SEARCHED:
        return Plan(kernels[0].name, **fixed)
    problem, model = workload.problem, CostModel(workload, cpu)
    kernels = tuple(kernel for kernel in kernels if kernel.method.limits.by_default) or kernels
    ranked = sorted(((model.least_seconds(kernel), kernel) for kernel in kernels), key=operator.itemgetter(0))
    most_threads = min(workload.threads or cpu.cores, MOST_THREADS)
    counts = [fixed["threads"]] if "threads" in fixed else model.thread_counts(ranked[0][0], most_threads)
    least_seconds, found = math.inf, []

    def consider(kernel: Kernel, threads: int, fixed: Mapping[str, Any]) -> None:
        nonlocal least_seconds, found
        for k, n, m, order in dict.fromkeys(_blockings(problem, cpu, kernel, threads, workload.n_multiple, fixed)):
            items = problem.multi * ceil_div(problem.rows, m) * ceil_div(problem.n, n)
            needed = ceil_div(items, ceil_div(items, threads))  # fewer threads may end in as many rounds
            plan = Plan(
                kernel.name, **{"k_block": k, "n_block": n, "m_block": m, "order": order, "threads": needed, **fixed}
            )
            if (seconds := model.seconds(kernel, plan, least_seconds)) < least_seconds:
                least_seconds, found = seconds, [(kernel, plan)]

    for bound, kernel in ranked:
        if bound / max(counts) > _WORTH_TRYING * least_seconds:
            break
        for threads in counts:
            consider(kernel, threads, fixed)
    if not fixed:  # arm_gemm's blocks are candidates too, so that this rule is never behind them
        kernel, plan = found[0]
        rivals = [rule_blocks(rule, workload, kernel, cpu) for rule in arm_gemm.RULES]
        for rival in rivals[: 1 + (rivals[0] != rivals[1])]:
            consider(kernel, plan.threads, rival | {"threads": plan.threads})
    return found[0][1]


def rule_blocks(rule: str, workload: Workload, kernel: Kernel, cpu: Cpu) -> dict[str, Any]:
    """What one of arm_gemm's rules decides, in whole tiles."""
    blocking = arm_gemm.blocking(rule, workload.problem, Tile.of(kernel), cpu.l1_bytes, cpu.l2_bytes)
    return {
        "k_block": round_up(blocking.k_block, kernel.isa.layout.k_span),
        "n_block": round_up(blocking.n_block, math.lcm(kernel.out_width, workload.n_multiple)),
        "order": "rows",
    }


def _blockings(
    problem: Problem, cpu: Cpu, kernel: Kernel, threads: int, n_multiple: int, fixed: Mapping[str, Any]
) -> Iterator[tuple[int, int, int, str]]:
    """k_block, n_block, m_block and order."""
    rows, limits = problem.m * problem.batch, kernel.method.limits
    height, width = kernel.out_height, math.lcm(kernel.out_width, n_multiple)
    k_step, itemsize = kernel.k_multiple, kernel.method.a_type.nbytes
    l1_room, l2_room = cpu.l1_bytes // 2, l2_share(cpu, threads) // 2  # the other halves are for what streams through
    items = 1
    if threads > 1:
        items = ceil_div(
            max(min(_ITEMS_PER_THREAD, problem.macs // threads // _MACS_PER_ITEM), 1) * threads, problem.multi
        )

    if "k_block" in fixed and "n_block" in fixed:  # as many rows as fit beside them, and enough items for the threads
        k_block, n_block, order = fixed["k_block"], fixed["n_block"], fixed.get("order", "columns")
        m_most = l2_room // ((problem.k if order == "columns" else k_block) * itemsize + 4 * n_block)
        m_most = max(m_most, _LEAST_SHARING * limits.parts**2)
        least, column_blocks = ceil_div(rows, m_most), ceil_div(problem.n, n_block)
        for parts in (least, max(least, ceil_div(items, column_blocks))):
            parts = round_up(parts, threads // math.gcd(threads, column_blocks * problem.multi))
            yield k_block, n_block, round_up(ceil_div(rows, parts), height), order
        return

    def blocks(k_block: int, m_most: int, n_most: int, order: str) -> Iterator[tuple[int, int, int, str]]:
        m_block = fixed.get("m_block") or _even(rows, m_most, height)
        n_block = fixed.get("n_block") or _even(problem.n, max(n_most, _HEADS_PER_BLOCK * n_multiple), width)
        row_blocks, column_blocks = ceil_div(rows, m_block), ceil_div(problem.n, n_block)
        # Threads can split the columns, each packing all of A, or the rows, each reading all of B.
        yield k_block, min(n_block, round_up(ceil_div(problem.n, ceil_div(items, row_blocks)), width)), m_block, order
        if n_multiple > 1 and row_blocks * ceil_div(problem.n, width) < items and m_block > _LEAST_SHARING:
            # Whole heads leave too few blocks of columns for the threads to end together.
            yield k_block, fixed.get("n_block") or width, round_up(m_block // 2, height), order
        if row_blocks < threads or row_blocks * column_blocks < items:
            parts = round_up(max(row_blocks, ceil_div(items, ceil_div(problem.n, max(width, _LEAST_SHARING)))), threads)
            m_block = round_up(ceil_div(rows, parts), height)
            yield k_block, min(n_block, round_up(ceil_div(problem.n, ceil_div(items, parts)), width)), m_block, order

    def keeping_a(k_block: int, m_most: int) -> Iterator[tuple[int, int, int, str]]:
        """A block of A is packed once, and B streams past it. The sums stay in L1."""
        n_most = l1_room // (4 * max(min(m_most, rows), 1))
        return blocks(k_block, m_most, n_most if limits.forms_b else max(n_most, _LEAST_SHARING), "columns")

    # Reading a strip of B from L2 costs little, but one that the method forms has to stay in L1.
    strip_room = 3 * l1_room // 2 if limits.forms_b else l2_room // 2
    k_most = strip_room * k_step // kernel.method.operand_bytes(kernel, k_step)[1]
    if rows <= height and not limits.forms_b:  # B is read once, so there is nothing to keep
        k_most = max(k_most, l2_room // (rows * itemsize))
    k_block = fixed.get("k_block") or min(
        _even(problem.k, k_most, k_step), round_up(problem.k, kernel.isa.layout.k_span)
    )
    row_bytes = problem.k * itemsize
    yield from keeping_a(k_block, l2_room // row_bytes)
    if rows * row_bytes > l1_room and problem.n * problem.k < l2_room and not limits.forms_b:
        yield from keeping_a(k_block, l1_room // row_bytes)
    if rows > height and not limits.forms_b and "k_block" not in fixed:
        # Shorter k blocks keep a strip of B in L1 while tiles of A pass it, or else a whole block of A.
        a_step, b_step = kernel.method.operand_bytes(kernel, k_step)
        m_most = max(l2_room // row_bytes, height)
        few_rows = min(m_most, rows, _LEAST_SHARING)
        for m_block, a_tiles in ((m_most, 1), (few_rows, few_rows / height)):
            depth = _even(problem.k, int(_L1_FILL * cpu.l1_bytes / (a_tiles * a_step + b_step)) * k_step, k_step)
            if depth < k_block:
                yield from blocks(depth, m_block, max(l2_room // (16 * min(m_block, rows)), _LEAST_SHARING), "columns")
    if rows * row_bytes > l2_room:
        if cpu.l3_bytes // cpu.cores > 4 * l2_room:  # more rows share each fetch of B, and A streams from L3
            yield from keeping_a(
                k_block, min(cpu.l3_bytes // cpu.cores // 4 // row_bytes, 2 * _LEAST_SHARING * limits.parts)
            )
        # A long K: only one k block of A is held, and the sums wait in L2 for the next.
        k_block = fixed.get("k_block") or _even(
            problem.k, min(k_most, l2_room // _LEAST_SHARING // itemsize // 2), k_step
        )
        if k_block < problem.k:
            m_most = _LEAST_SHARING * limits.parts
            yield from blocks(k_block, m_most, max(l2_room // (4 * min(m_most, rows)), _LEAST_SHARING), "rows")


def _even(total: int, most: int, multiple: int) -> int:
    """Blocks of about one size that cover `total`, each of whole multiples, and at least one."""
    largest = max(round_up(most, multiple) if most >= total else most // multiple * multiple, multiple)
    return round_up(ceil_div(total, ceil_div(total, largest)), multiple)

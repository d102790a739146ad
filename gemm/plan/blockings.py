"""The few blockings that are worth the cost model's time. Each keeps something in one of the caches."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from gemm.cpu import Cpu
from gemm.isa import Kernel
from gemm.spec import Workload

from .rates import l2_share
from .values import ceil_div, round_up

_ITEMS_PER_THREAD = 8  # enough for threads of unequal speed to end together
_MACS_PER_ITEM = 1 << 17  # less work than this is mostly overhead
_LEAST_SHARING = 64  # rows that should share a fetch of B, and columns that should share a packing of A
_HEADS_PER_BLOCK = 6  # RoPE's angles are worked out once for each n block
_L1_FILL = 0.7  # the share of L1 that the inner loops' operands can keep

Blocking = tuple[int, int, int, str]  # k_block, n_block, m_block and order


class Blockings:
    """For one kernel and count of threads. Those blocks that are `fixed` stay as they are."""

    def __init__(self, workload: Workload, cpu: Cpu, kernel: Kernel, threads: int, fixed: Mapping[str, Any]) -> None:
        problem = workload.problem
        self._cpu, self._kernel, self._threads, self._fixed = cpu, kernel, threads, fixed
        self._rows, self._n, self._k, self._multi = problem.rows, problem.n, problem.k, problem.multi
        self._n_multiple, self._limits = workload.n_multiple, kernel.method.limits
        self._height, self._width = kernel.out_height, math.lcm(kernel.out_width, workload.n_multiple)
        self._k_step, self._itemsize = kernel.k_multiple, kernel.method.a_type.nbytes
        self._row_bytes = problem.k * self._itemsize
        # The other halves are for what streams through.
        self._l1_room, self._l2_room = cpu.l1_bytes // 2, l2_share(cpu, threads) // 2
        self._items = 1  # wanted of each multi
        if threads > 1:
            each = max(min(_ITEMS_PER_THREAD, problem.macs // threads // _MACS_PER_ITEM), 1)
            self._items = ceil_div(each * threads, problem.multi)

    def __iter__(self) -> Iterator[Blocking]:
        if "k_block" in self._fixed and "n_block" in self._fixed:
            yield from self._rows_beside_fixed_blocks()
            return
        rows, k_block = self._rows, self._fixed.get("k_block") or self._longest_k_block()
        in_l1, in_l2 = self._l1_room // self._row_bytes, self._l2_room // self._row_bytes  # rows of A
        yield from self._keeping_a(k_block, in_l2)
        if not self._limits.forms_b:
            if rows > in_l1 and (in_l1 >= _LEAST_SHARING or self._n * self._k < self._l2_room):
                yield from self._keeping_a(k_block, in_l1)
            if rows > min(self._height, in_l1) and "k_block" not in self._fixed:
                yield from self._shorter_for_l1(k_block, max(in_l2, self._height))
        if rows > in_l2:
            l3_share = self._cpu.l3_bytes // self._cpu.cores
            if l3_share > 4 * self._l2_room:  # more rows share each fetch of B, and A streams from L3
                m_most = min(l3_share // 4 // self._row_bytes, 2 * _LEAST_SHARING * self._limits.parts)
                yield from self._keeping_a(k_block, m_most)
            yield from self._keeping_sums(k_block)

    def _longest_k_block(self) -> int:
        """Reading a strip of B from L2 costs little, but one that the method forms has to stay in L1."""
        kernel, forms_b = self._kernel, self._limits.forms_b
        strip_room = 3 * self._l1_room // 2 if forms_b else self._l2_room // 2
        k_most = strip_room * self._k_step // kernel.method.operand_bytes(kernel, self._k_step)[1]
        if self._rows <= self._height and not forms_b:  # B is read once, so there is nothing to keep
            k_most = max(k_most, self._l2_room // (self._rows * self._itemsize))
        return self._k_block_within(k_most)

    def _k_block_within(self, most: int) -> int:
        return min(_even(self._k, most, self._k_step), round_up(self._k, self._kernel.isa.layout.k_span))

    def _keeping_a(self, k_block: int, m_most: int) -> Iterator[Blocking]:
        """A block of A is packed once, and B streams past it. The sums stay in L1."""
        n_most = self._l1_room // (4 * max(min(m_most, self._rows), 1))
        return self._for_threads(k_block, m_most, n_most if self._limits.forms_b else max(n_most, _LEAST_SHARING))

    def _shorter_for_l1(self, k_block: int, m_most: int) -> Iterator[Blocking]:
        """Shorter k blocks keep a strip of B in L1 while tiles of A pass it, or else a whole block of A."""
        a_step, b_step = self._kernel.method.operand_bytes(self._kernel, self._k_step)
        few_rows = min(m_most, self._rows, _LEAST_SHARING)
        for rows, a_tiles in ((m_most, 1), (few_rows, few_rows / self._height)):
            steps = int(_L1_FILL * self._cpu.l1_bytes / (a_tiles * a_step + b_step))
            if (depth := self._k_block_within(steps * self._k_step)) < k_block:
                n_most = max(self._l2_room // (16 * min(rows, self._rows)), _LEAST_SHARING)
                yield from self._for_threads(depth, rows, n_most)

    def _keeping_sums(self, k_block: int) -> Iterator[Blocking]:
        """For a long K: only one k block of A is held, and the sums wait in L2 for the next."""
        m_most = max(_LEAST_SHARING * self._limits.parts, math.isqrt(self._l2_room // 16))
        k_most = min(k_block, self._l2_room // m_most // self._itemsize // 2)
        # A method that forms its operands has more to hold, but also more to gain from a long block.
        for most in (k_most, k_most // 2) if self._limits.forms_b else (k_most,):
            if (depth := self._fixed.get("k_block") or self._k_block_within(most)) < self._k:
                rows = min(m_most, self._rows)
                room = 3 * self._l2_room // 2 - self._kernel.method.packed_a_bytes(self._kernel, rows, depth)
                yield from self._for_threads(depth, m_most, max(room // (4 * rows + depth), _LEAST_SHARING), "rows")

    def _for_threads(self, k_block: int, m_most: int, n_most: int, order: str = "columns") -> Iterator[Blocking]:
        """Threads can split the columns, each packing all of A, or the rows, each reading all of B."""
        rows, n, height, width, items = self._rows, self._n, self._height, self._width, self._items
        m_block = self._fixed.get("m_block") or _even(rows, m_most, height)
        n_block = self._fixed.get("n_block") or _even(n, max(n_most, _HEADS_PER_BLOCK * self._n_multiple), width)
        if self._threads == 1:
            yield k_block, n_block, m_block, order
            return

        def n_block_beside(row_blocks: int) -> int:
            return min(n_block, round_up(ceil_div(n, ceil_div(items, row_blocks)), width))

        row_blocks = ceil_div(rows, m_block)
        yield k_block, n_block_beside(row_blocks), m_block, order
        if self._n_multiple > 1 and row_blocks * ceil_div(n, width) < items and m_block > _LEAST_SHARING:
            # Whole heads leave too few blocks of columns for the threads to end together.
            yield k_block, self._fixed.get("n_block") or width, round_up(m_block // 2, height), order
        if rows > height and (row_blocks < self._threads or row_blocks * ceil_div(n, n_block) < items):
            needed = ceil_div(items, ceil_div(n, max(width, _LEAST_SHARING)))
            parts = round_up(max(row_blocks, needed), self._threads)
            m_block = round_up(ceil_div(rows, parts), height)
            yield k_block, n_block_beside(ceil_div(rows, m_block)), m_block, order

    def _rows_beside_fixed_blocks(self) -> Iterator[Blocking]:
        """As many as fit, and enough items for the threads."""
        k_block, n_block, order = self._fixed["k_block"], self._fixed["n_block"], self._fixed.get("order", "columns")
        held_bytes = self._row_bytes if order == "columns" else k_block * self._itemsize
        m_most = max(self._l2_room // (held_bytes + 4 * n_block), _LEAST_SHARING * self._limits.parts**2)
        least, column_blocks = ceil_div(self._rows, m_most), ceil_div(self._n, n_block)
        for parts in (least, max(least, ceil_div(self._items, column_blocks))):
            parts = round_up(parts, self._threads // math.gcd(self._threads, column_blocks * self._multi))
            yield k_block, n_block, round_up(ceil_div(self._rows, parts), self._height), order


def _even(total: int, most: int, multiple: int) -> int:
    """Blocks of about one size that cover `total`, each of whole multiples, and at least one."""
    largest = max(round_up(most, multiple) if most >= total else most // multiple * multiple, multiple)
    return round_up(ceil_div(total, ceil_div(total, largest)), multiple)

"""The cost model: how long a plan should take. It ranks plans, and is never reported as a timing."""

import functools
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.isa import Kernel, best, find_kernel
from gemm.spec import Workload

from .values import Plan, ceil_div, round_up

_USUAL_CLOCK_HZ = 3e9
_FORK_AND_JOIN_S = 1.2e-6
# In cycles.
_PER_ITEM, _PER_FINISHED_ROW, _PER_FINISHED_VECTOR = 150, 6, 3.5
_PER_STREAM_START = 400  # until the hardware prefetcher follows a new stretch of B from beyond L2
_EXPOSED = 0.15  # of the time of a transfer that could hide behind arithmetic, the share that shows all the same
_STREAMS_FOR_BANDWIDTH = 4


@dataclass(frozen=True)
class Rates:
    """Of one core. `macs_per_s` is the peak of the CPU's best instruction set."""

    macs_per_s: float
    l2_bytes_per_s: float
    l3_bytes_per_s: float
    memory_bytes_per_s: float


def nominal_rates(cpu: Cpu) -> Rates:
    clock = cpu.clock_hz or _USUAL_CLOCK_HZ
    return Rates(best(cpu).macs_per_cycle * clock, 28 * clock, 18 * clock, cpu.core_memory_bytes_per_s or 6 * clock)


def l2_share(cpu: Cpu, threads: int) -> int:
    return ceil_div(cpu.l2_bytes, min(cpu.l2_sharers, threads))


def estimate(workload: Workload, plan: Plan, cpu: Cpu, rates: Rates | None = None) -> float:
    """Seconds for one call."""
    return CostModel(workload, cpu, rates).seconds(find_kernel(plan.kernel, cpu), plan)


class CostModel:
    def __init__(self, workload: Workload, cpu: Cpu, rates: Rates | None = None) -> None:
        self._problem, self._cpu, self._cold = workload.problem, cpu, workload.cold
        self._rates = rates or nominal_rates(cpu)
        self._cycle_s = best(cpu).macs_per_cycle / rates.macs_per_s if rates else 1 / (cpu.clock_hz or _USUAL_CLOCK_HZ)
        self._rows = workload.problem.rows

    def least_seconds(self, kernel: Kernel, threads: int) -> float:
        """No blocking of this kernel is faster: its arithmetic, with everything packed, formed and finished once."""
        problem = self._problem
        cycles = self._cycles(kernel, problem.k, problem.n, 1, int(not kernel.can_read_a_in_place))
        return problem.multi * cycles * self._cycle_s / threads

    def seconds(self, kernel: Kernel, plan: Plan) -> float:
        problem, rows = self._problem, self._rows
        row_blocks, column_blocks = ceil_div(rows, plan.m_block), ceil_div(problem.n, plan.n_block)
        items = problem.multi * row_blocks * column_blocks
        threads = min(plan.threads, items)
        k_blocks = ceil_div(problem.k, plan.k_block)
        packs = column_blocks  # how often each block of A is packed
        if plan.order == "columns" or row_blocks == k_blocks == 1:
            packs = min(packs, ceil_div(threads, row_blocks * problem.multi))
        packs *= plan.pack_a or not kernel.can_read_a_in_place
        cycles = self._cycles(kernel, plan.k_block, plan.n_block, row_blocks, packs)
        cycles += row_blocks * column_blocks * k_blocks * _PER_ITEM
        alone = problem.multi * (cycles * self._cycle_s + self._stalls(kernel, plan, row_blocks, packs, threads))
        if threads == 1:
            return alone
        # Threads rarely run at the same speed, so some of the last item is waited for.
        rounds = ceil_div(items, threads) + 0.3
        return alone * rounds / items * ceil_div(threads, self._cpu.cores) + _FORK_AND_JOIN_S

    def _cycles(self, kernel: Kernel, k_block: int, n_block: int, row_blocks: int, packs: int) -> float:
        n, rows, costs = self._problem.n, self._rows, kernel.method.costs
        k_blocks, strips = ceil_div(self._problem.k, k_block), ceil_div(n, kernel.out_width)
        whole_blocks, rest = divmod(self._problem.k, k_block)
        k = whole_blocks * round_up(k_block, kernel.k_multiple) + round_up(rest, kernel.k_multiple)
        strip = _strip_cost(kernel, rows)
        packing = k * costs.packed_value + k_blocks * costs.packed_row
        forming = k * kernel.out_width * costs.formed_value + k_blocks * costs.formed_strip
        cycles = strips * (strip.per_k * k + strip.per_block * k_blocks + row_blocks * forming)
        finishing = n / kernel.isa.target.lanes * _PER_FINISHED_VECTOR + ceil_div(n, n_block) * _PER_FINISHED_ROW
        return cycles + rows * (packs * packing + finishing)

    def _stalls(self, kernel: Kernel, plan: Plan, row_blocks: int, packs: int, threads: int) -> float:
        """Seconds of waiting for data."""
        n, k, rows, l1 = self._problem.n, self._problem.k, self._rows, self._cpu.l1_bytes
        l2, rates, method = l2_share(self._cpu, threads), self._rates, kernel.method
        m_block, k_block = min(plan.m_block, round_up(rows, kernel.out_height)), min(plan.k_block, k)
        k_blocks, strips, strip = ceil_div(k, k_block), ceil_div(n, kernel.out_width), _strip_cost(kernel, rows)

        def seconds_per_byte(working_set: float) -> float:
            if 2 * working_set <= l2:
                return 1 / rates.l2_bytes_per_s
            past_l2, past_l3 = _missed(working_set, l2), _missed(working_set, max(self._cpu.l3_bytes, l2))
            return (
                (1 - past_l2) / rates.l2_bytes_per_s
                + (past_l2 - past_l3) / rates.l3_bytes_per_s
                + past_l3 / rates.memory_bytes_per_s
            )

        b_bytes, a_bytes = n * kernel.isa.layout.column_bytes(k), method.packed_a_bytes(kernel, m_block, k_block)
        sums_bytes = 4 * m_block * min(plan.n_block, n)
        held = a_bytes * (k_blocks if plan.order == "columns" else 1) + sums_bytes
        everything = self._problem.multi * (b_bytes + rows * (k + n)) / threads + held
        reused = (k * plan.n_block if plan.order == "rows" else b_bytes) + held
        held_cost, usual_cost = seconds_per_byte(held), seconds_per_byte(everything)

        # Only the first tile of a strip can hide the fetch of its B.
        cover = 0 if method.limits.forms_b else strips * strip.first_per_k * k * self._cycle_s
        streams = min(kernel.out_width // kernel.isa.layout.width, _STREAMS_FOR_BANDWIDTH)
        starts = strips * (k_blocks - 1) * _PER_STREAM_START * self._cycle_s

        def fetching_b(cost: float, past_l2: float) -> float:
            fetch = b_bytes * cost * (_STREAMS_FOR_BANDWIDTH / streams) ** (0.15 * past_l2)
            return max(fetch - cover, 0) + _EXPOSED * min(fetch, cover) + starts * past_l2

        first = (1 / rates.memory_bytes_per_s, 1) if self._cold else (usual_cost, _missed(everything, l2))
        stalls = fetching_b(*first)
        if row_blocks > 1:
            stalls += (row_blocks - 1) * fetching_b(seconds_per_byte(reused), _missed(reused, l2))
        strip_bytes = method.operand_bytes(kernel, k_block)[1]
        stalls += _EXPOSED * _missed(a_bytes + strip_bytes, l1) * strips * a_bytes * k_blocks * row_blocks * held_cost
        rereads = (strip.tiles - row_blocks) * b_bytes * method.costs.b_reads
        stalls += _EXPOSED * _missed(strip_bytes, l1) * rereads * seconds_per_byte(2 * strip_bytes)
        stalls += (packs * rows * k + rows * n) * usual_cost / 2
        return stalls + 2 * rows * n * k_blocks * method.costs.sums_passes * _missed(sums_bytes, l1) * held_cost


@dataclass(frozen=True)
class _StripCost:
    """Of the tiles that cover all rows of one strip of columns, in cycles."""

    tiles: int
    per_k: float
    per_block: float
    first_per_k: float


@functools.lru_cache(maxsize=4096)
def _strip_cost(kernel: Kernel, rows: int) -> _StripCost:
    whole, rest = divmod(round_up(rows, kernel.method.row_step), kernel.out_height)
    counts = [(kernel.out_height, whole)] * bool(whole) + [(tail, 1) for tail in kernel.tail_heights if rest & tail]
    costs = [(count, *_tile_cost(kernel, height)) for height, count in counts]
    return _StripCost(
        tiles=sum(count for count, _, _ in costs),
        per_k=sum(count * per_k for count, per_k, _ in costs),
        per_block=sum(count * per_block for count, _, per_block in costs),
        first_per_k=costs[0][1],
    )


@functools.lru_cache(maxsize=1024)
def _tile_cost(kernel: Kernel, height: int) -> tuple[float, float]:
    method, sums = kernel.method, height * kernel.out_width
    rate = kernel.isa.macs_per_cycle * method.efficiency(height, kernel.out_width)
    return sums / rate, method.costs.tile + sums / kernel.isa.target.lanes * method.costs.stored_vector


def _missed(working_set: float, cache_bytes: int) -> float:
    """Caches spill gradually, from half full to twice full."""
    share = (working_set / cache_bytes - 0.5) / 1.5
    return 0.0 if share < 0 else 1.0 if share > 1 else share

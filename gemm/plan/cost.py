"""The cost model: how long a plan should take. It ranks plans, and is never reported as a timing."""

from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.isa import Kernel, best, find_kernel

from .values import Plan, Problem, ceil_div, round_up

_USUAL_CLOCK_HZ = 3e9
_FORK_AND_JOIN_S = 1.5e-6
# In cycles.
_PER_ITEM, _PER_TILE, _PER_PACKED_ROW, _PER_FINISHED_ROW = 150, 14, 14, 6
_PER_PACKED_VALUE, _PER_FINISHED_VECTOR = 0.15, 3.5
_EXPOSED = 0.15  # of the time of a transfer that could hide behind arithmetic, the share that shows all the same


@dataclass(frozen=True)
class Rates:
    """Of one core. `macs_per_s` is the peak of the CPU's best instruction set."""

    macs_per_s: float
    l2_bytes_per_s: float
    l3_bytes_per_s: float
    memory_bytes_per_s: float


def nominal_rates(cpu: Cpu) -> Rates:
    clock = cpu.clock_hz or _USUAL_CLOCK_HZ
    return Rates(best(cpu).macs_per_cycle * clock, 24 * clock, 14 * clock, cpu.core_memory_bytes_per_s or 6 * clock)


def l2_share(cpu: Cpu, threads: int) -> int:
    return cpu.l2_bytes // min(cpu.l2_sharers, threads)


def estimate(problem: Problem, plan: Plan, cpu: Cpu, rates: Rates | None = None, cold: bool = False) -> float:
    """Seconds for one call. `cold` weights come from memory, as in a model larger than the caches."""
    rates = rates or nominal_rates(cpu)
    cycle_s = best(cpu).macs_per_cycle / rates.macs_per_s
    return estimate_with(find_kernel(plan.kernel, cpu), problem, plan, cpu, rates, cycle_s, cold)


def estimate_with(
    kernel: Kernel, problem: Problem, plan: Plan, cpu: Cpu, rates: Rates, cycle_s: float, cold: bool = False
) -> float:
    rows, k = problem.m * problem.batch, round_up(problem.k, kernel.isa.layout.k_step)
    m_block, k_block = min(plan.m_block, rows), min(plan.k_block, k)
    row_blocks, column_blocks = ceil_div(rows, m_block), ceil_div(problem.n, plan.n_block)
    k_blocks, strips = ceil_div(k, k_block), ceil_div(problem.n, kernel.out_width)
    items = problem.multi * row_blocks * column_blocks
    threads = min(plan.threads, items)

    # How often each block of A is packed, and each block of B is fetched.
    keeps_a = k_blocks == 1 and (plan.order == "columns" or row_blocks == 1)
    packs = min(column_blocks, ceil_div(threads, row_blocks * problem.multi)) if keeps_a else column_blocks
    packs *= plan.pack_a or not kernel.can_read_a_in_place

    tiles = _tiles(kernel, rows)
    first_height = next(iter(tiles))
    cycles = strips * sum(count * _tile_cycles(kernel, height, k, k_blocks) for height, count in tiles.items())
    cycles += packs * rows * (k * _PER_PACKED_VALUE + k_blocks * _PER_PACKED_ROW)
    cycles += rows * (problem.n / kernel.isa.target.lanes * _PER_FINISHED_VECTOR + column_blocks * _PER_FINISHED_ROW)
    cycles += row_blocks * column_blocks * k_blocks * _PER_ITEM

    l2, b_bytes = l2_share(cpu, threads), problem.n * k
    a_block = m_block * k_block * kernel.method.a_type.nbytes
    block_bytes = a_block + 4 * m_block * min(plan.n_block, problem.n)

    def seconds_per_byte(working_set: float) -> float:
        """Caches spill gradually, from half full to twice full."""
        past_l2, past_l3 = (_missed(working_set, size) for size in (l2, max(cpu.l3_bytes, l2)))
        return (
            (1 - past_l2) / rates.l2_bytes_per_s
            + (past_l2 - past_l3) / rates.l3_bytes_per_s
            + past_l3 / rates.memory_bytes_per_s
        )

    everything = problem.multi * (b_bytes + rows * (problem.k + problem.n)) / threads + block_bytes
    first_fetch = b_bytes * (1 / rates.memory_bytes_per_s if cold else seconds_per_byte(everything))
    reused_b = (k * plan.n_block if plan.order == "rows" else b_bytes) + block_bytes
    later_fetch = b_bytes * seconds_per_byte(reused_b)
    # Only the first tile of a strip can hide the fetch of its B.
    cover = strips * _tile_cycles(kernel, first_height, k, k_blocks) * cycle_s
    stalls = _stall(first_fetch, cover) + (row_blocks - 1) * _stall(later_fetch, cover)
    past_l1 = _missed(a_block + k_block * kernel.out_width, cpu.l1_bytes)
    stalls += _EXPOSED * past_l1 * strips * a_block * rows / m_block * seconds_per_byte(block_bytes)
    stalls += (
        _EXPOSED
        * _missed(k_block * kernel.out_width, cpu.l1_bytes)
        * sum(tiles.values())
        * (b_bytes / rates.l2_bytes_per_s)
    )
    stalls += (packs * rows * problem.k + rows * problem.n) * seconds_per_byte(everything) / 2
    stalls += 4 * rows * problem.n * k_blocks * _missed(block_bytes, cpu.l1_bytes) * seconds_per_byte(block_bytes) / 2

    alone = problem.multi * (cycles * cycle_s + stalls)
    if threads == 1:
        return alone
    # Threads rarely run at the same speed, so on average half an item is waited for.
    rounds = ceil_div(items, threads) + 0.25
    return alone * rounds / items * ceil_div(threads, cpu.cores) + _FORK_AND_JOIN_S


def _tiles(kernel: Kernel, rows: int) -> dict[int, int]:
    """How many tiles of each height cover the rows, tallest first."""
    whole, rest = divmod(round_up(rows, kernel.method.row_step), kernel.out_height)
    return ({kernel.out_height: whole} if whole else {}) | {
        height: 1 for height in kernel.tail_heights if rest & height
    }


def _tile_cycles(kernel: Kernel, height: int, k: int, k_blocks: int) -> float:
    method, sums = kernel.method, height * kernel.out_width
    rate = kernel.isa.macs_per_cycle * method.efficiency(height, kernel.out_width)
    return sums * k / rate + k_blocks * (_PER_TILE + sums / method.lanes)


def _missed(working_set: float, cache_bytes: int) -> float:
    return min(max((working_set / cache_bytes - 0.5) / 1.5, 0.0), 1.0)


def _stall(fetch_s: float, cover_s: float) -> float:
    return max(fetch_s - cover_s, 0) + _EXPOSED * min(fetch_s, cover_s)

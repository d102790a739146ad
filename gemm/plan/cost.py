"""The cost model: how long a plan should take. It ranks plans, and is never reported as a timing."""

import functools
import math
from typing import NamedTuple

from gemm.cpu import Cpu, with_figures
from gemm.isa import Kernel, find_kernel
from gemm.isa.description import Costs
from gemm.spec import Workload
from gemm.spec.workload import REQUANTIZE

from .rates import Rates, Supply, cycle_seconds, macs_per_cycle, nominal_rates, peak_macs_per_s, supply
from .roofline import roofline_for
from .traffic import Flows, Misses, Walk, activation_bytes, flows
from .values import Plan, ceil_div, round_up

# The caller hands each thread its share and waits for it, through cache lines that pass between their cores.
_FORK_AND_JOIN_S, _PER_THREAD_S = 0.9e-6, 0.15e-6
_THRIFT = 0.75
_LAST_ITEM_WAITED = 0.3  # threads rarely run at the same speed, so this share of an item is waited for
_PER_STREAM_START = 400  # cycles until the hardware prefetcher follows a new stretch of B from beyond L2
EXPOSED = 0.15  # of the time of a transfer that could hide behind arithmetic, the share that shows all the same
_EXPOSED_OPERANDS = 0.5  # packing and finishing have little arithmetic to hide behind
_STREAMS_FOR_BANDWIDTH = 4
_PLAIN = Costs()  # a method's costs count in proportion to these, which stand for the core's own


def estimate(workload: Workload, plan: Plan, cpu: Cpu, rates: Rates | None = None) -> float:
    """Seconds for one call, which are never fewer than its roofline's."""
    kernel = find_kernel(plan.kernel, cpu, workload.encoding)
    least_s = roofline_for(workload, kernel, plan.threads, cpu, rates).least_s
    return max(CostModel(workload, cpu, rates).seconds(kernel, plan), least_s)


class CostModel:
    def __init__(self, workload: Workload, cpu: Cpu, rates: Rates | None = None) -> None:
        self._workload, self._problem, self._rows, self._cpu = workload, workload.problem, workload.problem.rows, cpu
        self._rates = rates or nominal_rates(cpu)
        self._cycle_s = cycle_seconds(cpu, self._rates)
        self._lone_supply = supply(self._rates, 1, self._cycle_s)
        self._core = core = with_figures(cpu).costs
        is_float = workload.a_itemsize > 1
        self._quantized_value, self._ranged_row = core.quantized_value * is_float, core.ranged_row * is_float
        self._finished_vector = (
            core.finished_vector
            + core.requantized_vector * (workload.stage == REQUANTIZE)
            + core.step_vector * len(workload.steps)
        )

    def least_seconds(self, kernel: Kernel) -> float:
        """On one thread no blocking of this kernel is faster: everything is packed, formed and finished once."""
        return self.cycles(kernel, self._problem.k, Walk(1, 1, 1, 1, 1, 1)) * self._cycle_s

    def thread_counts(self, least_seconds: float, most: int) -> list[int]:
        """Those worth trying, for work whose arithmetic takes this long on one thread."""
        nbytes, cpu, rates = self._workload.weight_bytes, self._cpu, self._rates
        is_cached = not self._workload.cold and nbytes < cpu.l2_bytes + cpu.l3_bytes
        alone_s = max(least_seconds, nbytes / (rates.l2_bytes_per_s if is_cached else rates.memory_bytes_per_s))
        # alone / threads + threads × cost is least at the root. Near it a core gains little, and is left free.
        threads = min(most, max(round(_THRIFT * math.sqrt(alone_s / _PER_THREAD_S)), 1))
        return [1, threads] if threads > 1 and alone_s < 8 * _FORK_AND_JOIN_S else [threads]

    def seconds(self, kernel: Kernel, plan: Plan, unless_over: float = math.inf) -> float:
        """If the arithmetic alone takes longer than `unless_over`, only its time, which is quicker to work out."""
        walk = Walk.of(self._workload, kernel, plan)
        busy_s = self.cycles(kernel, plan.k_block, walk) * self._cycle_s
        if walk.threads == 1:
            if busy_s > unless_over:
                return busy_s
            flow = flows(self._workload, kernel, plan, walk, self._cpu)
            return busy_s + self._stalls(kernel, walk, flow, self._lone_supply)
        threads = min(walk.threads, self._cpu.cores)
        longest = (
            (ceil_div(walk.items, walk.threads) + _LAST_ITEM_WAITED) / walk.items * ceil_div(walk.threads, threads)
        )
        shared_unit_s = self._problem.macs / peak_macs_per_s(kernel, self._cpu, threads, self._cycle_s)
        seconds = max(busy_s * longest, shared_unit_s) + _FORK_AND_JOIN_S + walk.threads * _PER_THREAD_S
        if seconds > unless_over:
            return seconds
        flow = flows(self._workload, kernel, plan, walk, self._cpu)
        crowded = supply(self._rates, threads, self._cycle_s)
        stalls = last_stalls = self._stalls(kernel, walk, flow, crowded)
        if crowded != self._lone_supply:  # the last thread to end has the bandwidth to itself
            last_stalls = self._stalls(kernel, walk, flow, self._lone_supply)
        # A was written on the caller's core, and C will be read there.
        handed_over = activation_bytes(self._workload) * crowded.l3 * _EXPOSED_OPERANDS
        return seconds + (stalls + handed_over) / threads + last_stalls * (longest - 1 / threads)

    def cycles(self, kernel: Kernel, k_block: int, walk: Walk) -> float:
        """Of all threads together, if all data were in L1."""
        problem, core, costs = self._problem, self._core, kernel.method.costs
        n, lanes, k_blocks = problem.n, kernel.isa.target.lanes, walk.k_blocks
        whole_blocks, rest = divmod(problem.k, k_block)
        k = whole_blocks * round_up(k_block, kernel.k_multiple) + round_up(rest, kernel.k_multiple)
        strip = _strip(kernel, self._rows)
        multiplying = strip.macs_per_k * k / macs_per_cycle(kernel.isa, self._cpu)
        storing = k_blocks * (
            strip.tiles * core.tile * costs.tile / _PLAIN.tile
            + strip.sums / lanes * core.stored_vector * costs.stored_vector / _PLAIN.stored_vector
        )
        forming = walk.row_blocks * (k * kernel.out_width * costs.formed_value + k_blocks * costs.formed_strip)
        packing = (
            k * (core.packed_value + costs.packed_value - _PLAIN.packed_value + self._quantized_value)
            + k_blocks * core.packed_row * costs.packed_row / _PLAIN.packed_row
            + self._ranged_row
        )
        finishing = n / lanes * self._finished_vector + walk.column_blocks * core.finished_row
        strips = ceil_div(n, kernel.out_width)
        each = strips * (multiplying + storing + forming) + self._rows * (walk.packs * packing + finishing)
        return core.call + problem.multi * each + walk.items * k_blocks * core.item

    def _stalls(self, kernel: Kernel, walk: Walk, flow: Flows, source: Supply) -> float:
        """The seconds that all threads together wait for data."""
        problem = self._problem
        strips = problem.multi * ceil_div(problem.n, kernel.out_width)
        # Only the first tile of a strip can hide the fetch of its B.
        first_tiles = (
            strips * _strip(kernel, self._rows).first_macs_per_k * problem.k * (not kernel.method.limits.forms_b)
        )
        cover = first_tiles / macs_per_cycle(kernel.isa, self._cpu) * self._cycle_s
        streams = min(kernel.out_width // kernel.isa.layout.width, _STREAMS_FOR_BANDWIDTH)
        starts = strips * (walk.k_blocks - 1) * _PER_STREAM_START * self._cycle_s

        def fetching_b(misses: Misses, passes: int) -> float:
            if not misses[0]:
                return 0
            past_l2 = misses[1] / misses[0]
            fetch = source.seconds(*misses) * (_STREAMS_FOR_BANDWIDTH / streams) ** (0.15 * past_l2)
            hidden = min(fetch, cover * passes)
            return fetch - (1 - EXPOSED) * hidden + starts * passes * past_l2

        return (
            fetching_b(flow.b_first, 1)
            + fetching_b(flow.b_again, walk.row_blocks - 1)
            + _EXPOSED_OPERANDS * source.seconds(*flow.operands)
            + EXPOSED * source.seconds(*flow.inner)
        )


class _Strip(NamedTuple):
    """The tiles that cover all rows of one strip of columns. A slow tile counts as more multiply-accumulates."""

    tiles: int
    sums: int
    macs_per_k: float
    first_macs_per_k: float


@functools.lru_cache(maxsize=4096)
def _strip(kernel: Kernel, rows: int) -> _Strip:
    rows = round_up(rows, kernel.method.row_step)
    whole, rest = divmod(rows, kernel.out_height)
    counts = [(kernel.out_height, whole)] * bool(whole) + [(tail, 1) for tail in kernel.tail_heights if rest & tail]
    return _Strip(
        tiles=sum(count for _, count in counts),
        sums=rows * kernel.out_width,
        macs_per_k=sum(count * _macs_per_k(kernel, height) for height, count in counts),
        first_macs_per_k=_macs_per_k(kernel, counts[0][0]),
    )


@functools.lru_cache(maxsize=1024)
def _macs_per_k(kernel: Kernel, height: int) -> float:
    return height * kernel.out_width / kernel.method.efficiency(height, kernel.out_width)

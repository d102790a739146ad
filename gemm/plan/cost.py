"""The cost model: how long a plan should take. It ranks plans, and is never reported as a timing."""

import functools
import math
from typing import NamedTuple

from gemm.cpu import CoreCosts, Cpu, with_figures
from gemm.isa import Kernel, find_kernel
from gemm.isa.description import Costs
from gemm.spec import Workload
from gemm.spec.workload import DEQUANTIZE, REQUANTIZE

from .rates import Rates, Supply, cycle_seconds, macs_per_cycle, nominal_rates, peak_macs_per_s, supply
from .roofline import roofline_for
from .traffic import Flows, Misses, Walk, activation_bytes, can_leave_a_in_place, direct_share, flows
from .values import Plan, ceil_div, round_up

# The caller hands each thread its share and waits for it, through cache lines that pass between their cores.
_FORK_AND_JOIN_S, _PER_THREAD_S = 0.9e-6, 0.15e-6
_THRIFT = 0.75  # of the count of threads that would be fastest
_LAST_ITEM_WAITED = 0.3  # threads rarely run at the same speed, so this share of an item is waited for
HALF_EXPOSED = 0.5  # the share that shows of a transfer from beyond L2, or of one with little arithmetic beside it
_STREAMS_FOR_BANDWIDTH = 4
_PAGE = 4096
_PLAIN = Costs()  # a method's costs count in proportion to these, which stand for the core's own


def estimate(workload: Workload, plan: Plan, cpu: Cpu, rates: Rates | None = None) -> float:
    """Seconds for one call, which are never fewer than its roofline's."""
    kernel = find_kernel(plan.kernel, cpu, workload.encoding)
    least_s = roofline_for(workload, kernel, plan.threads, cpu, rates).least_s
    return max(CostModel(workload, cpu, rates).of(kernel).seconds(plan), least_s)


class CostModel:
    """For one workload on one CPU."""

    def __init__(self, workload: Workload, cpu: Cpu, rates: Rates | None = None) -> None:
        self.workload, self.cpu, self.figures = workload, cpu, with_figures(cpu)
        self.rates = rates or nominal_rates(cpu)
        self.cycle_s, self.lone_supply = cycle_seconds(cpu, self.rates), supply(self.rates, 1)

    def of(self, kernel: Kernel) -> "KernelCosts":
        return KernelCosts(self, kernel)

    def thread_counts(self, least_seconds: float, most: int) -> list[int]:
        """Those worth trying, for work whose arithmetic takes this long on one thread."""
        nbytes, cpu, rates = self.workload.weight_bytes, self.cpu, self.rates
        is_cached = not self.workload.cold and nbytes < cpu.l2_bytes + cpu.l3_bytes
        alone_s = max(least_seconds, nbytes / (rates.l2_bytes_per_s if is_cached else rates.memory_bytes_per_s))
        # alone / threads + threads × cost is least at the root. Near it a core gains little, and is left free.
        threads = min(most, max(round(_THRIFT * math.sqrt(alone_s / _PER_THREAD_S)), 1))
        return [1, threads] if threads > 1 and alone_s < 8 * _FORK_AND_JOIN_S else [threads]


class KernelCosts:
    """The cost model with a kernel chosen. What does not depend on the blocks is worked out once, in cycles."""

    def __init__(self, model: CostModel, kernel: Kernel) -> None:
        self.kernel, self._model, self._workload = kernel, model, model.workload
        workload, core, costs = model.workload, model.figures.costs, kernel.method.costs
        multi, n, lanes = workload.problem.multi, workload.problem.n, kernel.isa.target.lanes
        strip, peak = _strip(kernel, workload.problem.rows, core), macs_per_cycle(kernel.isa, model.cpu)
        self._rows, self._strips = multi * workload.problem.rows, multi * ceil_div(n, kernel.out_width)
        self._core, self._costs, self._k_multiple = core, costs, kernel.k_multiple
        self._multiplying_per_k = self._strips * strip.macs_per_k / peak
        self._first_tiles = self._strips * strip.first_macs_per_k * workload.problem.k / peak
        tiles, vectors = self._strips * strip.tiles, self._strips * strip.sums / lanes
        self._storing = (
            tiles * core.tile * costs.tile / _PLAIN.tile
            + vectors * core.stored_vector * costs.stored_vector / _PLAIN.stored_vector
        )
        self._finishing = self._rows * n / lanes * core.finished_vector
        self._finishing_directly = tiles * core.direct_tile + vectors * core.direct_vector
        stages = {REQUANTIZE: core.requantized_vector, DEQUANTIZE: core.dequantized_vector}
        later_steps = stages.get(workload.stage, 0) + core.step_vector * len(workload.steps)
        self._after_sums = self._rows * n / lanes * later_steps
        quantizes = workload.a_itemsize > 1 and not workload.encoding.is_grouped  # whose methods state this cost
        self._packed_value = core.packed_value + costs.packed_value - _PLAIN.packed_value
        self._packed_value += core.quantized_value * quantizes
        self._packed_row, self._ranged_row = (
            core.packed_row * costs.packed_row / _PLAIN.packed_row,
            core.ranged_row * quantizes,
        )
        # Rows that lie a whole number of pages apart would all fall in the same sets of L1.
        self.prefers_a_in_place = can_leave_a_in_place(workload, kernel) and workload.problem.k % _PAGE != 0
        # On one thread no blocking is faster: everything is packed, formed and finished once.
        once = Walk(1, 1, 1, multi, 1, not self.prefers_a_in_place, direct_share(workload, kernel))
        self.least_seconds = self.cycles(workload.problem.k, once) * model.cycle_s

    def cycles(self, k_block: int, walk: Walk) -> float:
        """Of all threads together, if all data were in L1."""
        core, costs, k_blocks, direct = self._core, self._costs, walk.k_blocks, walk.direct
        whole_blocks, rest = divmod(self._workload.problem.k, k_block)
        k = whole_blocks * round_up(k_block, self._k_multiple) + round_up(rest, self._k_multiple)
        packing = self._rows * (k * self._packed_value + k_blocks * self._packed_row + self._ranged_row)
        forming = k * self.kernel.out_width * costs.formed_value + k_blocks * costs.formed_strip
        through_scratch = (
            k_blocks * self._storing + self._finishing + self._rows * walk.column_blocks * core.finished_row
        )
        return (
            core.call
            + walk.items * k_blocks * core.item
            + walk.packs * packing
            + walk.row_blocks * self._strips * (forming + direct * core.direct_strip)
            + k * self._multiplying_per_k
            + direct * self._finishing_directly
            + (1 - direct) * through_scratch
            + self._after_sums
        )

    def seconds(self, plan: Plan, unless_over: float = math.inf) -> float:
        """If the arithmetic alone takes longer than `unless_over`, only its time, which is quicker to work out."""
        model, workload, kernel = self._model, self._workload, self.kernel
        walk = Walk.of(workload, kernel, plan)
        seconds, threads, longest = (
            self.cycles(plan.k_block, walk) * model.cycle_s,
            min(walk.threads, model.cpu.cores),
            1.0,
        )
        if walk.threads > 1:
            rounds = ceil_div(walk.items, walk.threads) + _LAST_ITEM_WAITED
            longest = rounds / walk.items * ceil_div(walk.threads, threads)  # the share of the last thread to end
            shared_unit_s = workload.problem.macs / peak_macs_per_s(kernel, model.cpu, threads, model.cycle_s)
            seconds = max(seconds * longest, shared_unit_s) + _FORK_AND_JOIN_S + walk.threads * _PER_THREAD_S
        if seconds > unless_over:
            return seconds
        flow = flows(workload, kernel, plan, walk, model.cpu)
        seconds += (stalls := self._stalls(walk, flow, model.lone_supply)) * longest
        if walk.threads > 1:
            crowded = supply(model.rates, threads)
            if crowded != model.lone_supply:  # shared evenly, since the last to end has the bandwidth to itself
                seconds += (self._stalls(walk, flow, crowded) - stalls) / threads
            # A was written on the caller's core, and C will be read there.
            seconds += activation_bytes(workload) * crowded.l3 * HALF_EXPOSED / threads
        return seconds

    def _stalls(self, walk: Walk, flow: Flows, source: Supply) -> float:
        """The seconds that all threads together wait for data."""
        kernel, cycle_s, speeds = self.kernel, self._model.cycle_s, self._model.figures.cache_speeds
        # Only the first tile of a strip can hide the fetch of its B.
        cover = 0 if kernel.method.limits.forms_b else self._first_tiles * cycle_s
        streams = min(kernel.out_width // kernel.isa.layout.width, _STREAMS_FOR_BANDWIDTH)
        starts = self._strips * (walk.k_blocks - 1) * speeds.stream_start * cycle_s

        def shown(misses: Misses) -> float:
            """Of a transfer that has arithmetic enough to hide behind."""
            past_l1, past_l2, past_l3 = misses
            beyond_l2 = source.seconds(past_l2, past_l2, past_l3)
            return speeds.exposed * (past_l1 - past_l2) * source.l2 + HALF_EXPOSED * beyond_l2

        stalls = HALF_EXPOSED * source.seconds(*flow.operands) + shown(flow.inner)
        for misses, passes in ((flow.b_first, 1), (flow.b_again, walk.row_blocks - 1)):
            if misses[0]:
                past_l2 = misses[1] / misses[0]
                fetch = source.seconds(*misses) * (_STREAMS_FOR_BANDWIDTH / streams) ** (0.15 * past_l2)
                uncovered = fetch - (1 - speeds.exposed) * min(fetch, cover * passes)
                stalls += max(uncovered, shown(misses)) + starts * passes * past_l2
        return stalls


class _Strip(NamedTuple):
    """The tiles that cover all rows of one strip of columns. A slow tile counts as more multiply-accumulates."""

    tiles: int
    sums: int
    macs_per_k: float
    first_macs_per_k: float


@functools.lru_cache(maxsize=4096)
def _strip(kernel: Kernel, rows: int, core: CoreCosts) -> _Strip:
    rows = round_up(rows, kernel.method.row_step)
    whole, rest = divmod(rows, kernel.out_height)
    counts = [(kernel.out_height, whole)] * bool(whole) + [(tail, 1) for tail in kernel.tail_heights if rest & tail]
    return _Strip(
        tiles=sum(count for _, count in counts),
        sums=rows * kernel.out_width,
        macs_per_k=sum(count * _macs_per_k(kernel, height, core) for height, count in counts),
        first_macs_per_k=_macs_per_k(kernel, counts[0][0], core),
    )


@functools.lru_cache(maxsize=1024)
def _macs_per_k(kernel: Kernel, height: int, core: CoreCosts) -> float:
    method, sums = kernel.method, height * kernel.out_width
    arithmetic = sums * method.costs.multiplies / method.speed
    loss = sums / method.efficiency(height, kernel.out_width) - arithmetic
    if method.costs.decodes_b:  # that is arithmetic, which no core hides as it does a load
        return arithmetic + loss
    is_thin = height <= method.row_step and not method.limits.forms_b
    return arithmetic + loss * (core.thin_operand_fetch if is_thin else core.operand_fetch)

"""A fixed piece of work that is timed in turns with a product, so that timings taken apart can be compared.

It reads as many bytes as the product's weights, from as far away, does as many vector multiplications on each, and
runs on as many threads. So a busy neighbour, or another clock speed, slows both about alike.
"""

import itertools
import time
from dataclasses import dataclass

import numpy as np

from gemm.codegen.yardstick import BLOCK_BYTES, MOST_HEIGHT, SUMS, YardstickSpec
from gemm.cpu import host
from gemm.ir import Target
from gemm.plan import ceil_div
from gemm.runtime import buffers
from gemm.runtime.cache import load
from gemm.runtime.invocation import Argument, Invocation
from gemm.spec import Workload

from .calibration import beyond_caches_bytes
from .statistics import median_interval
from .timing import Run, Timing, in_turns

VERSION = 1
_MOST_TILES = 32  # that pass one block of B
_MOST_MACS = 1 << 31  # for each thread: many time slices long, which is all that a longer call would add
MOST_BYTES = 512 << 20
_ITEMS_PER_THREAD = 8
_MOST_A_BYTES = 128 << 10
_SURE = 1.02  # the width of an interval that is small beside what differs between two runs anyway
_REWARMED_MACS = 1 << 29  # a longer call hardly notices that the yardstick took the caches


@dataclass(frozen=True)
class Reading:
    """The yardstick's seconds at the moments when the product took its median, and their interval."""

    name: str
    median_s: float
    low_s: float
    high_s: float

    def scaled(self, factor: float) -> "Reading":
        return Reading(self.name, self.median_s * factor, self.low_s * factor, self.high_s * factor)


def measure_beside_yardstick(
    run: Run, workload: Workload, threads: int, budget_s: float, extra_s: float = 0.0
) -> tuple[Timing, Reading]:
    """`threads` are those of the run's plan. While the ratio of the two is unsure, it goes on for up to `extra_s`."""
    yardstick, rewarm = Yardstick(workload, threads), not workload.cold and workload.problem.macs < _REWARMED_MACS
    own_s: list[float] = []
    ratios: list[float] = []
    end = time.perf_counter() + budget_s + extra_s
    while True:
        own, fixed = (rounds[:, 0] for rounds in in_turns([[run], [yardstick.run]], budget_s, rewarm=rewarm))
        own_s += own.tolist()
        ratios += (fixed / own).tolist()
        ratio, budget_s = median_interval(ratios), min(budget_s, extra_s / 4)
        if ratio.high <= ratio.low * _SURE or time.perf_counter() + budget_s >= end or not extra_s:
            timing = Timing.of(own_s)
            return timing, Reading(yardstick.name, ratio.median, ratio.low, ratio.high).scaled(timing.median_s)


class Yardstick:
    """`run` does the work once. Two with the same `name` do the same work."""

    def __init__(self, workload: Workload, threads: int) -> None:
        problem, target = workload.problem, _target()
        rows = _rows_like(workload)
        all_tiles = ceil_div(rows, MOST_HEIGHT)
        spec = YardstickSpec(target, ceil_div(rows, all_tiles))
        passes = ceil_div(all_tiles, _MOST_TILES)
        tiles = ceil_div(all_tiles, passes)
        all_blocks = ceil_div(min(workload.weight_bytes, MOST_BYTES), BLOCK_BYTES)
        blocks = max(all_blocks // (_ITEMS_PER_THREAD * threads), 1)
        pieces = all_blocks // blocks
        item_macs = blocks * BLOCK_BYTES * tiles * spec.height
        items = min(pieces * passes, max(_MOST_MACS // item_macs, 1) * threads)
        a_blocks = max(min(problem.rows * problem.k, _MOST_A_BYTES) // (tiles * spec.a_tile_bytes), 1)

        b_bytes = pieces * blocks * BLOCK_BYTES
        copies = ceil_div(beyond_caches_bytes(host()), b_bytes) if workload.cold else 1
        self._b = _ones(copies * b_bytes)
        places = buffers.address(self._b) + b_bytes * np.random.default_rng(0).permutation(copies)
        self._places = itertools.cycle(places.tolist())
        sizes = {"blocks": blocks, "tiles": tiles, "pieces": pieces, "a_blocks": a_blocks}
        arguments: dict[str, Argument] = {"a": _ones(a_blocks * tiles * spec.a_tile_bytes), "b": self._b, **sizes}
        self._invocation = Invocation(load(spec, None), arguments, items, threads, SUMS * target.vector_bits // 8)
        self._b_slot = self._invocation.slot("b") or 0
        self.run: Run = self._run_on_next_copy if workload.cold else self._invocation.run
        form = (VERSION, target.vector_bits, spec.height, *sizes.values(), items, threads, int(workload.cold))
        self.name = "-".join(map(str, form))

    def _run_on_next_copy(self) -> None:
        self._invocation.slots[self._b_slot] = next(self._places)
        self._invocation.run()


def _rows_like(workload: Workload) -> int:
    """That give about as much arithmetic for each byte of weights. Unpacking codes and scales takes some too."""
    encoding, rows = workload.encoding, workload.problem.rows
    if not encoding.is_grouped:
        return rows
    return ceil_div(8 * rows, encoding.bits) + (1 if encoding.bits == 8 else 3)


def _target() -> Target:
    """From the CPU alone, so that a new instruction set among the kernels does not change it."""
    cpu = host()
    for feature, bits in (("avx512bw", 512), ("avx2", 256)):
        if feature in cpu.features:
            return Target.of(cpu, {"avx2", feature}, bits)
    return Target.of(cpu, ())


def _ones(nbytes: int) -> np.ndarray:
    data = buffers.allocate(nbytes)
    data.view(np.float32)[:] = 1
    return data

"""Timing a graph's kernels, and one graph against another."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gemm.tune.final import CONFIDENCE
from gemm.tune.statistics import Speedup
from gemm.tune.timing import MAX_SAMPLES, MIN_SAMPLES, Run, Timing, calls_per_sample, sample


@dataclass(frozen=True)
class Comparison:
    fused: Timing
    unfused: Timing
    speedup: Speedup  # of fused over unfused, from pairs of neighbouring samples
    equal: bool  # every output, to the bit; any NaN matches any NaN


def kernel_seconds(runs: Sequence[Run], budget_s: float) -> list[float]:
    """Each one's median within whole passes, so that it finds the caches as the one before it left them."""
    passes = [[sample(run, 1, time.perf_counter) for run in runs] for _ in _rounds(budget_s)]
    return [statistics.median(seconds) for seconds in zip(*passes[1:], strict=True)]


def race(fused: Run, unfused: Run, budget_s: float, equal: bool) -> Comparison:
    clock = time.perf_counter
    calls = calls_per_sample(min(sample(run, 1, clock) for run in (fused, unfused)))
    first: dict[int, float] = {}
    second: dict[int, float] = {}
    turns = [(fused, first), (unfused, second)]
    for number in _rounds(budget_s):
        for run, seconds in turns:
            run()  # so that neither pays for what the other evicted
            seconds[number] = sample(run, calls, clock)
        turns.reverse()
    timings = (Timing.of(list(seconds.values())) for seconds in (first, second))
    return Comparison(next(timings), next(timings), Speedup.of(first, second, CONFIDENCE), equal)


def _rounds(budget_s: float) -> Iterator[int]:
    """As `measure` does, goes on to five times the budget for enough samples; and gives two at least."""
    start = time.perf_counter()
    for number in range(MAX_SAMPLES):
        if number >= 2 and time.perf_counter() - start > budget_s * (5 if number <= MIN_SAMPLES else 1):
            return
        yield number

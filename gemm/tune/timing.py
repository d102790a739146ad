"""Timing one call."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from gemm.tune.statistics import median_interval

Run = Callable[[], object]
Clock = Callable[[], float]

SAMPLE_S = 2e-4  # shorter calls are batched, so that reading the clock costs under 0.1%
MIN_SAMPLES = 6  # the fewest that give a 95% interval
MAX_SAMPLES = 2000


@dataclass(frozen=True)
class Timing:
    """Seconds a call: the median of `samples` samples, and its 95% interval."""

    median_s: float
    low_s: float
    high_s: float
    samples: int

    @classmethod
    def of(cls, seconds: list[float]) -> "Timing":
        interval = median_interval(seconds)
        return cls(interval.median, interval.low, interval.high, len(seconds))


def sample(run: Run, calls: int, clock: Clock) -> float:
    """The mean seconds of `calls` calls in a row."""
    repeats = itertools.repeat(None, calls)
    start = clock()
    for _ in repeats:
        run()
    # A coarse clock may not tick, and callers divide by this.
    return max(clock() - start, 1e-9) / calls


def calls_per_sample(call_s: float) -> int:
    return math.ceil(SAMPLE_S / max(call_s, 1e-7))


def measure(run: Run, budget_s: float = 0.25, clock: Clock = time.perf_counter) -> Timing:
    """Time `run` for about `budget_s`, after a warm-up.

    A slow call may take five times the budget to reach six samples. Past that it gets fewer, and the interval is
    their whole range. The first call is never counted, as it pays for page faults and cold caches.
    """
    start = clock()
    call_s = sample(run, 1, clock)
    while clock() - start + call_s < budget_s / 10:
        call_s = sample(run, calls_per_sample(call_s), clock)
    calls = calls_per_sample(call_s)
    seconds = [sample(run, calls, clock)]
    while len(seconds) < MAX_SAMPLES and clock() - start < budget_s * (5 if len(seconds) < MIN_SAMPLES else 1):
        seconds.append(sample(run, calls, clock))
    return Timing.of(seconds)

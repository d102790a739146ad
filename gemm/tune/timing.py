"""Timing calls, alone or in turns."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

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


def calls_per_sample(call_s: float, sample_s: float = SAMPLE_S) -> int:
    return math.ceil(sample_s / max(call_s, 1e-7))


def in_turns(
    contenders: Sequence[Sequence[Run]],
    budget_s: float,
    clock: Clock = time.perf_counter,
    *,
    rewarm: bool = True,
    before_turn: Callable[[], object] | None = None,
    turn_s: float = SAMPLE_S,
    most_rounds: int = MAX_SAMPLES,
    overrun: float = 5,
) -> list[np.ndarray]:
    """The one timing loop. Each contender is a pass of calls, and gets each call's seconds as [round][call].

    The first pass is never counted, as it pays for page faults and cold caches. Slow passes may take `overrun` times
    the budget to reach six rounds. A short pass is repeated to fill `turn_s`. With `rewarm`, one of several contenders
    starts each turn with a pass that is not timed, so that it does not pay for what the others evicted.
    """
    start, indices = clock(), range(len(contenders))
    pass_s = [sum(_turn(runs, 1, clock)) for runs in contenders]
    while clock() - start + sum(pass_s) < budget_s / 10:
        pass_s = [sum(_turn(contenders[index], calls_per_sample(pass_s[index]), clock)) for index in indices]
    repeats = [calls_per_sample(seconds, turn_s) for seconds in pass_s]
    rounds: list[list[list[float]]] = [[] for _ in contenders]
    for done in range(most_rounds):
        if done and clock() - start >= budget_s * (overrun if done < MIN_SAMPLES else 1):
            break
        # Forwards, then backwards, then from the next one on: each follows every other equally often.
        for index in [(done // 2 + place) % len(indices) for place in indices][:: -1 if done % 2 else 1]:
            if before_turn:
                before_turn()
            if rewarm and len(contenders) > 1:
                _turn(contenders[index], 1, clock)
            rounds[index].append(_turn(contenders[index], repeats[index], clock))
    return [np.array(seconds) for seconds in rounds]


def _turn(runs: Sequence[Run], repeats: int, clock: Clock) -> list[float]:
    if len(runs) == 1:
        return [sample(runs[0], repeats, clock)]
    return np.median([[sample(run, 1, clock) for run in runs] for _ in range(repeats)], axis=0).tolist()


def measure(run: Run, budget_s: float = 0.25, clock: Clock = time.perf_counter) -> Timing:
    """With fewer than six samples, the interval is their whole range."""
    return Timing.of(in_turns([[run]], budget_s, clock)[0][:, 0].tolist())

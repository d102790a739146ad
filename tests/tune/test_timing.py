import random

import pytest

from gemm.tune.statistics import median_interval
from gemm.tune.timing import measure


class Calls:
    """A clock that costs 100 ns to read, and a call whose first run is 50 times as slow as the rest."""

    def __init__(self, seconds):
        self.seconds, self.now, self.count = seconds, 0.0, 0

    def clock(self):
        self.now += 1e-7
        return self.now

    def run(self):
        self.now += self.seconds * (1 if self.count else 50)
        self.count += 1


@pytest.mark.parametrize("seconds", [3e-7, 1e-5, 1e-3])
def test_neither_the_first_call_nor_the_clock_is_counted(seconds):
    calls = Calls(seconds)
    timing = measure(calls.run, 0.1, calls.clock)
    assert timing.high_s == pytest.approx(seconds, rel=1e-3)
    assert timing.samples >= 40
    assert calls.now == pytest.approx(0.1, rel=0.02)


def test_a_very_slow_call_runs_twice():
    calls = Calls(10.0)
    assert measure(calls.run, 0.25, calls.clock).samples == 1
    assert calls.count == 2


@pytest.mark.parametrize(("count", "low", "high"), [(3, 1, 3), (6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61)])
def test_interval_has_the_ranks_of_the_sign_test(count, low, high):
    interval = median_interval(range(count, 0, -1))
    assert (interval.low, interval.high) == (low, high)


def test_interval_covers_the_median_of_a_long_tailed_distribution():
    rng = random.Random(0)
    intervals = [median_interval([rng.paretovariate(1) for _ in range(30)]) for _ in range(2000)]
    assert 0.94 < sum(i.low <= 2 <= i.high for i in intervals) / 2000 < 0.98

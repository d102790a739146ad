"""Medians and their intervals. Timings have long tails, so nothing here assumes a distribution."""

import functools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Two bindings of one plan can differ by this much for good, through where their buffers happen to lie.
MARGIN = 1.005


@dataclass(frozen=True)
class Interval:
    median: float
    low: float
    high: float


@functools.cache
def _outer_rank(count: int, risk: float) -> int:
    """The largest r such that the r-th smallest of `count` samples exceeds the true median with at most this risk."""
    ways, below, rank = 1, 1, 0
    while below / 2**count <= risk:
        rank += 1
        ways = ways * (count - rank + 1) // rank
        below += ways
    return rank


def median_interval(values: Sequence[float], confidence: float = 0.95) -> Interval:
    """The sign test's interval for the median; the whole range if the values are too few for that confidence."""
    ordered = sorted(values)
    rank = max(_outer_rank(len(ordered), (1 - confidence) / 2), 1)
    return Interval(statistics.median(ordered), ordered[rank - 1], ordered[-rank])


def samples_needed(confidence: float) -> int:
    """The fewest samples whose range holds the median with this confidence."""
    return math.ceil(math.log2(2 / (1 - confidence)))


def relative_spread(values: Sequence[float]) -> float:
    """Half the interquartile range, as a share of the median."""
    if len(values) < 2:
        return 0.0
    low, median, high = statistics.quantiles(values, method="inclusive")
    return (high - low) / 2 / median


@dataclass(frozen=True)
class Speedup(Interval):
    """How many times as fast one plan is as another."""

    enough_samples: bool

    @classmethod
    def of(cls, seconds: Mapping[int, float], over: Mapping[int, float], confidence: float) -> "Speedup":
        """Compare samples by round. The two of a pair met the same machine, so its drift cancels."""
        ratios = [over[number] / value for number, value in seconds.items() if number in over]
        interval = median_interval(ratios, confidence)
        return cls(interval.median, interval.low, interval.high, len(ratios) >= samples_needed(confidence))

    @property
    def faster(self) -> bool:
        return self.enough_samples and self.low > MARGIN

    @property
    def slower(self) -> bool:
        return self.enough_samples and self.high < 1 / MARGIN

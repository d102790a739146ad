"""Medians and their intervals. Timings have long tails, so nothing here assumes a distribution."""

import functools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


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

"""Timing contestants in turns, so that drift hits all alike."""

import functools
import math
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from gemm.tune import in_turns

Name = TypeVar("Name", bound=Hashable)


def take_turns(
    runs: Mapping[Name, Callable[[], Any]], rounds: int, turn_s: float = 0.01, rest_s: float = 0
) -> dict[Name, np.ndarray]:
    """Each contestant's seconds a call, in each round. Calls that are longer than a turn may end with six rounds.

    `rest_s` lets the last contestant's threads stop spinning.
    """
    seconds = in_turns(
        [[run] for run in runs.values()],
        budget_s=2 * rounds * len(runs) * (max(turn_s, 0.001) + rest_s),
        before_turn=functools.partial(time.sleep, rest_s) if rest_s else None,
        turn_s=max(turn_s, 1e-6),
        most_rounds=rounds,
        overrun=math.inf,
    )
    return {name: times[:, 0] for name, times in zip(runs, seconds, strict=True)}


def speedup(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Above 1, ours is faster. Each ratio is taken within one round."""
    return float(np.median(theirs / ours))

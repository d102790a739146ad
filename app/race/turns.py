"""Timing contestants in turns, so that drift hits all alike."""

import random
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

Name = TypeVar("Name", bound=Hashable)


def take_turns(
    runs: Mapping[Name, Callable[[], Any]], rounds: int, turn_s: float = 0.01, rest_s: float = 0
) -> dict[Name, np.ndarray]:
    """Each contestant's median seconds per call, in each round. `rest_s` lets the last one's threads stop spinning."""
    order, shuffler = list(runs), random.Random(0)
    medians: dict[Name, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        shuffler.shuffle(order)
        for name in order:
            if rest_s:
                time.sleep(rest_s)
            run, samples = runs[name], list[float]()
            run()
            deadline = time.perf_counter() + turn_s
            while not samples or time.perf_counter() < deadline:
                start = time.perf_counter()
                run()
                samples.append(time.perf_counter() - start)
            medians[name].append(statistics.median(samples))
    return {name: np.array(values) for name, values in medians.items()}


def speedup(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Above 1, ours is faster. Each ratio is taken within one round."""
    return float(np.median(theirs / ours))

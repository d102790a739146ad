"""A search of a whole grid, to hold the tuner against. It asks no cost model and follows no leader."""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Sequence

from gemm.cpu import host
from gemm.isa import best
from gemm.plan import Plan, choose
from gemm.plan.values import ceil_div
from gemm.spec import Problem, Workload
from gemm.tune.timing import Run, calls_per_sample, sample

_GROUP = 8  # plans between two samples of the anchor
_ORDER = random.Random(0)


def grid(problem: Problem, threads: int) -> list[Plan]:
    m, n, k = problem.m, problem.n, problem.k
    values: dict[str, Sequence[object]] = {
        "kernel": [kernel.name for kernel in best(host()).kernels],
        "k_block": [k, ceil_div(k, 2), ceil_div(k, 4)],
        "n_block": [n, ceil_div(n, 3), ceil_div(n, 12), 64],
        "m_block": [m, 64, 24],
        "threads": sorted({1, threads}) if problem.macs < 1 << 22 else [threads],
        "order": ["columns", "rows"],
        "pack_a": [True, False],
        "prefetch": [0, 256],
    }
    points = (dict(zip(values, point, strict=True)) for point in itertools.product(*values.values()))
    plans = dict.fromkeys(choose(Workload(problem), host(), overrides=point) for point in points)
    # With one block across or down, both orders are the same walk.
    return [plan for plan in plans if plan.order == "columns" or (plan.n_block < n and plan.m_block < m)]


def side_by_side(runs: dict[Plan, Run], rounds: int, call_s: float) -> dict[Plan, dict[int, float]]:
    """Each plan's samples by round, taken in shuffled order."""
    samples: dict[Plan, dict[int, float]] = {plan: {} for plan in runs}
    for number in range(rounds):
        for plan in _ORDER.sample(list(runs), len(runs)):
            if call_s < 1e-3:
                runs[plan]()
            samples[plan][number] = sample(runs[plan], calls_per_sample(call_s), time.perf_counter)
    return samples


def fastest(plans: list[Plan], anchor: Plan, bind: Callable[[Plan], Run], call_s: float) -> Plan:
    """Time every plan as a ratio to `anchor`, and the better ones again, more often at each stage."""
    effort = 3 if call_s < 2e-3 else 1
    for rounds, kept in ((1, len(plans) // 6), (2, 21), (5, 6), (11, 1)):
        ratios = {}
        plans = _ORDER.sample(plans, len(plans))
        for start in range(0, len(plans), _GROUP):
            group = [*plans[start : start + _GROUP], anchor]
            samples = side_by_side({plan: bind(plan) for plan in group}, effort * rounds, call_s)
            for plan, seconds in samples.items():
                ratios[plan] = statistics.median(value / samples[anchor][number] for number, value in seconds.items())
        plans = sorted(ratios, key=ratios.__getitem__)[: max(kept, 1)]
    return plans[0]

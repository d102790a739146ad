"""A tuning's winner beside the yardstick, so that two jobs can be compared."""

import dataclasses
from typing import Any

from gemm.ops import Product, Workbench
from gemm.spec import Workload
from gemm.tune import MIN_SAMPLES, Result, measure_beside_yardstick

MOST_S = 0.25
SHARE_OF_BUDGET = 0.1
_CALLS_IN_A_ROUND = 4  # the winner and the yardstick, each after a call that warms it


def yardstick_of(product: Product, workload: Workload, result: Result) -> dict[str, Any] | None:
    """None where there is no time for a reading that could decide anything."""
    best, budget_s = result.best, min(MOST_S, SHARE_OF_BUDGET * result.budget_s)
    if result.cancelled or MIN_SAMPLES * _CALLS_IN_A_ROUND * best.median_s > budget_s:
        return None
    runner = Workbench(product, workload).prepare(best.plan)
    timing, reading = measure_beside_yardstick(runner.run, workload, best.plan.threads, budget_s)
    return (
        dataclasses.asdict(reading.scaled(best.median_s / timing.median_s)) if timing.samples >= MIN_SAMPLES else None
    )

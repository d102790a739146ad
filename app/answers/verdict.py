"""Whether one set of timings of a product is slower than another.

A run's own interval covers only the moments in which it ran. The allowances here are for what differs between two
runs; `python -m bench.compare` shows how often they err.
"""

import math
import statistics
from collections.abc import Sequence

from gemm.tune import MIN_SAMPLES, Interval, median_interval

from ..schemas.compare import Verdict
from .timings import Timed

# All are natural logarithms of a ratio of times.
LAYOUT = {"warm": 0.035, "cold": 0.12}  # where a run's buffers happen to lie; repeats average that out
LEAST_LAYOUT = 0.025
MISMATCH = 0.15  # of the yardstick's own change, as no product feels a neighbour just as it does
UNGUARDED = math.log(2)  # what a busy host can do to times that have no yardstick


def shares_yardstick(runs: Sequence[Timed]) -> bool:
    names = {run.yardstick and run.yardstick.name for run in runs}
    return len(names) == 1 and None not in names


def ratio_of(before: Sequence[Timed], after: Sequence[Timed]) -> Interval:
    """After ÷ before."""
    is_guarded = shares_yardstick([*before, *after])
    old, new = (_level([_logs(run, is_guarded) for run in side]) for side in (before, after))
    allowance = UNGUARDED
    if is_guarded:
        layout = max(LAYOUT[after[0].work.weights] * math.sqrt((1 / len(before) + 1 / len(after)) / 2), LEAST_LAYOUT)
        allowance = math.hypot(layout, MISMATCH * (_yardstick_level(after) - _yardstick_level(before)))
    change = new.median - old.median
    down = math.hypot(new.median - new.low, old.high - old.median, allowance)
    up = math.hypot(new.high - new.median, old.median - old.low, allowance)
    return Interval(math.exp(change), math.exp(change - down), math.exp(change + up))


def _logs(run: Timed, is_guarded: bool) -> Interval:
    times, yardstick = run.times, run.yardstick
    if is_guarded and yardstick:
        values = [times.median_s / seconds for seconds in (yardstick.median_s, yardstick.high_s, yardstick.low_s)]
    else:
        values = [times.median_s, times.low_s, times.high_s]
    return Interval(*map(math.log, values))


def _level(runs: list[Interval]) -> Interval:
    """Several runs show their own scatter. With too few for that, each one's interval still counts."""
    between = median_interval([run.median for run in runs])
    if len(runs) >= MIN_SAMPLES:
        return between
    low, high = statistics.median(run.low for run in runs), statistics.median(run.high for run in runs)
    return Interval(between.median, min(between.low, low), max(between.high, high))


def _yardstick_level(runs: Sequence[Timed]) -> float:
    return statistics.median(math.log(run.yardstick.median_s) for run in runs if run.yardstick)


def judged(before: Sequence[Timed], after: Sequence[Timed], ratio: Interval, tolerance: float) -> tuple[Verdict, str]:
    """With its reason."""
    if obstacle := _obstacle(before, after):
        return "cannot tell", obstacle
    span = f"{ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}"
    caveat = _why_unguarded(before, after)
    if ratio.low > 1 + tolerance:
        return "slower", f"Its time changed by {span}.{caveat}"
    if ratio.high < 1 / (1 + tolerance):
        return "faster", f"Its time changed by {span}.{caveat}"
    if ratio.high <= 1 + tolerance:
        return "not slower", f"Its time changed by {span}.{caveat}"
    advice = caveat or " More runs on each side, or a longer budget, narrow that."
    return "cannot tell", f"The noise leaves {span} open.{advice}"


def _obstacle(before: Sequence[Timed], after: Sequence[Timed]) -> str | None:
    old, new = before[0], after[0]
    if old.work != new.work:
        return f"The work differs: {old.work} before, and {new.work} after."
    if old.machine.kind != new.machine.kind:
        what = f"{old.machine.cpu} and {new.machine.cpu}" if old.machine.cpu != new.machine.cpu else "in their caches"
        return f"The machines differ: {what}."
    # Another version may know of more features on the same machine.
    if old.machine.version == new.machine.version and set(old.machine.features) != set(new.machine.features):
        return "The machines differ in their CPU's features."
    if not all(run.verified for run in (*before, *after)):
        return "A run's result differed from the reference, so its time means nothing."
    for side in (before, after):
        if len(side) < MIN_SAMPLES and min(run.times.samples for run in side) < MIN_SAMPLES:
            return f"A run has fewer than {MIN_SAMPLES} samples. Give it a longer budget."
    return None


def _why_unguarded(before: Sequence[Timed], after: Sequence[Timed]) -> str:
    runs = [*before, *after]
    if shares_yardstick(runs):
        return ""
    if not all(run.yardstick for run in runs):
        cause = "A timing has no yardstick"
    elif before[0].threads != after[0].threads:
        cause = f"The plans use {before[0].threads} and {after[0].threads} threads, and so do their yardsticks"
    else:
        cause = "The yardsticks differ"
    return f" {cause}, so a factor of {math.exp(UNGUARDED):.2g} is allowed for the host's load."

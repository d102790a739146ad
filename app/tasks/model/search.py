"""The searches of a job, one shape after another, each saved as it ends so that the job can be resumed."""

import contextlib
import json
import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gemm import ops
from gemm.files import home, write_atomically
from gemm.tune import Progress, Result, calibration, digest, this_machine

from ...errors import from_exception
from ...schemas.host import this_host
from ...schemas.model_tuning import ModelTuneProgress
from ..control import Control
from ..winner import yardstick_of
from . import efforts
from .allowance import LEAST_LIMIT_S, Allowance, Effort
from .layer import REFUSALS, Layer
from .outline import LEAST_SEARCH_S, SEARCH_SHARE, Entry, Outline, affordable, next_budget_s
from .passes import efforts_of_passes

FORMAT = 1
KEPT_S = 7 * 24 * 3600


def report(control: Control, fraction: float, activity: str) -> bool:
    return control.report(fraction, lambda: ModelTuneProgress(activity=activity, host=this_host()).model_dump())


def search(payload: dict[str, Any], control: Control, share: int = 0, shares: int = 1) -> dict[str, Any]:
    """Searches every `shares`-th group. `found` holds a `tuning` or a `reason` for each shape searched, by index."""
    start, cpu_start = control.clock(), time.thread_time()
    outline = Outline(payload)
    budget_s = outline.request.budget_s * SEARCH_SHARE
    allowance = Allowance(outline.request.budget_s, control.clock, control.clock() - start)
    # The share of a core that the outline got is the first sign of how busy the machine is.
    allowance.learn(Effort("outlining", max(time.thread_time() - cpu_start, 1e-3)), allowance.spent_s())
    if not calibration.stored_rates():
        with allowance.doing(efforts.CALIBRATING):
            calibration.calibrate()
    saved, waiting = SavedSearches(outline), outline.groups()[share::shares]
    passes = efforts_of_passes(outline, outline.phases)
    found = {group.entries[0].index: earlier for group in waiting if (earlier := saved.get(group.entries[0].index))}
    resumed, spent_before_s = len(found), sum(each["tuning"]["elapsed_s"] for each in found.values())
    while not control.is_cancelled():
        # The passes keep what they are now expected to need, up to half of all.
        latest_s = max(allowance.limit_s - allowance.expected_s(*passes), allowance.limit_s / 2)
        left_s = min(budget_s - spent_before_s, latest_s) - allowance.spent_s()
        waiting = [group for group in waiting if group.entries[0].index not in found]
        # However small the budget, one shape is searched if the limit allows.
        room_s = left_s if found else max(left_s, min(latest_s, LEAST_LIMIT_S) - allowance.spent_s())
        if not (groups := affordable(waiting, room_s, allowance)):
            break
        entry, spent_s = groups[0].entries[0], spent_before_s + allowance.spent_s()
        own_s = max(next_budget_s(groups, left_s, allowance), min(budget_s, LEAST_SEARCH_S))
        place = f"{len(found) - resumed + 1} of {len(found) - resumed + len(groups)}"
        activity = f"searching {entry.shape.m}x{entry.shape.n}x{entry.shape.k}, {place}"

        def progress(seen: Progress, spent_s: float = spent_s, own_s: float = own_s, activity: str = activity) -> bool:
            return report(control, SEARCH_SHARE * min(1, (spent_s + own_s * seen.fraction) / budget_s), activity)

        control.expect(entry.shape.problem.macs)
        found[entry.index] = outcome = _search_shape(entry, outline.threads, own_s, latest_s, allowance, progress)
        if "tuning" in outcome and not outcome["tuning"]["cancelled"]:
            saved.put(entry.index, outcome)
    return {
        "found": {str(index): outcome for index, outcome in found.items()},
        "resumed": resumed,
        "cancelled": control.is_cancelled(),
        "elapsed_s": allowance.spent_s(),
        "seen": allowance.seen,
    }


def _search_shape(
    entry: Entry, threads: int, budget_s: float, latest_s: float, allowance: Allowance, hook: Callable[[Progress], bool]
) -> dict[str, Any]:
    start_s, starting = allowance.spent_s(), efforts.starting_a_search(entry.workload)
    started_s = math.inf

    def progress(seen: Progress) -> bool:
        nonlocal started_s
        started_s = min(started_s, allowance.spent_s()) if seen.trials else started_s
        return hook(seen)

    try:
        layer = Layer(entry.shape, entry.form, threads)
        left_s = max(start_s + budget_s - allowance.spent_s(), min(budget_s, LEAST_SEARCH_S))
        options: dict[str, Any] = {"batch": layer.problem.batch, "a_dtype": layer.a.dtype, "cold": entry.cold}
        result = ops.tune(layer.op, entry.shape.m, left_s, progress=progress, **options)
    except REFUSALS as error:
        return {"reason": str(from_exception(error))}
    assert isinstance(result, Result)
    starting_s = min(started_s, allowance.spent_s()) - start_s
    allowance.learn(starting, starting_s)
    allowance.learn(entry.call, result.best.median_s)
    # The yardstick starts from operands of its own, which takes as long again.
    has_time = starting_s < budget_s / 4 and allowance.spent_s() + starting_s + budget_s / 10 < latest_s
    yardstick = yardstick_of(layer.op, entry.workload, result) if has_time else None
    return {"tuning": result.to_dict() | {"host": this_host().model_dump(), "yardstick": yardstick}}


class SavedSearches:
    """Those of one request on this kind of machine, whatever its budget. They go when the job ends, or after a week."""

    def __init__(self, outline: Outline) -> None:
        shapes = [(entry.shape.model_dump(), entry.form.model_dump()) for entry in outline.entries]
        self._folder = home() / "unfinished" / f"{FORMAT}-{digest([shapes, outline.threads, this_machine()])}"
        for folder in self._folder.parent.glob("*"):
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > KEPT_S:
                    shutil.rmtree(folder)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index}.json"

    def get(self, index: int) -> dict[str, Any] | None:
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads(self._path(index).read_bytes()))
        return None

    def put(self, index: int, outcome: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the resuming, not the job
            write_atomically(self._path(index), [json.dumps(outcome).encode()])

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

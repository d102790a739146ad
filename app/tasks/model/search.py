"""The searches of a job, one shape after another, each saved as it ends so that the job can be resumed."""

import contextlib
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gemm import ops
from gemm.files import home, write_atomically
from gemm.tune import Result
from gemm.tune.calibration import calibrate
from gemm.tune.machine import digest, this_machine

from ...errors import from_exception
from ...schemas.host import this_host
from ...schemas.model_tuning import ModelTuneProgress
from ..control import Control
from .layer import REFUSALS, Layer
from .outline import LEAST_SEARCH_S, SEARCH_SHARE, Entry, Outline, affordable, next_budget_s

FORMAT = 1
KEPT_S = 7 * 24 * 3600


def report(control: Control, fraction: float, activity: str) -> bool:
    return control.report(fraction, lambda: ModelTuneProgress(activity=activity, host=this_host()).model_dump())


def search(payload: dict[str, Any], control: Control, share: int = 0, shares: int = 1) -> dict[str, Any]:
    """Searches every `shares`-th group. `found` holds a `tuning` or a `reason` for each shape searched, by index."""
    start, outline = control.clock(), Outline(payload)
    calibrate()
    budget_s = outline.request.budget_s * SEARCH_SHARE
    groups = affordable(outline.groups()[share::shares], budget_s)
    saved = SavedSearches(outline)
    found = {group.entries[0].index: earlier for group in groups if (earlier := saved.get(group.entries[0].index))}
    resumed, spent_before_s = len(found), sum(each["tuning"]["elapsed_s"] for each in found.values())
    groups = [group for group in groups if group.entries[0].index not in found]
    cancelled = False
    for place, group in enumerate(groups):
        entry, spent_s = group.entries[0], spent_before_s + control.clock() - start
        if cancelled or (found and budget_s - spent_s < LEAST_SEARCH_S / 2):
            break
        own_s = max(next_budget_s(groups[place:], budget_s - spent_s), min(budget_s, LEAST_SEARCH_S))
        activity = f"searching {entry.shape.m}x{entry.shape.n}x{entry.shape.k}, {place + 1} of {len(groups)}"

        def progress(seen: Any, spent_s: float = spent_s, own_s: float = own_s, activity: str = activity) -> bool:
            return report(control, SEARCH_SHARE * min(1, (spent_s + own_s * seen.fraction) / budget_s), activity)

        control.expect(entry.shape.problem.macs)
        found[entry.index] = outcome = _search_shape(entry, outline.threads, own_s, progress)
        if "tuning" in outcome and not outcome["tuning"]["cancelled"]:
            saved.put(entry.index, outcome)
        cancelled = control.is_cancelled()
    return {
        "found": {str(index): outcome for index, outcome in found.items()},
        "resumed": resumed,
        "cancelled": cancelled,
        "elapsed_s": control.clock() - start,
    }


def _search_shape(entry: Entry, threads: int, budget_s: float, progress: Callable[[Any], bool]) -> dict[str, Any]:
    try:
        layer = Layer(entry.shape, entry.form, threads)
        options: dict[str, Any] = {
            "batch": layer.problem.batch,
            "a_dtype": layer.a.dtype,
            "cold": entry.cold,
            "progress": progress,
        }
        result = ops.tune(layer.op, entry.shape.m, budget_s, **options)
    except REFUSALS as error:
        return {"reason": str(from_exception(error))}
    assert isinstance(result, Result)
    return {"tuning": result.to_dict() | {"host": this_host().model_dump()}}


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

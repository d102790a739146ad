"""The result of a job: each shape's plan, the passes, and what they mean in a few sentences."""

import contextlib
from typing import Any

from gemm.plan import Plan
from gemm.tune import records
from gemm.tune.machine import this_machine

from ...errors import refusal
from ...importers.listing import PACKED_B
from ...importers.shapes import INTEGER_TYPES, assumptions, int8_note
from ...schemas.host import this_host
from ...schemas.model_tuning import ModelTuneResult, Pass, RuntimePass, TunedShape
from ...schemas.tune import Interval
from ..control import Control
from .outline import SEARCH_SHARE, Outline
from .passes import CancelledError, PassTimer
from .search import SavedSearches, report


def conclude(payload: dict[str, Any], searched: list[dict[str, Any]], control: Control) -> dict[str, Any]:
    """`searched` holds what `search` gave for each share. A cancelled job keeps its winners, and times no pass."""
    start, outline = control.clock(), Outline(payload)
    found = {int(index): outcome for part in searched for index, outcome in part["found"].items()}
    outcomes = _search_outcomes(outline, found)
    passes: list[Pass] = []
    notes: list[str] = []
    cancelled = True
    if not any(part["cancelled"] for part in searched):
        with contextlib.suppress(CancelledError):
            _time_passes(outline, outcomes, passes, notes, control)
            cancelled = False
            _forget_losers(outcomes)
            SavedSearches(outline).discard()
    shapes = [
        TunedShape.model_validate(
            {"shape": entry.shape, "problem": vars(entry.shape.problem), "workload": entry.workload}
            | outcomes[entry.index]
        )
        for entry in outline.entries
    ]
    if all(shape.status == "failed" for shape in shapes):
        raise refusal("shapes.0", str(shapes[0].reason))
    return ModelTuneResult(
        summary=_summary(passes, shapes, cancelled),
        passes=passes,
        shapes=shapes,
        notes=list(dict.fromkeys(_notes(outline, passes) + notes)),
        host=this_host(),
        machine=this_machine(),  # type: ignore[arg-type]
        threads=outline.threads,
        budget_s=outline.request.budget_s,
        elapsed_s=max(part["elapsed_s"] for part in searched) + control.clock() - start,
        resumed=sum(part["resumed"] for part in searched),
        cancelled=cancelled,
    ).model_dump(mode="json")


def _search_outcomes(outline: Outline, found: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    outcomes: dict[int, dict[str, Any]] = {
        entry.index: {"status": "model", "plan": entry.plan.to_dict()} for entry in outline.entries
    }
    for group in outline.groups():
        searched, *alike = group.entries
        outcome = found.get(searched.index, {})
        if "tuning" in outcome:
            plan = outcome["tuning"]["best"]["plan"]
            outcomes[searched.index] = {"status": "tuned", "plan": plan, "tuning": outcome["tuning"]}
            outcomes |= {entry.index: {"status": "shared", "plan": plan} for entry in alike}
        elif outcome:
            outcomes[searched.index] = {"status": "failed", "plan": None, "reason": outcome["reason"]}
    return outcomes


def _time_passes(
    outline: Outline, outcomes: dict[int, dict[str, Any]], passes: list[Pass], notes: list[str], control: Control
) -> None:
    """Adds to `outcomes`, `passes` and `notes` as it goes, so that a cancel keeps the passes that are done."""
    winners = {
        index: Plan(**outcome["plan"] | {"warnings": ()})
        for index, outcome in outcomes.items()
        if outcome["status"] in ("tuned", "shared")
    }
    share = (1 - SEARCH_SHARE) / len(outline.phases)
    for place, (phase, entries) in enumerate(outline.phases.items()):

        def progress(fraction: float, place: int = place, phase: str = phase) -> bool:
            return report(control, SEARCH_SHARE + share * (place + fraction), f"timing {phase or 'the pass'}")

        timer = PassTimer(outline.threads, control, progress)
        if timed := timer.run(entries, winners, share * outline.request.budget_s):
            passes.append(timed)
        notes += timer.notes
        for index, outcome in timer.outcomes.items():
            if outcomes[index]["status"] == "failed" and "before_s" in outcome:  # it runs, but could not be searched
                outcome["status"] = "model"
            outcomes[index] |= outcome


def _forget_losers(outcomes: dict[int, dict[str, Any]]) -> None:
    """A winner that lost in the pass must not serve the library either."""
    for outcome in outcomes.values():
        if outcome["status"] == "model" and (record_id := outcome.get("tuning", {}).get("record_id")):
            outcome["tuning"] = outcome["tuning"] | {"record_id": None}
            with contextlib.suppress(KeyError, OSError):
                records.delete(record_id)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _times(ratio: Interval) -> str:
    return f"{ratio.median:.2f}× ({ratio.low:.2f} to {ratio.high:.2f})"


def _against(rival: RuntimePass) -> str:
    result = "exact" if rival.exact else "not exact"
    theirs = f"its {_milliseconds(rival.total_s)} with {rival.weights} weights ({result})"
    return f"{_times(rival.speedup)} the speed of {theirs}"


def _summary(passes: list[Pass], shapes: list[TunedShape], cancelled: bool) -> list[str]:
    lines = []
    for each in passes:
        if each.onnxruntime:
            rivals = ", and ".join(map(_against, each.onnxruntime))
            lines.append(f"{_title(each)} against ONNX Runtime: {_milliseconds(each.after_s)} here, {rivals}.")
    for each in passes:
        noise = ", which is within the noise" if each.speedup.low <= 1 <= each.speedup.high else ""
        lines.append(
            f"{_title(each)}: {_milliseconds(each.before_s)} before tuning and {_milliseconds(each.after_s)} after, "
            f"{_times(each.speedup)}{noise}. Reading its {each.weights} weights alone takes "
            f"{_milliseconds(each.bandwidth_limit_s)}."
        )
    statuses = [shape.status for shape in shapes]
    meanings = {
        "tuned": "searched", "shared": "given the winner of a like shape", "model": "left with the cost model's plan",
        "failed": "could not be run",
    }  # fmt: skip
    counts = [f"{statuses.count(status)} {meaning}" for status, meaning in meanings.items() if status in statuses]
    lines.append(f"Shapes: {', '.join(counts)}.")
    if cancelled:
        lines.append("Cancelled. Run the same job again to go on from here.")
    return lines


def _title(timed: Pass) -> str:
    return timed.phase.capitalize() or "One pass"


def _notes(outline: Outline, passes: list[Pass]) -> list[str]:
    shapes = outline.request.shapes
    notes = assumptions(shapes) + ([note] if (note := int8_note(shapes)) else [])
    if any(shape.types.get("a", "int8") not in INTEGER_TYPES for shape in shapes):
        notes.append("Activations are taken to be quantized already: that step is not timed.")
    if any(shape.b_matrices > 1 for shape in shapes):
        notes.append(f"{PACKED_B} ONNX Runtime packs a batch of B in every call.")
    if any(each.onnxruntime for each in passes):
        notes.append("ONNX Runtime runs the bare products, without the bias and fused steps that our times include.")
    for each in passes:
        if each.timed_calls < each.calls:
            notes.append(f"{_title(each)}: {each.timed_calls} of {each.calls} calls were timed, and scaled up.")
        if each.timed_share < 1 - 1e-9:
            notes.append(
                f"{_title(each)}: the totals leave out shapes with about {1 - each.timed_share:.1%} of the time."
            )
    return notes

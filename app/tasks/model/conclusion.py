"""The result of a job: each shape's plan, the passes, and what they mean in a few sentences."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gemm.plan import Plan, checked_overrides
from gemm.tune import MIN_SAMPLES, records, this_machine

from ...errors import refusal
from ...importers.listing import PACKED_B
from ...importers.shapes import INTEGER_TYPES, assumptions, stand_in_notes
from ...schemas.host import this_host
from ...schemas.model_tuning import ModelTuneResult, Pass, RuntimePass, TunedShape
from ...schemas.tune import Interval
from ..control import Control
from .allowance import Allowance
from .outline import SEARCH_SHARE, Outline
from .passes import LOST_IN_THE_PASS, CancelledError, PassTimer, efforts_of_passes
from .search import SavedSearches, report

LEAST_PASS_S = 1.0
MOST_NAMED = 6
NONE_FASTER = "no other plan was shown to be faster"
TOO_LITTLE_TIME = "there was too little time to tell plans apart"
NOT_SEARCHED = "the budget did not reach it"


def conclude(payload: dict[str, Any], searched: list[dict[str, Any]], control: Control) -> dict[str, Any]:
    """`searched` holds what `search` gave for each share. A cancelled job keeps its winners, and times no pass."""
    start, outline = control.clock(), Outline(payload)
    longest = max(searched, key=lambda part: part["elapsed_s"])
    spent_s = longest["elapsed_s"] + control.clock() - start
    allowance = Allowance(outline.request.budget_s, control.clock, spent_s, longest.get("seen"))
    found = {int(index): outcome for part in searched for index, outcome in part["found"].items()}
    outcomes = _search_outcomes(outline, found)
    passes: list[Pass] = []
    notes: list[str] = []
    left_out = _unsearched(outcomes)
    cancelled = True
    if not any(part["cancelled"] for part in searched):
        with contextlib.suppress(CancelledError):
            for timer, timed in _time_passes(outline, outcomes, allowance, control):
                passes += [timed] if timed else []
                notes += timer.notes
                left_out += timer.left_out
            cancelled = False
            _forget_losers(outcomes)
            SavedSearches(outline).discard()
    shapes = [
        TunedShape.model_validate(
            {"shape": shape, "problem": vars(shape.problem), "workload": outline.forms[index]}
            | _explained(outcomes[index])
        )
        for index, shape in enumerate(outline.request.shapes)
    ]
    if all(shape.status == "failed" for shape in shapes):
        raise refusal("shapes.0", str(shapes[0].reason))
    left_out = [] if cancelled else left_out
    return ModelTuneResult(
        summary=_summary(passes, shapes, left_out, cancelled),
        left_out=left_out,
        passes=passes,
        shapes=shapes,
        notes=list(dict.fromkeys(_notes(outline, passes) + notes)),
        host=this_host(),
        machine=this_machine(),  # type: ignore[arg-type]
        threads=outline.threads,
        budget_s=outline.request.budget_s,
        elapsed_s=allowance.spent_s(),
        resumed=sum(part["resumed"] for part in searched),
        cancelled=cancelled,
    ).model_dump(mode="json")


def _search_outcomes(outline: Outline, found: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    outcomes: dict[int, dict[str, Any]] = {
        entry.index: {"status": "model", "plan": entry.plan.to_dict()} for entry in outline.entries
    }
    outcomes |= {index: {"status": "failed", "plan": None, "reason": why} for index, why in outline.refused.items()}
    for group in outline.groups():
        searched, *alike = group.entries
        outcome = found.get(searched.index, {})
        if "tuning" in outcome:
            tuning = outcome["tuning"]
            plan, model = tuning["best"]["plan"], tuning["baselines"]["model"]["plan"]
            winner = {
                "plan": plan,
                "changed": checked_overrides(_plan(plan)) != checked_overrides(_plan(model)),
                "unchanged_because": NONE_FASTER if tuning["conclusive"] else TOO_LITTLE_TIME,
            }
            outcomes[searched.index] = winner | {"status": "tuned", "tuning": tuning}
            outcomes |= {entry.index: winner | {"status": "shared"} for entry in alike}
        elif outcome:
            outcomes[searched.index] = {"status": "failed", "plan": None, "reason": outcome["reason"]}
    return outcomes


def _unsearched(outcomes: dict[int, dict[str, Any]]) -> list[str]:
    count = sum(outcome["status"] == "model" for outcome in outcomes.values())
    return [f"the search for {count} of {len(outcomes)} shapes"] if count else []


def _plan(fields: dict[str, Any]) -> Plan:
    return dataclasses.replace(Plan(**fields), warnings=())


def _time_passes(
    outline: Outline, outcomes: dict[int, dict[str, Any]], allowance: Allowance, control: Control
) -> Iterator[tuple[PassTimer, Pass | None]]:
    """One phase at a time, so that a cancel keeps those that are done. It adds to `outcomes` as it goes."""
    winners = {
        index: _plan(outcome["plan"]) for index, outcome in outcomes.items() if outcome["status"] in ("tuned", "shared")
    }
    share = (1 - SEARCH_SHARE) / max(len(outline.phases), 1)
    needs_s = [allowance.expected_s(*efforts_of_passes(outline, [phase])) for phase in outline.phases]
    for place, phase in enumerate(outline.phases):

        def progress(fraction: float, place: int = place, phase: str = phase) -> bool:
            return report(control, SEARCH_SHARE + share * (place + fraction), f"timing {phase or 'the pass'}")

        # What is left is shared by need. Of very many phases, the first get a least time, and the last none.
        left_s = allowance.limit_s - allowance.spent_s()
        own_s = min(left_s, max(left_s * needs_s[place] / sum(needs_s[place:]), LEAST_PASS_S))
        timer = PassTimer(outline, phase, allowance, allowance.spent_s() + own_s, control, progress)
        timed = timer.run(winners)
        for index, outcome in timer.outcomes.items():
            if outcomes[index]["status"] == "failed" and "before_s" in outcome:  # it runs, but could not be searched
                outcome["status"] = "model"
            outcomes[index] |= outcome
        yield timer, timed


def _explained(outcome: dict[str, Any]) -> dict[str, Any]:
    """With the reason why its plan did not change."""
    if outcome.get("changed") and outcome["status"] in ("tuned", "shared"):
        return outcome
    reason = outcome.get("reason") or outcome.get("unchanged_because", NOT_SEARCHED)
    return outcome | {"changed": False, "reason": reason}


def _forget_losers(outcomes: dict[int, dict[str, Any]]) -> None:
    """A winner that lost in the pass must not serve the library either."""
    for outcome in outcomes.values():
        if outcome["status"] == "model" and (record_id := outcome.get("tuning", {}).get("record_id")):
            outcome["tuning"] = outcome["tuning"] | {"record_id": None}
            with contextlib.suppress(KeyError, OSError):
                records.delete(record_id)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _times(ratio: Interval, rounds: int) -> str:
    spread = f"{ratio.low:.2f} to {ratio.high:.2f}" if rounds >= MIN_SAMPLES else "no interval yet"
    return f"{ratio.median:.2f}× ({spread})"


def _against(rival: RuntimePass, rounds: int) -> str:
    result = "exact" if rival.exact else "not exact"
    theirs = f"its {_milliseconds(rival.total_s)} with {rival.weights} weights ({result})"
    return f"{_times(rival.speedup, rounds)} the speed of {theirs}"


def _before_and_after(timed: Pass) -> str:
    before, after = _milliseconds(timed.before_s), _milliseconds(timed.after_s)
    if timed.finding == "no plan changed":
        return f"{after} before tuning and after, as no plan changed"
    return f"{before} before tuning and {after} after, {_times(timed.speedup, timed.rounds)}: {timed.finding}"


def _fate(shape: TunedShape) -> str:
    if shape.status == "failed":
        return "could not be run"
    if shape.changed:
        return "got a new plan" if shape.status == "tuned" else "got the new plan of a like shape"
    known = (NONE_FASTER, TOO_LITTLE_TIME, NOT_SEARCHED, LOST_IN_THE_PASS)
    return f"kept the cost model's plan, as {shape.reason if shape.reason in known else 'the search failed'}"


def _summary(passes: list[Pass], shapes: list[TunedShape], left_out: list[str], cancelled: bool) -> list[str]:
    lines = []
    for each in passes:
        if each.onnxruntime:
            rivals = ", and ".join(_against(rival, each.rounds) for rival in each.onnxruntime)
            lines.append(f"{_title(each)} against ONNX Runtime: {_milliseconds(each.after_s)} here, {rivals}.")
    for each in passes:
        reading = f"Reading its {each.weights} weights alone takes {_milliseconds(each.bandwidth_limit_s)}."
        part = f", in the {each.timed_share:.0%} of it that was timed" * (each.timed_share < 0.99)
        lines.append(f"{_title(each)}{part}: {_before_and_after(each)}. {reading}")
    fates = Counter(map(_fate, shapes))
    lines.append(f"Shapes: {'; '.join(f'{count} {fate}' for fate, count in fates.items())}.")
    if left_out:
        more = f"; and {len(left_out) - MOST_NAMED} more" * (len(left_out) > MOST_NAMED)
        lines.append(f"Left out to keep to the budget: {'; '.join(left_out[:MOST_NAMED])}{more}.")
    if not cancelled and any(shape.reason in (TOO_LITTLE_TIME, NOT_SEARCHED) for shape in shapes):
        lines.append("A larger budget may find faster plans.")
    if cancelled:
        lines.append("Cancelled. Run the same job again to go on from here.")
    return lines


def _title(timed: Pass) -> str:
    return timed.phase.capitalize() or "One pass"


def _notes(outline: Outline, passes: list[Pass]) -> list[str]:
    shapes = outline.request.shapes
    notes = assumptions(shapes) + stand_in_notes(shapes, [form.encoding for form in outline.forms])
    if any(
        entry.shape.types.get("a", "int8") not in INTEGER_TYPES and entry.form.a_dtype in INTEGER_TYPES
        for entry in outline.entries
    ):
        notes.append(
            "Activations are taken to be quantized already: that step is not timed. An a_dtype of float32 times it."
        )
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

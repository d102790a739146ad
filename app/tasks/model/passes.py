"""Times one pass through a model: every call in layer order, each with weights of its own.

The pass with the cost model's plans, the pass with the winners and ONNX Runtime's take turns, round after round.
"""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gemm.cpu import host
from gemm.lower import Binding
from gemm.plan import Plan, checked_overrides
from gemm.tune import MARGIN, MIN_SAMPLES, calibration, in_turns, median_interval

from ... import memory
from ...errors import from_exception
from ...schemas.model_tuning import Pass
from ...schemas.shape_workload import is_cold
from ..control import Control
from . import efforts, onnx_runtime
from .allowance import Allowance, Effort
from .figures import PassFigures
from .layer import MODEL_PLAN, REFUSALS, Layer
from .outline import Entry, Outline
from .sampling import call_order, held_bytes, sample

LEAST_ROUNDS, MOST_ROUNDS = 3, 40
CONTENDERS = 4
LEAST_TURN_S = 0.005
REST_S = 0.003  # for the threads of the contender before to stop spinning
LOST_IN_THE_PASS = "the search's winner was slower in the pass"

Run = Callable[[], object]


class CancelledError(Exception):
    pass


def sampled_calls(outline: Outline, entries: Sequence[Entry]) -> dict[int, int]:
    return sample(entries, outline.pass_budget_s / CONTENDERS / MIN_SAMPLES, outline.most_bytes)


def efforts_of_passes(outline: Outline, phases: Iterable[str]) -> list[Effort]:
    """For each phase's sample to be made, and to get enough rounds for an interval."""
    usual_s: dict[str, float] = {}
    for entries in (outline.phases[phase] for phase in phases):
        calls, steps = sampled_calls(outline, entries), [efforts.probing(_probed_bytes(entries))]
        for entry in entries:
            if count := calls.get(entry.index):
                steps += [efforts.making(entry.workload), efforts.copying(entry.workload).times(count)]
                steps.append(_rounds(entry.call.times(count), MIN_SAMPLES, entry.cold))
        for kind, seconds in steps:
            usual_s[kind] = usual_s.get(kind, 0) + seconds
    return [Effort(*each) for each in usual_s.items()]


def _probed_bytes(entries: Sequence[Entry]) -> int:
    return min(sum(entry.shape.count * entry.workload.weight_bytes for entry in entries), memory.of_sweep())


def _rounds(one_pass: Effort, rounds: int, cold: bool, contenders: int = 2) -> Effort:
    """A first pass is not counted, and warm weights are warmed before each turn."""
    return one_pass.times(contenders * (1 + rounds * (1 if cold else 2)))


class PassTimer:
    """Of one phase, which must end when `end_s` of the allowance are spent.

    After `run`, `outcomes` holds what was learnt of each shape, by index, as fields of a TunedShape.
    """

    def __init__(
        self,
        outline: Outline,
        phase: str,
        allowance: Allowance,
        end_s: float,
        control: Control,
        report: Callable[[float], bool],
    ) -> None:
        self._outline, self._phase, self._control, self._report = outline, phase, control, report
        self._allowance, self._start_s, self._end_s = allowance, allowance.spent_s(), end_s
        self._entries = {entry.index: entry for entry in outline.phases[phase]}
        self._cold = outline.phases[phase][0].cold
        self._layers: dict[int, Layer] = {}
        self._copies: dict[int, list[list[Binding]]] = {}  # each under the cost model's plan and under the winner
        self._one_pass = efforts.calling(0)  # through those copies
        self._held_weight_bytes = 0
        self.outcomes: dict[int, dict[str, Any]] = {}
        self.notes: list[str] = []
        self.left_out: list[str] = []  # for want of time

    def run(self, winners: Mapping[int, Plan]) -> Pass | None:
        """None if no shape could be run, or there was no time. Raises CancelledError."""
        entries, name = list(self._entries.values()), self._phase or "the pass"
        wanted = sampled_calls(self._outline, entries)
        self._make(wanted, winners)
        calls = {index: len(copies) for index, copies in self._copies.items()}
        if missing := sum(wanted[index] - calls.get(index, 0) for index in wanted if not self._has_failed(index)):
            self.left_out.append(f"{missing} of the calls in {name}" if calls else f"the timing of {name}")
        if not calls:
            return None
        order = call_order(entries, calls)
        self._control.expect(sum(self._entries[index].shape.problem.macs for index in order))
        read_bytes_per_s = self._probe(self._held_weight_bytes)
        if self._cold and not is_cold(self._held_weight_bytes, host()):
            self._cold = False
            self.notes.append(f"The calls that were timed of {name} fit in the caches; the whole would be slower.")

        before, after = zip(*(self._copies[index].pop() for index in order), strict=True)
        after = tuple(new if _differ(old, new) else old for old, new in zip(before, after, strict=True))
        if self._cold:
            after = self._without_losers(order, before, after)
        rivals = self._rivals(order)
        goal_s = self._start_s + self._outline.pass_budget_s - self._allowance.spent_s()
        turns = self._in_turns([before, after, *([rival] for rival in rivals)], goal_s, self._end_s)

        # A sampled call stands for several.
        scale = np.array([self._entries[index].shape.count / calls[index] for index in order])
        changed = {index for index, old, new in zip(order, before, after, strict=True) if new is not old}
        figures = PassFigures(np.array(order), scale, changed, before=turns[0], after=turns[1])
        for index, own in figures.shapes.items():
            self.outcomes[index] |= own
        timed = [self._entries[index] for index in calls]
        weight_bytes = sum(entry.shape.count * entry.workload.weight_bytes for entry in timed)
        runtime = []
        for rival, turn in zip(rivals, turns[2:], strict=True):
            ratios = turn[:, 0] / turns[1].sum(axis=1)
            facts = {"version": rival.version, "weights": rival.weights, "exact": rival.exact}
            speedup = dataclasses.asdict(median_interval(ratios.tolist()))
            runtime.append(facts | {"total_s": np.median(ratios) * figures.after_s, "speedup": speedup})
        return Pass.model_validate(
            {
                "phase": self._phase,
                "calls": sum(entry.shape.count for entry in entries),
                "timed_calls": len(order),
                "timed_share": min(1, sum(entry.pass_s for entry in timed) / sum(entry.pass_s for entry in entries)),
                "weight_bytes": weight_bytes,
                "weights": "cold" if self._cold else "warm",
                "rounds": len(turns[1]),
                "before_s": figures.before_s,
                "after_s": figures.after_s,
                "speedup": {name: getattr(figures.speedup, name) for name in ("median", "low", "high")},
                "finding": figures.finding,
                "bandwidth_limit_s": weight_bytes / read_bytes_per_s,
                "onnxruntime": runtime,
            }
        )

    def _check_in(self) -> None:
        if self._report(min(1, (self._allowance.spent_s() - self._start_s) / self._outline.pass_budget_s)):
            raise CancelledError

    def _has_failed(self, index: int) -> bool:
        return self.outcomes.get(index, {}).get("status") == "failed"

    def _has_time(self, *steps: Effort, added_s: float = 0, rounds: int = MIN_SAMPLES, contenders: int = 2) -> bool:
        """For these steps, and after them for rounds of a pass that is `added_s` longer."""
        one_pass = efforts.calling(self._one_pass.usual_s + added_s)
        return self._allowance.fits(self._end_s, *steps, _rounds(one_pass, rounds, self._cold, contenders))

    def _probe(self, nbytes: int) -> float:
        """The rate at which the threads read so many bytes."""
        nbytes, threads = min(nbytes, memory.of_sweep()), min(self._outline.threads, host().cores)
        with self._allowance.doing(efforts.probing(nbytes)):
            return calibration.read_bytes_per_s(nbytes, threads)

    def _make(self, wanted: Mapping[int, int], winners: Mapping[int, Plan]) -> None:
        """One call of each shape, heaviest first; then the others, so that each shape has the same part of its own."""
        later = sorted((call / count, index) for index, count in wanted.items() for call in range(1, count))
        for index in [*wanted, *(index for _, index in later)]:
            entry, made = self._entries[index], len(self._copies.get(index, ()))
            step = efforts.copying(entry.workload) if made else efforts.making(entry.workload)
            probing = efforts.probing(min(self._held_weight_bytes + entry.workload.weight_bytes, memory.of_sweep()))
            rounds = MIN_SAMPLES if made else LEAST_ROUNDS  # another shape is worth more than an interval
            if self._has_failed(index) or not self._has_time(step, probing, added_s=entry.predicted_s, rounds=rounds):
                continue
            self._check_in()
            try:
                with self._allowance.doing(step):
                    self._add_call(entry, winners.get(index))
            except REFUSALS as error:
                self.outcomes[index] = {"status": "failed", "reason": str(from_exception(error)), "plan": None}
                self._copies.pop(index, None)

    def _add_call(self, entry: Entry, winner: Plan | None) -> None:
        if is_first := entry.index not in self._layers:
            self._control.expect(entry.shape.problem.macs)
            self._layers[entry.index] = Layer(entry.shape, entry.form, self._outline.threads)
        old, new = self._layers[entry.index].bind_copy(MODEL_PLAN, winner or MODEL_PLAN)
        self._copies.setdefault(entry.index, []).append([old, new])
        self._one_pass = efforts.calling(self._one_pass.usual_s + entry.predicted_s)
        self._held_weight_bytes += entry.workload.weight_bytes
        if is_first:
            self.outcomes[entry.index] = {"plan": new.plan.to_dict()}
            # The shorter of two calls, as either may meet a disturbance.
            seconds = in_turns([[old], [new]], 0, self._control.clock, rewarm=False, turn_s=1e-9)
            self._allowance.learn(entry.call, float(np.min(seconds)))

    def _without_losers(
        self, order: list[int], before: Sequence[Binding], after: Sequence[Binding]
    ) -> tuple[Binding, ...]:
        """A search only imitates cold weights, so its winner must hold up in the pass, or the cost model's plan stays.

        These rounds are not reported: the ones that choose would flatter the choice.
        """
        changed = {index: old for index, old, new in zip(order, before, after, strict=True) if old is not new}
        if not changed:
            return tuple(after)
        if not self._has_time(_rounds(self._one_pass, MIN_SAMPLES, self._cold), rounds=LEAST_ROUNDS):
            self.left_out.append(f"the trial of the winners in {self._phase or 'the pass'}")
            return tuple(after)
        end_s = self._end_s - self._allowance.expected_s(_rounds(self._one_pass, LEAST_ROUNDS, self._cold))
        turns, losers = self._in_turns([before, after], 0, end_s), set()
        for index, old in changed.items():
            old_s, new_s = (seconds[:, np.array(order) == index].sum(axis=1) for seconds in turns)
            if len(old_s) >= LEAST_ROUNDS and median_interval((new_s / old_s).tolist()).low > MARGIN:
                losers.add(index)
                self.outcomes[index] = {"status": "model", "reason": LOST_IN_THE_PASS, "plan": old.plan.to_dict()}
        return tuple(old if index in losers else new for index, old, new in zip(order, before, after, strict=True))

    def _rivals(self, order: list[int]) -> list[onnx_runtime.RuntimeGraph]:
        """With int8 weights, as it is usually run; and where that is not exact, with uint8 weights too."""
        calls = [self._layers[index] for index in order]
        weight_bytes = self._held_weight_bytes
        held = sum(held_bytes(self._entries[index], count) for index, count in Counter(order).items())
        if obstacle := onnx_runtime.obstacle(calls, weight_bytes, self._outline.most_bytes - held):
            self.notes.append(obstacle)
            return []
        rivals: list[onnx_runtime.RuntimeGraph] = []
        loading = efforts.loading_onnx_runtime(weight_bytes)
        for weights in ("int8", "uint8"):
            self._check_in()
            if rivals and rivals[0].exact:
                break
            if not self._has_time(loading, contenders=2 + 2 * (len(rivals) + 1)):  # it may take twice as long as we do
                self.left_out.append(f"ONNX Runtime with {weights} weights in {self._phase or 'the pass'}")
                break
            try:
                with self._allowance.doing(loading):
                    rivals.append(onnx_runtime.RuntimeGraph(calls, weights, self._outline.threads))
            except Exception as error:  # its errors have no common base
                self.notes.append(f"ONNX Runtime could not run these shapes with {weights} weights: {error}"[:300])
        return rivals

    def _in_turns(self, contenders: Sequence[Sequence[Run]], goal_s: float, end_s: float) -> list[np.ndarray]:
        """For `goal_s`; and to reach the rounds that an interval needs, for as long as one can end by `end_s`."""
        round_s = self._allowance.expected_s(self._one_pass.times(len(contenders) * (1 if self._cold else 2)))
        most_s = max(end_s - self._allowance.spent_s() - round_s, LEAST_TURN_S)
        goal_s = min(max(goal_s, LEAST_TURN_S), most_s)

        def rest() -> None:
            self._check_in()
            time.sleep(REST_S)

        return in_turns(
            contenders,
            goal_s,
            self._control.clock,
            rewarm=not self._cold,
            before_turn=rest,
            turn_s=LEAST_TURN_S,
            most_rounds=MOST_ROUNDS,
            overrun=most_s / goal_s,
        )


def _differ(old: Binding, new: Binding) -> bool:
    return checked_overrides(old.plan) != checked_overrides(new.plan)

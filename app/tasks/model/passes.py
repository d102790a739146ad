"""Times one pass through a model: every call in layer order, each with weights of its own.

The pass with the model's plans, the pass with the winners and ONNX Runtime's take turns, round after round.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from gemm.cpu import host
from gemm.lower import Binding as Bound
from gemm.plan import Plan
from gemm.plan.choose import checked_overrides
from gemm.runtime.probe import read_loops
from gemm.tune.calibration import beyond_caches_bytes, calibrate
from gemm.tune.statistics import MARGIN, median_interval

from ...errors import from_exception
from ...schemas.model_tuning import Pass
from ..control import Control
from . import onnx_runtime
from .figures import PassFigures
from .layer import MODEL_PLAN, REFUSALS, Layer
from .outline import Entry

LEAST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 3, 6, 40  # six are the fewest that give a 95% interval
CONTENDERS = 4
SAMPLE_WEIGHT_BYTES = 256 << 20
MOST_BYTES = 1 << 30
MOST_CALLS = 2000
LEAST_TURN_S = 0.005
UNSAMPLED_S = 0.1  # a pass this short is timed whole, whatever the budget
REST_S = 0.003  # for the threads of the contender before to stop spinning
LOST_IN_THE_PASS = "the search's winner was slower in the pass"

Run = Callable[[], object]


class CancelledError(Exception):
    pass


def sample(entries: Sequence[Entry], seconds: float) -> tuple[dict[int, int], float]:
    """How many calls of each shape to time, by index, and those shapes' share of the predicted time.

    A model that is too large or too slow gives up the same part of each shape's calls, but stays larger than the
    caches. If that is not enough, the lightest shapes are left out.
    """
    rates = calibrate()
    call_s = {entry.index: entry.predicted_s(rates) for entry in entries}
    total_s = sum(call_s[entry.index] * entry.shape.count for entry in entries)
    weight_bytes = sum(entry.shape.count * entry.workload.weight_bytes for entry in entries)
    part = min(1, max(seconds, UNSAMPLED_S) / total_s, SAMPLE_WEIGHT_BYTES / weight_bytes)
    part = max(part, min(1, beyond_caches_bytes(host()) / weight_bytes)) if entries[0].cold else part
    part = min(part, MOST_CALLS / sum(entry.shape.count for entry in entries))
    calls: dict[int, int] = {}
    used_bytes, used_s, covered_s = 0, 0.0, 0.0
    for entry in sorted(entries, key=lambda entry: -call_s[entry.index] * entry.shape.count):
        shape, count = entry.shape, math.ceil(entry.shape.count * part)
        needed_bytes = (count + 1) * entry.workload.weight_bytes + shape.batch * shape.m * (shape.k + 8 * shape.n)
        needed_s = count * call_s[entry.index]
        fits = used_bytes + needed_bytes <= MOST_BYTES and used_s + needed_s <= 2 * max(seconds, 1, part * total_s)
        if fits or not calls:
            calls[entry.index] = count
            used_bytes, used_s = used_bytes + needed_bytes, used_s + needed_s
            covered_s += shape.count * call_s[entry.index]
    return calls, min(1, covered_s / total_s)


def call_order(entries: Sequence[Entry], calls: Mapping[int, int]) -> list[int]:
    """The file's order if it gave one. Otherwise each shape's calls are spread evenly, which is how layers repeat."""
    known = all(entry.shape.order for entry in entries)
    places = [
        (entry.shape.order[call] if known and entry.shape.order else (call + 1) / calls[entry.index], entry.index)
        for entry in entries
        for call in range(calls.get(entry.index, 0))
    ]
    return [index for _, index in sorted(places)]


class PassTimer:
    """After `run`, `outcomes` holds what was learnt of each shape, by index, as fields of a TunedShape."""

    def __init__(self, threads: int, control: Control, report: Callable[[float], bool]) -> None:
        self._threads, self._control, self._report = threads, control, report
        self.outcomes: dict[int, dict[str, Any]] = {}
        self.notes: list[str] = []

    def run(self, entries: Sequence[Entry], winners: Mapping[int, Plan], budget_s: float) -> Pass | None:
        """None if no shape could be run. Raises CancelledError."""
        start = self._control.clock()
        calls, timed_share = sample(entries, budget_s / CONTENDERS / USUAL_ROUNDS)
        layers, bound = self._bind(entries, calls, winners)
        if not layers:
            return None
        order = [index for index in call_order(entries, calls) if index in layers]
        before, after = zip(*(bound[index].pop() for index in order), strict=True)
        after = tuple(new if _differ(old, new) else old for old, new in zip(before, after, strict=True))
        if entries[0].cold:
            after = self._without_losers(order, before, after)
        rivals = self._rivals([layers[index] for index in order])
        turns = self._race([before, after, *([rival] for rival in rivals)], start, budget_s, cold=entries[0].cold)

        # A sampled call stands for several.
        scale = np.array([layers[index].shape.count / calls[index] for index in order])
        changed = {index for index, old, new in zip(order, before, after, strict=True) if new is not old}
        figures = PassFigures(np.array(order), scale, changed, before=turns[0], after=turns[1])
        for index, own in figures.shapes.items():
            self.outcomes[index] |= own
        weight_bytes = sum(
            entry.shape.count * entry.workload.weight_bytes for entry in entries if entry.index in layers
        )
        runtime = []
        for rival, turn in zip(rivals, turns[2:], strict=True):
            ratios = turn[:, 0] / turns[1].sum(axis=1)
            facts = {"version": rival.version, "weights": rival.weights, "exact": rival.exact}
            runtime.append(facts | {"total_s": np.median(ratios) * figures.after_s, "speedup": _interval(ratios)})
        return Pass.model_validate(
            {
                "phase": entries[0].shape.phase,
                "calls": sum(entry.shape.count for entry in entries),
                "timed_calls": len(order),
                "timed_share": timed_share * _share_that_ran(entries, calls, layers),
                "weight_bytes": weight_bytes,
                "weights": "cold" if entries[0].cold else "warm",
                "rounds": len(turns[1]),
                "before_s": figures.before_s,
                "after_s": figures.after_s,
                "speedup": {name: getattr(figures.speedup, name) for name in ("median", "low", "high")},
                "finding": figures.finding,
                "bandwidth_limit_s": weight_bytes / read_bytes_per_s(weight_bytes, self._threads),
                "onnxruntime": runtime,
            }
        )

    def _check_in(self, fraction: float = 0.0) -> None:
        if self._report(fraction):
            raise CancelledError

    def _bind(
        self, entries: Sequence[Entry], calls: Mapping[int, int], winners: Mapping[int, Plan]
    ) -> tuple[dict[int, Layer], dict[int, list[list[Any]]]]:
        layers, bound = {}, {}
        for entry in (entry for entry in entries if entry.index in calls):
            self._check_in()
            self._control.expect(calls[entry.index] * entry.shape.problem.macs)
            try:
                layer = Layer(entry.shape, entry.form, self._threads)
                plans = MODEL_PLAN, winners.get(entry.index, MODEL_PLAN)
                bound[entry.index] = [layer.bind_copy(*plans) for _ in range(calls[entry.index])]
            except REFUSALS as error:
                self.outcomes[entry.index] = {"status": "failed", "reason": str(from_exception(error)), "plan": None}
            else:
                layers[entry.index] = layer
                self.outcomes[entry.index] = {"plan": bound[entry.index][0][1].plan.to_dict()}
        self._control.expect(sum(calls[index] * layer.problem.macs for index, layer in layers.items()))
        return layers, bound

    def _without_losers(self, order: list[int], before: Sequence[Bound], after: Sequence[Bound]) -> tuple[Bound, ...]:
        """A search only imitates cold weights, so its winner must hold up in the pass, or the model's plan stays.

        These rounds are not reported: the ones that choose would flatter the choice.
        """
        changed = {index: old for index, old, new in zip(order, before, after, strict=True) if _differ(old, new)}
        if not changed:
            return tuple(after)
        rounds = []
        for number in range(USUAL_ROUNDS):
            self._check_in()
            step = -1 if number % 2 else 1
            rounds.append([_run_through(runs) for runs in (before, after)[::step]][::step])
        seconds, losers = np.array(rounds), set()
        for index, old in changed.items():
            old_s, new_s = seconds[:, :, np.array(order) == index].sum(axis=2).T
            if median_interval((new_s / old_s).tolist()).low > MARGIN:
                losers.add(index)
                self.outcomes[index] = {"status": "model", "reason": LOST_IN_THE_PASS, "plan": old.plan.to_dict()}
        return tuple(old if index in losers else new for index, old, new in zip(order, before, after, strict=True))

    def _rivals(self, calls: Sequence[Layer]) -> list[onnx_runtime.RuntimeGraph]:
        """With int8 weights, as it is usually run; and where that is not exact, with uint8 weights too."""
        if any(layer.a.dtype.kind == "f" for layer in calls):
            return []
        if not onnx_runtime.is_installed():
            self.notes.append("To compare with ONNX Runtime, install gemmtune's extra `models`")
            return []
        if (
            sum(layer.problem.multi * layer.problem.k * layer.problem.n for layer in calls)
            > onnx_runtime.MOST_WEIGHT_BYTES
        ):
            self.notes.append("The weights are too large for a comparison with ONNX Runtime.")
            return []
        rivals: list[onnx_runtime.RuntimeGraph] = []
        for weights in ("int8", "uint8"):
            self._check_in()
            try:
                if not (rivals and rivals[0].exact):
                    rivals.append(onnx_runtime.RuntimeGraph(calls, weights, self._threads))
            except Exception as error:  # its errors have no common base
                self.notes.append(f"ONNX Runtime could not run these shapes with {weights} weights: {error}"[:300])
        return rivals

    def _race(
        self, contenders: Sequence[Sequence[Run]], start: float, budget_s: float, *, cold: bool
    ) -> list[np.ndarray]:
        """For each contender, the seconds of each of its calls in each round."""
        first_s = [_run_through(runs).sum() for runs in contenders]
        repeats = math.ceil(LEAST_TURN_S / max(min(first_s), 1e-5))
        turns: list[list[np.ndarray]] = [[] for _ in contenders]
        while _goes_on(len(turns[0]), used := (self._control.clock() - start) / budget_s):
            # Our two take turns at following ONNX Runtime, after which our threads are slow to wake.
            step = -1 if len(turns[0]) % 2 else 1
            for place in (*range(2)[::step], *range(2, len(contenders))[::step]):
                self._check_in(min(1, used))
                time.sleep(REST_S)
                if not cold:
                    _run_through(contenders[place])
                turns[place].append(np.median([_run_through(contenders[place]) for _ in range(repeats)], axis=0))
        return [np.array(rounds) for rounds in turns]


def _differ(old: Bound, new: Bound) -> bool:
    return checked_overrides(old.plan) != checked_overrides(new.plan)


def _goes_on(rounds: int, budget_used: float) -> bool:
    """A pass may take three times its budget to reach the usual rounds. With fewer, an interval is the whole range."""
    return rounds < (MOST_ROUNDS if budget_used < 1 else USUAL_ROUNDS if budget_used < 3 else LEAST_ROUNDS)


def _share_that_ran(entries: Sequence[Entry], calls: Mapping[int, int], layers: Mapping[int, Layer]) -> float:
    seconds = {entry.index: entry.shape.count * entry.predicted_s() for entry in entries if entry.index in calls}
    return sum(value for index, value in seconds.items() if index in layers) / sum(seconds.values())


def _run_through(runs: Sequence[Run]) -> np.ndarray:
    clock = time.perf_counter
    marks = [clock()]
    for run in runs:
        run()
        marks.append(clock())
    return np.maximum(np.diff(marks), 1e-9)


def _interval(ratios: np.ndarray) -> dict[str, float]:
    return dataclasses.asdict(median_interval(ratios.tolist()))


def read_bytes_per_s(nbytes: int, threads: int) -> float:
    """The best rate at which the threads together read a buffer of this size, or of one well beyond the caches."""
    threads = min(threads, host().cores)
    size = min(nbytes, 2 * beyond_caches_bytes(host())) // threads
    best = 0.0
    with ThreadPoolExecutor(threads) as pool:
        for loops in list(zip(*(read_loops(size) for _ in range(threads)), strict=True)) * 3:
            repeats = math.ceil((64 << 20) / loops[0][1])  # long enough that waking the threads does not count
            start = time.perf_counter()
            list(pool.map(_run_through, (list(itertools.repeat(run, repeats)) for run, _ in loops)))
            best = max(best, repeats * sum(work for _, work in loops) / (time.perf_counter() - start))
    return best

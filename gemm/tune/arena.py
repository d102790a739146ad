"""Where candidates are checked and timed, against a budget."""

import math
import random
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from gemm.plan.values import Plan
from gemm.runtime import WrongResultError
from gemm.tune.timing import Clock, Run, calls_per_sample, sample

SHORT_CALL_S = 5e-4  # feels what ran before it, so each sample starts with a call that is not timed
SLOW_CALL_S = 5e-3  # feels neither a cold start nor sleeping threads, so every call is a sample
REPORT_EVERY_S = 0.05


@dataclass(frozen=True)
class Runner:
    """A plan that is ready to run."""

    run: Run
    is_exact: Callable[[], bool]  # asked straight after the first run


Prepare = Callable[[Plan], Runner]


@dataclass(frozen=True)
class Progress:
    m: int
    fraction: float
    phase: str  # search or final
    trials: int
    best: Plan | None
    best_s: float | None

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        del fields["best_s"]
        return fields | {"best": self.best and {"plan": self.best.to_dict(), "median_s": self.best_s}}


class Budget:
    """The seconds that a tuning may take. They start now."""

    def __init__(self, total_s: float, clock: Clock = time.perf_counter) -> None:
        self.total_s = total_s
        self.clock = clock
        self._start = clock()

    def spent_s(self) -> float:
        return self.clock() - self._start

    def left_s(self) -> float:
        return self.total_s - self.spent_s()

    def refund(self, seconds: float) -> None:
        self._start += seconds


@dataclass(eq=False)
class Entrant:
    """A candidate, and what has been seen of it."""

    plan: Plan
    runner: Runner | None = None
    dropped: tuple[str, str] | None = None  # status and reason, if its time does not count
    compile_s: float = 0.0
    call_s: float = math.inf  # the shortest seen
    logs: list[float] = field(default_factory=list)  # of the search's samples, less the drift of their rounds
    score: float = math.inf  # their median
    final: dict[int, float] = field(default_factory=dict)  # the final's samples, by round

    @property
    def sample_s(self) -> float:
        """What one more sample would take of the budget."""
        return self.call_s * (calls_per_sample(self.call_s) + (self.call_s < SHORT_CALL_S))

    @property
    def hope(self) -> float:
        """The score at its kindest. A disturbance only ever adds time, and may have hit most of a few samples."""
        return sorted(self.logs)[len(self.logs) // 4]

    def note(self, log_seconds: float) -> None:
        self.logs.append(log_seconds)
        self.score = statistics.median(self.logs)


def round_s(entrants: Iterable[Entrant]) -> float:
    return sum(entrant.sample_s for entrant in entrants)


class Arena:
    """`pause` is called between samples, off the budget, and returns True to cancel."""

    def __init__(self, prepare: Prepare, budget: Budget, pause: Callable[[], bool]) -> None:
        self.entrants: dict[Plan, Entrant] = {}
        self.cancelled = False
        self._prepare = prepare
        self._budget = budget
        self._pause = pause
        self._paused_at = -math.inf
        self._warm_threads: int | None = None  # of the last call; None if other work has run since
        self._order = random.Random(0)

    def admit(self, plan: Plan) -> Entrant:
        """Build a plan and check its output, unless that is done. It has a runner afterwards only if it passed."""
        if plan in self.entrants:
            return self.entrants[plan]
        self._offer_pause()
        entrant, clock = Entrant(plan), self._budget.clock
        start = clock()
        try:
            runner = self._prepare(plan)
            entrant.compile_s = clock() - start
            entrant.call_s = sample(runner.run, 1, clock)
            if runner.is_exact():
                if entrant.call_s < SHORT_CALL_S:  # the first call says too little to size a batch
                    entrant.call_s = min(entrant.call_s, sample(runner.run, 1, clock))
                entrant.runner = runner
            else:
                entrant.dropped = "wrong", "its output differs from the reference"
        except WrongResultError as error:
            entrant.dropped = "wrong", str(error)
        except (ValueError, RuntimeError, MemoryError) as error:
            entrant.dropped = "failed", str(error) or type(error).__name__
        self._warm_threads = None
        self.entrants[plan] = entrant
        return entrant

    def round(self, entrants: Iterable[Entrant]) -> dict[Entrant, float]:
        """One sample of each, in shuffled order so that none always follows the same one."""
        order = list(entrants)
        self._order.shuffle(order)
        return {entrant: self._sample(entrant) for entrant in order}

    def _sample(self, entrant: Entrant) -> float:
        assert entrant.runner
        self._offer_pause()
        disturbed = self._warm_threads != entrant.plan.threads
        if entrant.call_s < (SLOW_CALL_S if disturbed else SHORT_CALL_S):
            entrant.runner.run()
        self._warm_threads = entrant.plan.threads
        seconds = sample(entrant.runner.run, calls_per_sample(entrant.call_s), self._budget.clock)
        entrant.call_s = min(entrant.call_s, seconds)
        return seconds

    def _offer_pause(self) -> None:
        budget = self._budget
        if budget.spent_s() - self._paused_at < REPORT_EVERY_S:
            return
        start = budget.clock()
        try:
            self.cancelled |= self._pause()
        finally:
            budget.refund(budget.clock() - start)
            self._paused_at = budget.spent_s()
            self._warm_threads = None

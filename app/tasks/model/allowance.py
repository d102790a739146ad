"""A job's seconds, and what its steps are expected to take of them.

Packing, compiling and checking cannot be cut short. So each begins only if it is expected to end in time: it has a
usual duration, from its sizes, and the steps so far have shown how much slower this machine is today.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

LEAST_LIMIT_S = 5.0  # a smaller budget shortens the searches and the rounds, but must still leave time to compile


class Effort(NamedTuple):
    kind: str  # steps of one kind are slowed alike
    usual_s: float  # on an idle, fast core

    def times(self, count: float) -> "Effort":
        return Effort(self.kind, count * self.usual_s)


Seen = dict[str, tuple[float, float]]  # for each kind of step: the usual seconds of those done, and the real ones


class Allowance:
    """`spent_s` and `seen` are those of an earlier part of the job."""

    def __init__(
        self,
        budget_s: float,
        clock: Callable[[], float],
        spent_s: float = 0.0,
        seen: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self.limit_s = max(budget_s, LEAST_LIMIT_S)
        self.seen: Seen = dict(seen or {})
        self._clock, self._start = clock, clock() - spent_s

    def spent_s(self) -> float:
        return self._clock() - self._start

    def expected_s(self, *efforts: Effort) -> float:
        return sum(effort.usual_s * self._slowness(effort.kind) for effort in efforts)

    def fits(self, end_s: float, *efforts: Effort) -> bool:
        return self.spent_s() + self.expected_s(*efforts) <= end_s

    @contextlib.contextmanager
    def doing(self, effort: Effort) -> Iterator[None]:
        start = self._clock()
        yield
        self.learn(effort, self._clock() - start)

    def learn(self, effort: Effort, seconds: float) -> None:
        usual_s, real_s = self.seen.get(effort.kind, (0.0, 0.0))
        self.seen[effort.kind] = usual_s + effort.usual_s, real_s + seconds

    def _slowness(self, kind: str) -> float:
        """Never under 1: that one step found its code in the cache says nothing of the next."""
        alike = [self.seen[kind]] if kind in self.seen else list(self.seen.values())
        return max(1, sum(real_s for _, real_s in alike) / sum(usual_s for usual_s, _ in alike)) if alike else 1

"""How a running task reports progress, learns that it is cancelled, and lets others measure."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from .turn import Turn

Result = dict[str, Any]

REPORT_EVERY_S = 0.2
SLOWEST_MACS_PER_S = 2e8  # a small board, running a kernel several times and then the reference


class Control:
    """Enough as it is for a task that nobody watches. A host overrides the last three methods."""

    def __init__(self, previous: Result | None = None) -> None:
        self.previous = previous  # the last result that an interrupted attempt at this job reported
        self._turn = Turn()
        self._paused_s = 0.0
        self._extra_s = 0.0
        self._reported_at = -REPORT_EVERY_S

    def report(self, progress: float, result: Result | Callable[[], Result] | None = None) -> bool:
        """Call between trials, with the share done and the best so far. True means: stop, and return what you have.

        It is cheap, as most reports are dropped; a `result` that is costly to build can be given as a function.
        Any measurement that waits for the machine runs before this returns.
        """
        if time.monotonic() - self._reported_at >= REPORT_EVERY_S:
            self.publish(min(max(progress, 0.0), 1.0), result() if callable(result) else result)
            self._reported_at = time.monotonic()
        if self._turn.is_wanted():
            self._turn.release()
            self._wait_for_turn()
        return self.is_cancelled()

    def clock(self) -> float:
        """Seconds, not counting those given to other measurements. Budgets are kept by this clock."""
        return time.perf_counter() - self._paused_s

    def expect(self, macs: int) -> None:
        """Say how large the product at hand is, so that its long silences are not taken for a hang."""
        self._extra_s = macs / SLOWEST_MACS_PER_S
        self.announce(waiting=False, extra_s=self._extra_s)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self._turn:
            self._wait_for_turn()
            yield

    def _wait_for_turn(self) -> None:
        start = time.perf_counter()
        self.announce(waiting=True, extra_s=0.0)
        self._turn.take()
        self.announce(waiting=False, extra_s=self._extra_s)
        self._paused_s += time.perf_counter() - start

    def publish(self, progress: float, result: Result | None) -> None:
        """Pass on the share done, and the best so far if there is one."""

    def announce(self, waiting: bool, extra_s: float) -> None:
        """Pass on that the task waits for the machine, or that it works and may be silent for `extra_s` longer."""

    def is_cancelled(self) -> bool:
        return False

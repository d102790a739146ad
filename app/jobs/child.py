"""A worker process: `python -m gemmtune.jobs.child FD LOG_LEVEL` runs the tasks that arrive on a socket."""

import contextlib
import faulthandler
import logging
import signal
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

from .. import logs
from ..errors import ServiceError, from_exception
from ..tasks import run_task
from ..tasks.control import Control, Result

HEARTBEAT_S = 0.5
LONGEST_WAIT_S = 3600.0  # for the machine, which a large product can hold for minutes


class PipeControl(Control):
    def __init__(self, pipe: Connection, previous: Result | None) -> None:
        super().__init__(previous)
        self._pipe = pipe
        self._cancelled = False

    def publish(self, progress: float, result: Result | None) -> None:
        self._pipe.send(("progress", progress, result))

    def announce(self, waiting: bool, extra_s: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._pipe.send(("alive", extra_s))
        if waiting:
            deadline = time.monotonic() + LONGEST_WAIT_S
            signal.signal(signal.SIGALRM, lambda *_: self._still_waiting(deadline))
            signal.setitimer(signal.ITIMER_REAL, HEARTBEAT_S, HEARTBEAT_S)

    def _still_waiting(self, deadline: float) -> None:
        """Interrupts the wait for the machine, to show that this process has not hung itself."""
        if time.monotonic() > deadline:
            raise ServiceError(503, "another process that shares GEMMTUNE_HOME has held the machine for an hour")
        self._pipe.send(("alive", 0.0))

    def is_cancelled(self) -> bool:
        if not self._cancelled and self._pipe.poll():
            self._cancelled = self._pipe.recv() == ("cancel",)
        return self._cancelled


def serve_one(pipe: Connection) -> None:
    kind, *task = pipe.recv()
    if kind == "task":  # else a cancel that came after its task had ended
        pipe.send(("ended", outcome(pipe, *task)))


def outcome(pipe: Connection, name: str, payload: dict[str, Any], previous: Result | None) -> Result | ServiceError:
    try:
        return run_task(name, payload, PipeControl(pipe, previous))
    except Exception as error:
        failure = from_exception(error)
        logs.log("task failed", logging.ERROR if failure.status >= 500 else logging.DEBUG, error=error, task=name)
        return failure
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> None:
    # A terminal or a service manager signals the whole process group. The parent decides when this one ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    faulthandler.enable()
    logs.configure(sys.argv[2])
    pipe = Connection(int(sys.argv[1]))
    with contextlib.suppress(EOFError, ConnectionError):  # the parent is gone
        while True:
            serve_one(pipe)


if __name__ == "__main__":
    main()

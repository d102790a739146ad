"""A worker process: `python -m gemmtune.jobs.child FD LOG_LEVEL` runs the tasks that arrive on a socket."""

import contextlib
import faulthandler
import logging
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from .. import logs
from ..errors import from_exception
from ..tasks import run_task
from ..tasks.control import Control, Result


class PipeControl(Control):
    def __init__(self, pipe: Connection, previous: Result | None) -> None:
        super().__init__(previous)
        self._pipe = pipe
        self._cancelled = False

    def publish(self, progress: float, result: Result | None) -> None:
        self._pipe.send(("progress", progress, result))

    def announce(self, waiting: bool, extra_s: float) -> None:
        self._pipe.send(("waiting",) if waiting else ("working", extra_s))

    def is_cancelled(self) -> bool:
        if not self._cancelled and self._pipe.poll():
            self._cancelled = self._pipe.recv() == ("cancel",)
        return self._cancelled


def serve_one(pipe: Connection) -> None:
    kind, *task = pipe.recv()
    if kind == "task":  # else a cancel that came after its task had ended
        pipe.send(outcome(pipe, *task))


def outcome(pipe: Connection, name: str, payload: dict[str, Any], previous: Result | None) -> tuple[str, object]:
    try:
        return "result", run_task(name, payload, PipeControl(pipe, previous))
    except Exception as error:
        failure = from_exception(error)
        logs.log("task failed", logging.ERROR if failure.status >= 500 else logging.DEBUG, error=error, task=name)
        return "error", failure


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

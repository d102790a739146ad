"""A worker process, seen from the service: started, watched, and replaced when it crashes or hangs."""

import logging
import math
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from .. import metrics
from ..errors import ServiceError
from ..logs import log
from ..settings import Settings
from ..tasks.control import Result

POLL_S = 0.1
START_S = 30.0  # for a new process to import the engine
# A process brings these on itself, and would again. Any other signal comes from outside, as from the OOM killer.
FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP, signal.SIGSYS)


class WorkerKilledError(ServiceError):
    """The task is not known to be at fault, so it is worth another attempt."""


class Worker:
    """Runs one task at a time. Only `stop` may be called from a second thread."""

    def __init__(self, settings: Settings, role: str) -> None:
        self._settings, self._role = settings, role
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection
        self._stopped = False

    def start(self) -> None:
        """Have a live process."""
        if self._stopped:
            raise _shutting_down()
        if self._process is not None:
            if self._process.poll() is None:
                return
            self._pipe.close()
        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps files in the working directory from shadowing modules.
            command = [sys.executable, "-P", "-m", f"{__package__}.child", str(theirs.fileno())]
            self._process = subprocess.Popen(
                [*command, self._settings.log_level],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"GEMMTUNE_MAX_MEMORY_BYTES": str(self._settings.max_memory_bytes)},
            )
        # A frozen process must not block us in the middle of a message.
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _timeval(self._settings.hang_timeout_s + START_S))
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _timeval(self._settings.hang_timeout_s))
        self._pipe = Connection(ours.detach())
        self._has_spoken = False
        log("worker started", role=self._role, worker_pid=self._process.pid)

    def run(
        self,
        task: str,
        payload: dict[str, Any],
        previous: Result | None = None,
        on_progress: Callable[[float, Result | None], None] = lambda progress, result: None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> Result:
        """The task's result, or a ServiceError: its own, or one that says how the process was lost."""
        self.start()
        try:
            self._pipe.send(("task", task, payload, previous))
            outcome = self._watch(on_progress, is_cancelled)
        except (TimeoutError, BlockingIOError) as error:
            raise self._lost("hang") from error
        except (EOFError, OSError) as error:
            raise self._lost("crash") from error
        except BaseException:  # from a callback; the abandoned task's answer must not be taken for the next one's
            self._kill()
            raise
        if isinstance(outcome, ServiceError):
            raise outcome
        return outcome

    def stop(self) -> None:
        self._stopped = True
        if self._process is not None:
            self._kill()

    def _kill(self) -> int:
        assert self._process is not None
        self._process.kill()
        return self._process.wait()

    def _watch(
        self, on_progress: Callable[[float, Result | None], None], is_cancelled: Callable[[], bool]
    ) -> Result | ServiceError:
        patience_s = self._settings.hang_timeout_s + (0 if self._has_spoken else START_S)
        heard_at, told_to_cancel = time.monotonic(), False
        while True:
            if self._stopped:  # just as the process was being started
                raise EOFError
            if not told_to_cancel and is_cancelled():
                self._pipe.send(("cancel",))
                told_to_cancel = True
            if not self._pipe.poll(POLL_S):
                if time.monotonic() - heard_at > patience_s:
                    raise TimeoutError
                continue
            self._has_spoken = True
            match self._pipe.recv():
                case "ended", outcome:
                    return outcome
                case "progress", progress, result:
                    on_progress(progress, result)
                case "alive", extra_s:
                    patience_s = self._settings.hang_timeout_s + extra_s
            heard_at = time.monotonic()

    def _lost(self, reason: str) -> ServiceError:
        code = self._kill()
        if self._stopped:
            return _shutting_down()
        metrics.WORKER_FAILURES.labels(reason).inc()
        log("worker lost", logging.ERROR, role=self._role, reason=reason, code=code)
        self.start()
        if reason == "hang":
            return ServiceError(504, "the worker process hung, and was replaced (GEMMTUNE_HANG_TIMEOUT_S)")
        how = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
        kind = WorkerKilledError if code < 0 and -code not in FAULTS else ServiceError
        return kind(500, f"the worker process crashed ({how}), and was replaced")


def _timeval(seconds: float) -> bytes:
    return struct.pack("ll", math.ceil(seconds), 0)


def _shutting_down() -> ServiceError:
    return ServiceError(503, "the service is shutting down")

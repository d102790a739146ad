"""Runs the stored jobs that are meant for this machine, oldest first."""

import logging
import sqlite3
import threading
from typing import Any

from ..errors import ServiceError
from ..logs import log
from ..settings import Settings
from ..store.jobs import Jobs
from ..tasks.control import Result
from ..tasks.turn import open_lock, try_lock
from .worker import Worker, WorkerKilledError

IDLE_S = 1.0
MAX_ATTEMPTS = 5  # a job that gets its worker or the whole service killed must not do so for ever


class JobRunner:
    def __init__(self, settings: Settings, jobs: Jobs) -> None:
        self._jobs = jobs
        self._worker = Worker(settings, "jobs")
        self._thread = threading.Thread(target=self._loop, name="jobs", daemon=True)
        self._wake = threading.Event()
        self._draining = False
        self._stopped = threading.Event()
        self.storage_fault: str | None = None

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def drain(self) -> None:
        """Start no more jobs."""
        self._draining = True
        self.wake()

    def interrupt(self) -> None:
        self._stopped.set()
        self._worker.stop()

    def join(self) -> None:
        self._thread.join()
        self._worker.stop()

    def _loop(self) -> None:
        while not self._draining:
            self._wake.clear()
            try:
                if self._run_next():
                    continue
            except Exception as error:
                log("could not start a job", logging.ERROR, error=error)
            self._wake.wait(IDLE_S)

    def _run_next(self) -> bool:
        # Only the holder of this lock runs jobs. So a job that it finds "running" was left by a service that died.
        with open_lock("jobs") as lock:
            if not try_lock(lock) or (job := self._jobs.claim()) is None:
                return False
            log("job started", job=job["id"], kind=job["kind"], attempt=job["attempts"])
            self._run(job)
            return True

    def _run(self, job: dict[str, Any]) -> None:
        id = job["id"]
        if job["cancel_requested"]:
            return self._finish(id)
        if job["attempts"] > MAX_ATTEMPTS:
            return self._finish(id, error=f"the service died {MAX_ATTEMPTS} times while this job ran")
        try:
            result = self._worker.run(
                job["kind"],
                job["request"],
                job["result"],
                on_progress=lambda progress, result: self._report(id, progress, result),
                is_cancelled=lambda: self._jobs.is_cancel_requested(id),
            )
        except WorkerKilledError as error:
            if job["attempts"] < MAX_ATTEMPTS:  # it is still the oldest unfinished job, so it is claimed again
                return log("job will be tried again", logging.WARNING, job=id, reason=error.detail)
            return self._finish(id, error=f"{MAX_ATTEMPTS} workers were lost while they ran this job: {error.detail}")
        except ServiceError as error:
            return self._jobs.requeue(id) if self._stopped.is_set() else self._finish(id, error=error.detail)
        return self._finish(id, result)

    def _report(self, id: str, progress: float, result: Result | None) -> None:
        try:
            self._jobs.report(id, progress, result)
        except sqlite3.Error as error:
            log("could not store progress", logging.WARNING, job=id, reason=str(error))

    def _finish(self, id: str, result: Result | None = None, error: str | None = None) -> None:
        """On a full disk, hold the outcome until there is room."""
        while True:
            try:
                self._jobs.finish(id, result, error)
                break
            except sqlite3.OperationalError as fault:
                if self.storage_fault is None:
                    log("could not store a job's outcome; will keep trying", logging.ERROR, job=id, reason=str(fault))
                self.storage_fault = f"the outcome of job {id} waits for room on the disk ({fault})"
                if self._stopped.wait(IDLE_S):
                    return
            except (TypeError, ValueError, KeyError) as fault:
                log("a job's result cannot be stored", logging.ERROR, error=fault, job=id)
                result, error = None, "the result could not be stored; the service's log has the details"
        self.storage_fault = None
        log("job ended", job=id, reason=error)

"""The service's side of a fleet: offers the stored jobs to idle workers, and stores what comes back."""

import logging
import math
import sqlite3
import threading
import time
from collections import Counter

from gemm.tune import records
from gemm.tune.record_format import checked

from ..errors import ServiceError
from ..jobs.runner import MAX_ATTEMPTS
from ..logs import log
from ..schemas.fleet import FleetWorker
from ..store.database import Database, Row
from ..store.jobs import Jobs
from ..store.runs import tunings_in
from .broker import UNREACHABLE, Broker, News, Order, Report
from .parts import Part, Parts, due, failures, progress

TICK_S = 0.2
IDLE_S = 1.0
SILENCE_S = 2.0  # for a ticket to be taken, or for a lease to be renewed in a broker that has restarted


class Dispatcher:
    def __init__(self, broker_url: str, database: Database, jobs: Jobs) -> None:
        self._broker, self._jobs, self._parts = Broker(broker_url), jobs, Parts(database)
        self._thread = threading.Thread(target=self._loop, name="fleet", daemon=True)
        self._wake = threading.Event()
        self._stopping = False
        self._is_connected = True
        self._ordered: set[str] = set()  # the parts that the broker knows of
        self._heard_at: dict[str, float] = {}  # when each was last sent, or seen to be held

    def workers(self) -> list[FleetWorker]:
        try:
            return self._broker.workers()
        except UNREACHABLE as error:
            raise ServiceError(503, f"the fleet's broker at {self._broker.address} does not answer: {error}") from error

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """Workers carry on. Their outcomes wait in the broker."""
        self._stopping = True
        self.wake()
        self._thread.join()

    def _loop(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                self._tick()
            except Exception as error:  # such as a full disk; the broker keeps what could not be stored
                log("could not attend to the fleet", logging.ERROR, error=error)
                self._wake.wait(IDLE_S)
            self._wake.wait(TICK_S if self._ordered else IDLE_S)

    def _tick(self) -> None:
        jobs = self._parts.open_jobs()
        if not jobs and not self._ordered:
            return
        try:
            self._attend(jobs)
        except UNREACHABLE as error:
            if self._is_connected:
                log("broker unreachable", logging.WARNING, broker=self._broker.address, reason=str(error))
            self._is_connected = False
            for job in jobs:
                if job["cancel_requested"]:  # no worker can be told, so it keeps the best so far
                    self._jobs.finish(job["id"])

    def _attend(self, jobs: list[Row]) -> None:
        workers = self._broker.workers()
        if not self._is_connected:
            log("broker is back", broker=self._broker.address)
            self._is_connected = True
            self._heard_at.clear()
        idle, wanted = Counter(worker.kind for worker in workers if worker.job is None), set()
        for job in jobs:
            if not self._parts.of(job["id"]):
                self._parts.create(job, Counter(worker.kind for worker in workers))
            wanted |= self._advance(job, idle)
        if unwanted := self._ordered - wanted:
            self._broker.drop(unwanted)
            self._parts.forget_ended()
        self._ordered = wanted
        self._heard_at = {id: at for id, at in self._heard_at.items() if id in wanted}

    def _advance(self, job: Row, idle: Counter[str]) -> set[str]:
        """Gives the ids of the parts that are still wanted."""
        before = self._parts.of(job["id"])
        order: Order = "cancel" if job["cancel_requested"] else "run"
        news = self._broker.exchange({part.id: order for part in due(before)})
        self._ordered |= news.keys()
        for part in due(before):
            if not self._hear(job, part, news[part.id]):
                self._offer(job, part, idle)
        parts = self._parts.of(job["id"])
        if parts and not due(parts):
            self._finish(job, parts)
        elif parts != before:
            self._jobs.report(job["id"], progress(parts), self._parts.result(job["id"], parts))
        return {part.id for part in due(parts)}

    def _hear(self, job: Row, part: Part, news: News) -> bool:
        """Store a part's news. False if it needs a worker."""
        lease = news.outcome.lease if news.outcome else news.lease
        if lease and job["state"] == "queued":
            self._jobs.start(job["id"])
        if lease and (lease != part.lease or job["state"] == "queued"):
            self._parts.begin(part, lease)
        if news.outcome:
            self._parts.store(part, news.outcome, ended=True)
        elif news.progress and news.progress.progress != part.progress:
            self._parts.store(part, news.progress)
        if lease:
            self._heard_at[part.id] = time.monotonic()
        return lease is not None

    def _offer(self, job: Row, part: Part, idle: Counter[str]) -> None:
        """Tickets go only to kinds with an idle worker, so the order of jobs is kept here and not in the broker."""
        is_settling = part.lease or job["cancel_requested"]
        heard_at = self._heard_at.setdefault(part.id, time.monotonic() if is_settling else -math.inf)
        has_worker = idle[part.kind] > 0
        idle[part.kind] -= 1
        if time.monotonic() - heard_at < SILENCE_S:
            return
        # A spread job that is cancelled still sums up its shares, if a worker is there to do it at once.
        may_sum_up = has_worker and part.is_last and part.shares and not part.attempts
        if (job["cancel_requested"] and not may_sum_up) or part.attempts >= MAX_ATTEMPTS:
            error = None if job["cancel_requested"] else f"{part.attempts} workers were lost while they ran this job"
            self._parts.store(part, Report(lease="", progress=part.progress, error=error), ended=True)
        elif has_worker:
            self._broker.send(part.kind, self._parts.ticket(job, part))
            self._heard_at[part.id] = time.monotonic()

    def _finish(self, job: Row, parts: list[Part]) -> None:
        """A job fails only if it did on every kind."""
        id, failed = job["id"], failures(parts)
        error = "; ".join(failed.values()) if len(failed) == len(job["queue"].split()) else None
        result = None if error else self._parts.result(id, parts)
        try:
            _keep_records(result or {})
            self._jobs.finish(id, result, error)
        except (ValueError, TypeError, KeyError, AttributeError, sqlite3.IntegrityError) as fault:
            log("a job's result cannot be stored", logging.ERROR, error=fault, job=id)
            error = "a worker's result could not be stored; do it and the service have the same version?"
            self._jobs.finish(id, None, error)
        log("job ended", job=id, reason=error)


def _keep_records(result: Row) -> None:
    """So that the service can export a worker's winners. It uses them itself only if it is the same kind of machine."""
    for tuning in tunings_in(result):
        if "baselines" in tuning:  # else it is the best so far of a search that was cut off
            try:
                records.write(checked(records.from_result(tuning)))
            except OSError as error:
                log("could not store a worker's record", logging.WARNING, reason=str(error))

"""A machine of the fleet. It runs each part in the same kind of watched process as the service's own jobs."""

import contextlib
import logging
import math
import threading
import time
from dataclasses import dataclass
from importlib.metadata import version

from gemm.tune.calibration import stored_rates

from ..errors import ServiceError, from_exception
from ..jobs.worker import Worker, WorkerKilledError
from ..logs import log
from ..schemas.fleet import FleetWorker
from ..schemas.host import describe_rates, this_host
from ..schemas.model_tuning import ModelTuneRequest
from ..schemas.tune import TuneRequest
from ..settings import Settings
from ..store.database import new_id, now
from ..tasks.control import Result
from .broker import HEARTBEAT_S, TASK, UNREACHABLE, Broker, Order, Report, Ticket, queue_of
from .kinds import kind_of

REQUESTS: dict[str, type[TuneRequest | ModelTuneRequest]] = {"tune": TuneRequest, "tune_model": ModelTuneRequest}


@dataclass
class Attempt:
    ticket: Ticket
    lease: str
    order: Order = "run"
    unsent: Report | None = None


class Member:
    """Celery's thread runs the parts. The one that calls `serve` keeps in touch with the broker meanwhile."""

    def __init__(self, settings: Settings, broker: Broker) -> None:
        self._settings, self._broker = settings, broker
        host = this_host()
        self._self = FleetWorker(
            id=new_id(), kind=kind_of(host), host=host, version=version("gemmtune"), started_at=now(), job=None
        )
        self._process = Worker(settings, "fleet")
        self._attempt: Attempt | None = None
        self._changing = threading.Lock()  # so that no heartbeat renews a lease that was just given up
        self._stop_at = math.inf
        self._is_connected: bool | None = None

    def drain(self) -> None:
        """Take no more work. The part at hand gets `drain_s`, or no time at all if this is the second call."""
        self._stop_at = time.monotonic() + (0 if self._is_draining else self._settings.drain_s)

    @property
    def _is_draining(self) -> bool:
        return self._stop_at < math.inf

    def serve(self) -> None:
        """Until drained."""
        self._process.start()
        consumer = threading.Thread(target=self._consume, name="celery", daemon=True)
        consumer.start()
        try:
            while time.monotonic() < self._stop_at and (self._attempt or not self._is_draining):
                if not consumer.is_alive():
                    raise ServiceError(500, "Celery stopped taking jobs; the log has the details")
                self._beat()
                time.sleep(HEARTBEAT_S)
        finally:
            self._process.stop()
            self._end_attempt()
            with contextlib.suppress(*UNREACHABLE):
                self._broker.withdraw(self._self)
        log("stopped")

    def _consume(self) -> None:
        app = self._broker.celery
        app.set_current()  # for this thread, where the solo pool looks the task up

        @app.task(name=TASK, shared=False)
        def take(ticket: str) -> None:
            self._take(Ticket.model_validate_json(ticket))

        quietly = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat"), True)
        queues = [queue_of(self._self.kind)]
        app.WorkController(hostname=self._self.id, pool_cls="solo", concurrency=1, queues=queues, **quietly).start()

    def _beat(self) -> None:
        try:
            with self._changing:
                if attempt := self._attempt:
                    order = self._broker.hold(attempt.ticket.part, attempt.lease, self._settings.worker_timeout_s)
                    if order and attempt.order != "drop":
                        attempt.order = order
                    if attempt.order != "drop" and (report := attempt.unsent):
                        attempt.unsent = None
                        self._broker.report(attempt.ticket.part, report)
                present = {"job": attempt and attempt.ticket.job, "measured": describe_rates(stored_rates())}
                announcement = self._self.model_copy(update=present)
                self._broker.announce(announcement, self._settings.worker_timeout_s)
        except UNREACHABLE as error:
            if self._is_connected is not False:
                log("broker unreachable", logging.WARNING, broker=self._broker.address, reason=str(error))
            self._is_connected = False
        else:
            if not self._is_connected:
                log("announced", broker=self._broker.address, worker=self._self.id, kind=self._self.kind)
            self._is_connected = True

    def _take(self, ticket: Ticket) -> None:
        """A ticket that is not acted on is no loss: the service sends another."""
        attempt = Attempt(ticket, new_id())
        try:
            with self._changing:
                if self._is_draining:
                    return
                self._attempt = attempt
                if self._broker.hold(ticket.part, attempt.lease, self._settings.worker_timeout_s) in (None, "drop"):
                    return
            self._beat()
            log("job started", job=ticket.job, part=ticket.part, kind=ticket.task)
            if outcome := self._run(attempt):
                self._deliver(attempt, outcome)
                log("job ended", job=ticket.job, part=ticket.part, reason=outcome.error)
        except UNREACHABLE as error:
            log("could not take a job", logging.WARNING, job=ticket.job, reason=str(error))
        finally:
            self._end_attempt()
            if not self._is_draining:
                self._beat()

    def _run(self, attempt: Attempt) -> Report | None:
        """None if this worker is stopping or its process was killed, which leaves the part to be sent again."""
        ticket = attempt.ticket

        def keep(progress: float, result: Result | None) -> None:
            attempt.unsent = Report(lease=attempt.lease, progress=progress, result=result)

        try:
            # This machine's limits count too: it may have far less memory than the service's.
            REQUESTS[ticket.task].model_validate(ticket.request).check(self._settings)
            payload = ticket.request | ticket.step
            result = self._process.run(ticket.task, payload, ticket.previous, keep, lambda: attempt.order != "run")
        except WorkerKilledError:
            return None
        except (ServiceError, ValueError, TypeError) as error:
            if (failure := from_exception(error)).status == 503:
                return None
            return Report(lease=attempt.lease, progress=1, error=f"on {self._self.host.name}: {failure.detail}")
        return Report(lease=attempt.lease, progress=1, result=result)

    def _deliver(self, attempt: Attempt, outcome: Report) -> None:
        """Hold the outcome for as long as the broker is away. A dropped attempt was cut short, and has none."""
        while attempt.order != "drop":
            with contextlib.suppress(*UNREACHABLE):
                return self._broker.deliver(attempt.ticket.part, outcome)
            time.sleep(HEARTBEAT_S)
        return None

    def _end_attempt(self) -> None:
        with self._changing, contextlib.suppress(*UNREACHABLE):
            attempt, self._attempt = self._attempt, None
            if attempt:
                self._broker.release(attempt.ticket.part, attempt.lease)

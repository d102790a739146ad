"""The parts of a running service, and the order in which they start and stop."""

from typing import TYPE_CHECKING, Any

from starlette.requests import Request

from .errors import ServiceError, refusal
from .fleet.kinds import kinds_for
from .jobs.calls import Calls
from .jobs.runner import JobRunner
from .settings import Settings
from .store.database import Database, database_path
from .store.jobs import Jobs
from .store.models import Models
from .store.weights import Weights
from .tasks.control import Result

if TYPE_CHECKING:
    from .fleet.dispatcher import Dispatcher

NO_FLEET = "no worker has it, as this service has no fleet (GEMMTUNE_BROKER); /v1/plan predicts for another CPU"


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(database_path())
        self.jobs = Jobs(settings, self.database)
        self.weights = Weights(settings, self.database)
        self.models = Models(settings, self.database)
        self.runner = JobRunner(settings, self.jobs)
        self._calls = Calls(settings)
        self.draining = False
        self.fleet: Dispatcher | None = None
        if settings.broker:
            from .fleet import dispatcher  # needs the optional extra

            self.fleet = dispatcher.Dispatcher(settings.broker, self.database, self.jobs)

    def start(self) -> None:
        self.weights.sweep()
        self.models.sweep()
        self._calls.start()
        self.runner.start()
        if self.fleet:
            self.fleet.start()
        else:
            self.jobs.requeue_remote()

    async def call(self, task: str, payload: dict[str, Any], request: Request) -> Result:
        """Run a task in the worker, and wait for its result, on behalf of `request`."""
        self.refuse_if_draining()
        return await self._calls.run(task, payload, request)

    def submit(self, task: str, payload: dict[str, Any], label: str | None = None) -> str:
        """Store a job, and give its id. One that names a `cpu` is the fleet's. It blocks, so use a `def` route."""
        self.refuse_if_draining()
        if payload.get("cpu") is None:
            id = self.jobs.add(task, payload, label)
            self.runner.wake()
        elif self.fleet:
            id = self.jobs.add(task, payload, label, " ".join(kinds_for(payload["cpu"], self.fleet.workers())))
            self.fleet.wake()
        else:
            raise refusal("cpu", NO_FLEET)
        return id

    def drain(self) -> None:
        """Take no new work."""
        self.draining = True
        self.runner.drain()

    def interrupt(self) -> None:
        """End the work in progress: waiting callers get a 503, and the running job goes back in the queue."""
        self._calls.interrupt()
        self.runner.interrupt()

    def stop(self) -> None:
        """Wait until the work in progress has ended, or is interrupted."""
        self.drain()
        self._calls.join()
        self.runner.join()
        if self.fleet:
            self.fleet.stop()
        self.database.close()

    def refuse_if_draining(self) -> None:
        if self.draining:
            raise ServiceError(503, "the service is shutting down")

"""The parts of a running service, and the order in which they start and stop."""

from typing import Any

from gemm.files import home

from .errors import ServiceError
from .jobs.calls import Calls
from .jobs.runner import JobRunner
from .settings import Settings
from .store.database import Database
from .store.jobs import Jobs
from .store.weights import Weights
from .tasks.control import Result


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(home() / "service.sqlite3")
        self.jobs = Jobs(settings, self.database)
        self.weights = Weights(settings, self.database)
        self.runner = JobRunner(settings, self.jobs)
        self._calls = Calls(settings)
        self.draining = False

    def start(self) -> None:
        self.weights.sweep()
        self._calls.start()
        self.runner.start()

    async def call(self, task: str, payload: dict[str, Any]) -> Result:
        """Run a task in the worker, and wait for its result."""
        self.refuse_if_draining()
        return await self._calls.run(task, payload)

    def submit(self, task: str, payload: dict[str, Any], label: str | None = None) -> str:
        """Store a job for this machine, and give its id. It writes to disk, so call it from a `def` route."""
        self.refuse_if_draining()
        id = self.jobs.add(task, payload, label)
        self.runner.wake()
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
        self.database.close()

    def refuse_if_draining(self) -> None:
        if self.draining:
            raise ServiceError(503, "the service is shutting down")

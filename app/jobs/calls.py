"""Tasks whose caller waits for the answer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.requests import Request

from .. import limits, metrics
from ..settings import Settings
from ..tasks.control import Result
from .waiting import in_turn
from .worker import Worker


class Calls:
    """First come, first served. They have a process of their own, so that a crash costs no running job."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._worker = Worker(settings, "calls")
        self._thread = ThreadPoolExecutor(1, "calls")
        self._seat = asyncio.Semaphore()
        self._waiting = 0
        metrics.CALLS_WAITING.set_function(lambda: self._waiting)

    def start(self) -> None:
        self._worker.start()

    async def run(self, task: str, payload: dict[str, Any], request: Request) -> Result:
        """A task whose client leaves while it waits is dropped. One that has begun is finished."""
        limits.check(self._settings, "max_queue", "requests waiting", self._waiting + 1, 429)
        self._waiting += 1
        try:
            async with in_turn(self._seat, request):
                return await asyncio.wrap_future(self._thread.submit(self._worker.run, task, payload))
        finally:
            self._waiting -= 1

    def interrupt(self) -> None:
        self._worker.stop()

    def join(self) -> None:
        self._thread.shutdown()
        self._worker.stop()

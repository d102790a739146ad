"""gemmtune serve"""

import argparse
import asyncio
import gc
import secrets
import socket
import sqlite3
import sys
import time
from types import FrameType

import uvicorn

from gemm.files import home

from .. import logs
from ..api import create_app
from ..errors import ServiceError
from ..schemas.host import this_host
from ..service import Service
from ..settings import Settings, is_loopback
from .flags import add_settings, settings_from

SETTINGS = [name for name in Settings.model_fields if name != "worker_timeout_s"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)


def main(args: argparse.Namespace) -> None:
    settings = settings_from(args)
    machine = this_host()  # a GEMMTUNE_ISA that cannot run here ends the command, and not each request
    listener = _listen(settings)
    logs.configure(settings.log_level)
    if settings.token is None and not is_loopback(settings.host):
        settings = settings.model_copy(update={"token": secrets.token_urlsafe(24)})
        # On standard output, apart from the log, which is often shipped elsewhere.
        print(f"No token is set, so this one was generated: GEMMTUNE_TOKEN={settings.token}", flush=True)
    try:
        service = Service(settings)
    except sqlite3.Error as error:
        raise ServiceError(500, f"cannot open the database in {home()}: {error}") from error
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    logs.log("listening", url=url, home=home(), cpu=machine.cpu, isa=machine.isa)
    if sys.stdout.isatty():
        print(f"gemmtune is at {url}", flush=True)
    server = _Server(service)
    gc.freeze()  # what was imported stays, and a full collection that walks it stalls every request
    server.run([listener])


def _listen(settings: Settings) -> socket.socket:
    """Bound here, so that a port in use is reported before any stored job is taken up."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
    return listener


class _Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(uvicorn.Config(create_app(service), log_config=None, log_level="warning", access_log=False))
        self._service = service
        self._signals = 0

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, this does not raise the signal again at the end, so a drained service exits with 0."""
        self._signals += 1
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logs.log("draining", seconds=self._service.settings.drain_s)
        self._service.drain()
        self.config.timeout_graceful_shutdown = int(self._service.settings.drain_s) + 1
        ending = asyncio.create_task(self._end_work_when_time_is_up())
        await super().shutdown(sockets)
        ending.cancel()
        logs.log("stopped")

    async def _end_work_when_time_is_up(self) -> None:
        """A second signal ends the wait."""
        deadline = time.monotonic() + self._service.settings.drain_s
        while self._signals < 2 and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self._service.interrupt()

"""A real Redis server, the service and workers, each a process of its own on this machine."""

import contextlib
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys

from tests.live import events_in, serve, until
from tests.support import require

PASSWORD = "not-for-the-log"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    def __init__(self, command, log_path, **environment):
        self._log_path = log_path
        with log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                cwd=log_path.parent,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def output(self):
        return self._log_path.read_text()

    def events(self, name):
        return events_in(self.output(), name)

    def signal(self, number):
        """To it and its children."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def signal_job_process(self, number):
        os.kill(self.events("worker started")[-1]["worker_pid"], number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()


class Rack(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._program = require(shutil.which("redis-server") or shutil.which("valkey-server"), "redis-server")
        require(importlib.util.find_spec("celery"), "Celery")
        self.folder, self._port, self._started = folder, free_port(), 0
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self._port}/1"
        self.workers = []

    def _start(self, command, **environment):
        self._started += 1
        process = Process(command, self.folder / f"{self._started}.log", **environment)
        self.callback(process.kill)
        return process

    def start_broker(self):
        """It keeps nothing on disk unless it is told to SAVE."""
        options = ["--bind", "127.0.0.1", "--port", str(self._port), "--save", "", "--requirepass", PASSWORD]
        self.broker = self._start([self._program, *options])
        until(lambda: "Ready to accept" in self.broker.output(), "the broker")

    def save_broker(self):
        import redis

        with redis.Redis.from_url(self.url) as client:
            client.save()

    def start_service(self):
        self.service = self.enter_context(serve(home=self.folder / "service", broker=self.url))

    def start_worker(self, *flags, **environment):
        """With a home of its own, as on another machine."""
        command = [sys.executable, "-m", "gemmtune", "worker", "--broker", self.url, "--worker-timeout-s", "3", *flags]
        home = str(self.folder / f"home-{len(self.workers)}")
        self.workers.append(self._start(command, GEMMTUNE_HOME=home, **environment))
        return self.workers[-1]

    def listed(self, count):
        """/v1/workers, once it has this many."""

        def found():
            reply = self.service.get("/v1/workers")
            return reply.is_success and len(items := reply.json()["items"]) == count and [items]

        return until(found, f"{count} workers")[0]

    def runner_of(self, id):
        """The worker that runs the job, once it has got somewhere."""
        self.service.job_when(id, lambda job: job["progress"] > 0)
        (worker,) = self.starters_of(id)
        return worker

    def starters_of(self, id):
        return [worker for worker in self.workers for event in worker.events("job started") if event["job"] == id]

    def tune(self, cpu="all", budget_s=1, **fields):
        body = {"m": 16, "n": 64, "k": 64, "threads": 1, "cpu": cpu, "budget_s": budget_s} | fields
        return self.service.ok("/v1/tune", body)["id"]

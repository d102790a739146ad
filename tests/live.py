"""The real `gemmtune serve`, on a loopback port of its own. The `service` fixture is one that all tests share."""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np


def tensor(array):
    array = np.ascontiguousarray(array)
    return {"dtype": array.dtype.name, "shape": list(array.shape), "base64": base64.b64encode(array).decode()}


def array(sent):
    return np.frombuffer(base64.b64decode(sent["base64"]), sent["dtype"]).reshape(sent["shape"])


def until(condition, what, timeout_s=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def events_in(log, name):
    lines = [line for line in log.splitlines(keepends=True) if line[0] == "{" and line.endswith("}\n")]
    return [event for event in map(json.loads, lines) if event["event"] == name]


class LiveService(httpx.Client):
    """An HTTP client for one service, with its process, home and log."""

    def __init__(self, process, home, log_path):
        self.process, self.home, self._log_path = process, home, log_path
        self.url = until(self._url, "the service to listen")
        super().__init__(base_url=self.url, timeout=120, trust_env=False)
        self.get("/healthz")

    def _url(self):
        assert self.process.poll() is None, f"gemmtune serve ended:\n{self.output()}"
        return next((event["url"] for event in self.events("listening")), None)

    def output(self):
        return self._log_path.read_text()

    def events(self, name):
        return events_in(self.output(), name)

    def worker_pid(self, role):
        """Of the present worker for "calls" or for "jobs"."""
        return [event["worker_pid"] for event in self.events("worker started") if event["role"] == role][-1]

    def ok(self, path, body=None, **options):
        """GET, or POST `body` as JSON; the reply's JSON."""
        reply = self.get(path, **options) if body is None else self.post(path, json=body, **options)
        assert reply.is_success, reply.text
        return reply.json()

    def refused(self, path, body=None, status=422, **options):
        """The `detail` of the problem document that this request must get."""
        reply = self.get(path, **options) if body is None else self.post(path, json=body, **options)
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
        return reply.json()["detail"]

    def job_when(self, id, condition):
        return until(lambda: condition(job := self.ok(f"/v1/jobs/{id}")) and job, f"job {id}")

    def wait(self, id):
        return self.job_when(id, lambda job: job["state"] not in ("queued", "running"))

    def kill(self):
        """End the service and its workers at once, as a power cut would."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextlib.contextmanager
def serve(*flags, home=None, **settings):
    """`max_queue=2` sets GEMMTUNE_MAX_QUEUE. The home is a new one unless it is given."""
    with tempfile.TemporaryDirectory() as folder:
        home, log_path = Path(home or Path(folder, "home")), Path(folder, "log")
        environment = {f"GEMMTUNE_{name.upper()}": str(value) for name, value in (settings | {"home": home}).items()}
        with log_path.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "gemmtune", "serve", "--port", "0", *flags],
                cwd=folder,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            with contextlib.closing(LiveService(process, home, log_path)) as service:
                yield service
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

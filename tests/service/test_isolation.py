"""Crashes, hangs, restarts and full disks, with the real processes."""

import concurrent.futures
import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path

import pytest

from gemmtune.settings import Settings
from gemmtune.store.database import Database
from gemmtune.store.jobs import Jobs
from gemmtune.tasks.control import Control
from tests.live import serve, until

SMALL = {"m": 4, "n": 64, "k": 64}
LONG = {"m": 64, "n": 256, "k": 256, "budget_s": 600, "sweep": True}
SHORT = LONG | {"budget_s": 1}

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")


def start(service, body):
    """A job that is under way."""
    id = service.ok("/v1/tune", body)["id"]
    assert service.job_when(id, lambda job: job["result"] or job["error"])["state"] == "running"
    return id


def test_tasks_take_turns_and_a_long_one_lets_a_short_one_in():
    order, long = [], Control()

    def short():
        with Control().turn():
            order.append("short")

    thread = threading.Thread(target=short)
    with long.turn():
        thread.start()
        thread.join(0.1)
        order.append("long")
        until(lambda: long.report(0.5) or len(order) == 2, "the short task's turn")
        order.append("long again")
    thread.join()
    assert order == ["long", "short", "long again"]


@linux_only
def test_generated_code_runs_only_in_workers():
    def code_pages(pid):
        lines = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
        return [line[0] for line in lines if "x" in line[1] and len(line) == 5]  # executable, and of no file

    with serve() as service:
        before = code_pages(service.process.pid)
        service.ok("/v1/run", SMALL)
        service.ok("/v1/plan", SMALL)
        service.ok("/v1/host?measure=true")
        assert code_pages(service.process.pid) == before
        assert len(code_pages(service.worker_pid("calls"))) > len(before)


def test_a_run_gets_its_turn_and_a_crash_fails_only_its_own_work():
    with serve() as service, concurrent.futures.ThreadPoolExecutor() as pool:
        doomed, next_up = start(service, LONG), service.ok("/v1/tune", SMALL | {"budget_s": 0.2})["id"]
        assert service.ok("/v1/run", SMALL)["verified"]

        os.kill(service.worker_pid("calls"), signal.SIGSTOP)
        run = pool.submit(service.refused, "/v1/run", SMALL, 500)
        until(lambda: "gemmtune_calls_waiting 1" in service.get("/metrics").text, "the run to wait")
        os.kill(service.worker_pid("calls"), signal.SIGKILL)
        assert "crashed (signal 9" in run.result()
        assert service.ok(f"/v1/jobs/{doomed}")["state"] == "running"

        os.kill(service.worker_pid("jobs"), signal.SIGSEGV)
        job = service.wait(doomed)
        assert job["state"] == "failed" and "crashed (signal 11" in job["error"]
        assert service.wait(next_up)["state"] == "done"
        assert service.ok("/v1/run", SMALL)["verified"]
        assert 'gemmtune_worker_failures_total{reason="crash"} 2' in service.get("/metrics").text


def test_waiting_work_is_dropped_when_its_client_leaves():
    def until_waiting(count):
        until(lambda: f"gemmtune_calls_waiting {count}.0" in service.get("/metrics").text, f"{count} calls")

    def send():
        client, body = socket.create_connection((service.base_url.host, service.base_url.port)), json.dumps(SMALL)
        head = f"POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        return client

    with concurrent.futures.ThreadPoolExecutor() as pool, serve(max_queue=4) as service:
        os.kill(service.worker_pid("calls"), signal.SIGSTOP)
        first = pool.submit(service.ok, "/v1/run", SMALL)
        until_waiting(1)
        clients = [send() for _ in range(3)]
        until_waiting(4)
        service.refused("/v1/run", SMALL, 429)
        for client in clients:
            client.close()
        until_waiting(1)
        live = pool.submit(service.ok, "/v1/run", SMALL)
        until_waiting(2)
        os.kill(service.worker_pid("calls"), signal.SIGCONT)
        assert first.result()["verified"] and live.result()["verified"]
        assert service.ok("/v1/runs")["total"] == 2


def test_a_job_whose_worker_is_killed_is_tried_again_but_not_for_ever():
    def kill_attempt(id, attempt):
        service.job_when(id, lambda job: job["attempts"] == attempt)
        until(lambda: len(service.events("worker started")) == 2 + len(killed), "the job's worker")
        killed.append(service.worker_pid("jobs"))
        os.kill(killed[-1], signal.SIGKILL)

    killed = []
    with serve() as service:
        doomed, spared = (service.ok("/v1/tune", body)["id"] for body in (LONG, SMALL | {"budget_s": 0.2}))
        for attempt in range(1, 6):
            kill_attempt(doomed, attempt)
        kill_attempt(spared, 1)
        assert "5 workers were lost" in service.wait(doomed)["error"]
        job = service.wait(spared)
        assert (job["state"], job["attempts"]) == ("done", 2)


def test_a_hung_job_fails_and_frees_the_machine():
    """The run waits for longer than the timeout, and must not be taken for hung itself."""
    with serve(hang_timeout_s=3) as service:
        id = start(service, LONG)
        os.kill(service.worker_pid("jobs"), signal.SIGSTOP)
        assert service.ok("/v1/run", SMALL)["verified"]
        job = service.wait(id)
        assert job["state"] == "failed" and "hung" in job["error"]


def test_an_accepted_job_survives_kill_9_and_finishes_once(tmp_path):
    with serve(home=tmp_path) as service:
        running, queued = start(service, SHORT), service.ok("/v1/tune", SMALL | {"budget_s": 0.2})["id"]
        service.kill()
    # Two services on one home must not both take a job up.
    with serve(home=tmp_path) as service, serve(home=tmp_path) as other:
        jobs = [service.wait(id) for id in (running, queued)]
        assert [(job["state"], job["attempts"]) for job in jobs] == [("done", 2), ("done", 1)]
        assert sorted(run["job_id"] for run in other.ok("/v1/runs")["items"]) == sorted([running, queued])


def test_a_job_that_keeps_taking_the_service_down_is_given_up(tmp_path):
    database = Database(tmp_path / "service.sqlite3")
    jobs = Jobs(Settings(), database)
    fatal, cancelled = jobs.add("tune", LONG), jobs.add("tune", LONG)
    for id in [fatal] * 5 + [cancelled]:
        jobs.start(id)
    jobs.cancel(cancelled)
    database.close()
    with serve(home=tmp_path) as service:
        assert "died 5 times" in service.wait(fatal)["error"]
        assert service.wait(cancelled)["state"] == "cancelled"


@linux_only
def test_workers_end_when_the_api_process_is_killed():
    def has_ended(pid):
        try:
            return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    with serve() as service:
        start(service, LONG)
        service.process.kill()
        until(lambda: has_ended(service.worker_pid("calls")) and has_ended(service.worker_pid("jobs")), "the workers")


def test_sigterm_finishes_the_work_in_hand_and_keeps_the_queue(tmp_path):
    with serve(home=tmp_path, drain_s=60) as service, concurrent.futures.ThreadPoolExecutor() as pool:
        running, queued = start(service, SHORT), service.ok("/v1/tune", LONG)["id"]
        run = pool.submit(service.ok, "/v1/run", SMALL)
        until(lambda: "gemmtune_calls_waiting 1" in service.get("/metrics").text or run.done(), "the run")
        os.killpg(service.process.pid, signal.SIGTERM)
        assert run.result()["verified"]
        assert service.process.wait(60) == 0

    with serve(home=tmp_path, drain_s=0.1) as service:
        assert service.ok(f"/v1/jobs/{running}")["state"] == "done"
        service.job_when(queued, lambda job: job["result"])
        service.process.terminate()
        assert service.process.wait(60) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(service.process.pid, 0)

    with serve(home=tmp_path) as service:
        assert service.job_when(queued, lambda job: job["state"] == "running")["attempts"] == 1


@linux_only
def test_a_full_disk_gives_a_clear_error_and_loses_no_record():
    import resource

    def limit_files(pid, size):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with serve() as service:
        kept, job = service.ok("/v1/run", SMALL)["id"], start(service, SHORT)
        pids = service.process.pid, service.worker_pid("calls"), service.worker_pid("jobs")
        for pid in pids:
            limit_files(pid, 0)
        for path, body in ("/v1/run", SMALL), ("/v1/tune", SMALL), ("/v1/pack", {"b": [[1]]}):
            assert "disk" in service.refused(path, body, 507)
        until(lambda: service.get("/readyz").status_code == 503, "the job's outcome to wait for room")
        for pid in pids:
            limit_files(pid, resource.RLIM_INFINITY)
        result = service.wait(job)["result"]
        assert result["trials"] and result["record_id"] is None and "not be stored" in result["notes"][0]
        assert service.ok(f"/v1/runs/{kept}")["verified"]
        assert [service.ok(f"/v1/{table}")["total"] for table in ("runs", "jobs", "weights")] == [2, 1, 0]
        until(lambda: service.get("/readyz").status_code == 200, "the service to be ready again")


def test_a_damaged_code_cache_is_rebuilt_by_the_next_worker():
    with serve() as service:
        service.ok("/v1/run", SMALL)
        files = [path for path in (service.home / "code").rglob("*") if path.is_file()]
        assert files
        for path in files:
            path.write_bytes(path.read_bytes()[:-64] + b"\xcc" * 64)
        os.kill(pid := service.worker_pid("calls"), signal.SIGKILL)
        until(lambda: service.post("/v1/run", json=SMALL).is_success, "a new worker")
        assert service.worker_pid("calls") != pid
        assert service.ok("/v1/run", SMALL)["verified"]

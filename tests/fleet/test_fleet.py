"""One rack serves all tests, and each leaves it with two like workers."""

import signal

import pytest

from tests.fleet.rack import PASSWORD, Rack
from tests.live import until

SHAPES = [{"m": 16, "n": n, "k": k, "count": 2} for n, k in ((256, 64), (64, 256), (128, 128), (192, 64))]
LONG_S = 600


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    with Rack(tmp_path_factory.mktemp("rack")) as rack:
        rack.start_broker()
        rack.start_worker()
        rack.start_worker()
        rack.start_service()
        rack.kind = rack.listed(2)[0]["kind"]
        yield rack


def assert_done_once(rack, id, winners=1):
    job = rack.service.wait(id)
    assert (job["state"], job["error"], job["progress"]) == ("done", None, 1)
    assert rack.service.ok(f"/v1/runs?job_id={id}")["total"] == winners
    return job


def tune_shapes(rack, budget_s):
    return rack.service.ok("/v1/tune", {"shapes": SHAPES, "cpu": rack.kind, "threads": 1, "budget_s": budget_s})["id"]


def test_workers_announce_their_cpu(rack):
    host = rack.service.ok("/v1/host")
    for worker in rack.listed(2):
        assert worker["host"].items() <= host.items()
        assert worker["kind"] == rack.kind


def test_a_cpu_that_no_worker_has_is_refused(rack):
    detail = rack.service.refused("/v1/tune", {"m": 1, "n": 1, "k": 1, "cpu": "a64fx"})
    assert detail == f"cpu: no worker has 'a64fx'; ask for {rack.kind} or all"


def test_a_workers_result_has_the_form_of_a_local_one(rack):
    there, here = rack.tune(rack.kind), rack.tune(None)
    result = assert_done_once(rack, there)["result"]
    assert rack.service.ok(f"/v1/records/{result['record_id']}")["machine"] == result["machine"]
    assert result.keys() == assert_done_once(rack, here)["result"].keys()
    assert result["trials"]
    assert (len(rack.starters_of(there)), len(rack.starters_of(here))) == (1, 0)


def test_progress_arrives_and_a_cancel_keeps_the_best(rack):
    id = rack.tune(rack.kind, LONG_S, n=2048, k=2048, sweep=True)
    rack.service.job_when(id, lambda job: job["result"] and job["result"]["best"])
    assert id in [worker["job"] for worker in rack.listed(2)]
    rack.service.ok(f"/v1/jobs/{id}/cancel", {})
    job = rack.service.wait(id)
    assert job["state"] == "cancelled"
    assert job["result"]["cancelled"]
    assert job["result"]["best"]["median_s"] > 0


def test_a_many_shape_job_spreads_over_like_workers(rack):
    id = tune_shapes(rack, 6)
    shapes = rack.service.wait(id)["result"]["shapes"]
    tuned = [shape["tuning"] for shape in shapes if shape["status"] == "tuned"]
    assert_done_once(rack, id, len(tuned))
    assert len(tuned) >= 2
    assert all(tuning["host"]["cpu"] for tuning in tuned)
    assert [shape["shape"]["n"] for shape in shapes] == [shape["n"] for shape in SHAPES]
    assert len(set(rack.starters_of(id))) == 2


def test_a_cancelled_spread_job_sums_up_what_it_has(rack):
    id = tune_shapes(rack, LONG_S)
    until(lambda: len(rack.starters_of(id)) == 2, "both shares")
    rack.service.job_when(id, lambda job: job["progress"] > 0)
    rack.service.ok(f"/v1/jobs/{id}/cancel", {})
    job = rack.service.wait(id)
    assert job["state"] == "cancelled"
    assert len(job["result"]["shapes"]) == len(SHAPES)


def test_each_kind_takes_its_own_jobs_within_its_own_limits(rack):
    other = rack.start_worker("--max-dimension", "100", "--drain-s", "0.1", GEMMTUNE_ISA="portable")
    (kind,) = {worker["kind"] for worker in rack.listed(3)} - {rack.kind}
    assert "several kinds" in rack.service.refused(
        "/v1/tune", {"m": 1, "n": 1, "k": 1, "cpu": rack.listed(3)[0]["host"]["cpu"]}
    )
    both, partly, refused = rack.tune("all"), rack.tune("all", n=128), rack.tune(kind, n=128)

    machines = assert_done_once(rack, both, winners=2)["result"]["machines"]
    assert {result["host"]["isa"] for result in machines} == {"portable", rack.service.ok("/v1/host")["isa"]}
    assert all(result["host"]["isa"] == result["machine"]["isa"] for result in machines)
    assert len({record["machine"]["isa"] for record in rack.service.ok("/v1/records?m=16&n=64&k=64")["items"]}) == 2
    (failure,) = assert_done_once(rack, partly)["result"]["failures"]
    assert failure["kind"] == kind
    assert "GEMMTUNE_MAX_DIMENSION" in failure["error"]
    assert rack.service.wait(refused)["state"] == "failed"
    assert rack.starters_of(refused) == [other]

    # SIGTERM ends a worker in good order. Its job waits for another of its kind, or for a cancel.
    orphan = rack.tune(kind, LONG_S, m=100, n=100, k=100, sweep=True)
    rack.runner_of(orphan).signal(signal.SIGTERM)
    assert other.process.wait(30) == 0
    assert len(rack.service.ok("/v1/workers")["items"]) == 2
    rack.service.ok(f"/v1/jobs/{orphan}/cancel", {})
    assert rack.service.wait(orphan)["state"] in ("cancelled", "done")


def test_a_crash_of_generated_code_fails_that_job_alone(rack):
    id = rack.tune(rack.kind, LONG_S, n=2048, k=2048, sweep=True)
    rack.runner_of(id).signal_job_process(signal.SIGSEGV)
    assert "crashed (signal 11" in rack.service.wait(id)["error"]


def test_a_job_whose_process_is_killed_is_tried_again(rack):
    id = rack.tune(rack.kind, 1.5, n=1024, k=1024)
    rack.runner_of(id).signal_job_process(signal.SIGKILL)
    assert assert_done_once(rack, id)["attempts"] == 2


def test_no_job_is_lost_or_stored_twice_when_a_worker_is_killed(rack):
    ids = [rack.tune(rack.kind, 3, n=1024, k=1024), rack.tune(rack.kind), rack.tune(rack.kind)]
    rack.runner_of(ids[0]).kill()
    rack.start_worker()
    attempts = [assert_done_once(rack, id)["attempts"] for id in ids]
    assert attempts[0] == 2
    rack.listed(2)


@pytest.mark.parametrize("remembers", [False, True], ids=["empty", "from_an_old_snapshot"])
def test_no_job_is_lost_or_stored_twice_when_the_broker_restarts(rack, remembers):
    ids = [rack.tune(rack.kind, 2, n=1024, k=1024) for _ in range(3)]
    rack.runner_of(ids[0])
    if remembers:  # it will bring back tickets, orders and leases of a job that has ended
        rack.save_broker()
        assert_done_once(rack, ids[0])
    rack.broker.kill()
    assert "does not answer" in rack.service.refused("/v1/workers", status=503)
    rack.start_broker()
    for id in ids:
        assert_done_once(rack, id)
    rack.listed(2)


def test_a_job_outlives_the_service(rack):
    id = rack.tune(rack.kind, 2, n=1024, k=1024)
    worker = rack.runner_of(id)
    rack.service.kill()
    until(lambda: any(event["job"] == id for event in worker.events("job ended")), "the worker to end the job")
    logged = rack.service.output()
    rack.start_service()
    assert assert_done_once(rack, id)["attempts"] == 1
    assert not any(PASSWORD in log for log in (logged, *(worker.output() for worker in rack.workers)))

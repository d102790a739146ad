import csv
import io
import json

import pytest

PROBLEM = {"m": 24, "n": 160, "k": 96, "threads": 1}
LONG = {"m": 65, "n": 256, "k": 256, "budget_s": 600, "sweep": True}


@pytest.fixture(scope="module")
def job(service):
    reply = service.post("/v1/tune", json=PROBLEM | {"budget_s": 1, "label": "small"})
    assert (reply.status_code, reply.headers["location"]) == (202, f"/v1/jobs/{reply.json()['id']}")
    return service.wait(reply.json()["id"])


def test_a_finished_job(service, job):
    result = job["result"]
    assert (job["state"], job["progress"], job["error"]) == ("done", 1, None)
    assert result["baselines"].keys() == {"arm_gemm", "arm_gemm_real_caches", "acl_hybrid", "model"}
    assert [trial["median_s"] for trial in result["trials"] if trial["status"] == "winner"] == [
        result["best"]["median_s"]
    ]
    assert "trials" not in service.ok("/v1/jobs?state=done&label=small&m=24")["items"][0]
    [run] = service.ok(f"/v1/runs?job_id={job['id']}")["items"]
    assert (run["kind"], run["median_s"], run["machine"]) == ("tune", result["best"]["median_s"], job["machine"])


def test_a_run_takes_the_winner_unless_caches_or_a_plan_are_given(service, job):
    def plan(**fields):
        return service.ok("/v1/run", PROBLEM | fields)["plan"]

    used = plan()
    assert used == used | job["result"]["best"]["plan"] | {"source": "tuned", "warnings": []}
    assert plan(l2_bytes="1 MiB")["source"] == "model"
    assert plan(plan={"k_block": 64})["source"] == "caller"


def test_events_show_progress_and_cancel_keeps_the_best_so_far(service):
    id, seen = service.ok("/v1/tune", LONG)["id"], []
    with service.stream("GET", f"/v1/jobs/{id}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in filter(lambda line: line.startswith("data: "), stream.iter_lines()):
            seen.append(event := json.loads(line.removeprefix("data: ")))
            if event["state"] == "running" and (event["result"] or {}).get("best") and not event["cancel_requested"]:
                assert service.delete(f"/v1/jobs/{id}").status_code == 409
                service.ok(f"/v1/jobs/{id}/cancel", {})
    assert [event["progress"] for event in seen] == sorted(event["progress"] for event in seen)
    assert seen[-1] == service.ok(f"/v1/jobs/{id}")
    assert seen[-1]["state"] == "cancelled" and seen[-1]["result"]["best"]["median_s"] > 0
    assert service.ok(f"/v1/records/{seen[-1]['result']['record_id']}")["cancelled"]
    assert service.delete(f"/v1/jobs/{id}").status_code == 204
    service.refused(f"/v1/jobs/{id}/events", status=404)


def test_a_pinned_space_and_an_epilogue(service):
    body = PROBLEM | {"budget_s": 0.5, "space": {"n_block": 160}, "epilogue": [{"op": "rope", "head_dim": 32}]}
    result = service.wait(service.ok("/v1/tune", body)["id"])["result"]
    assert (result["best"]["plan"]["n_block"] >= 160, result["timed"]["epilogue"]) == (True, "rope(32)")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"budget_s": 0}, "budget_s"),
        ({"space": {"n_block": "wide"}}, "space"),
        ({"space": {"colour": 1}}, "space"),
        ({"space": {"order": "sideways"}}, "space"),
        ({"space": {"kernel": "none"}}, "space.kernel"),
        ({"space": {"threads": [1, 2]}}, "space.threads"),
        ({"epilogue": [{"op": "rope", "head_dim": 64}]}, "epilogue"),
        ({"epilogue": [{"op": "relu"}], "quant": {"multiplier": 1, "shift": 0}}, "quant.multiplier"),
        ({"cpu": "a64fx"}, "cpu"),
        ({"quant": {"c_scale": 1}}, "quant.a_scale"),
        ({"quant": {"a_scale": 1, "b_scale": [1, 2]}}, "quant.b_scale"),
    ],
)
def test_a_bad_job_is_refused_before_it_is_queued(service, fields, field):
    assert service.refused("/v1/tune", PROBLEM | fields).startswith(field)


def test_a_number_that_json_cannot_store_is_refused(service):
    text = json.dumps(PROBLEM | {"epilogue": [{"op": "addf", "rhs": [float("-inf")]}]})
    assert service.post("/v1/tune", content=text).json()["detail"].startswith("epilogue.0.rhs:")


def test_records_export(service, job):
    id, trials = job["result"]["record_id"], job["result"]["trials"]
    assert id in [record["id"] for record in service.ok("/v1/records?m=24&n=160")["items"]]
    assert service.ok("/v1/records?m=24&cpu=other")["total"] == 0
    table = service.get(f"/v1/records/export?format=csv&id={id}").text
    assert len(list(csv.DictReader(io.StringIO(table)))) == len(trials)
    assert len(service.ok(f"/v1/records/export?format=t4&id={id}")["results"]) == len(trials)
    service.refused("/v1/records/export?id=..%2Fservice", status=404)


def test_another_machines_record_is_shown_and_used_only_when_applied(service, job):
    exported = service.ok(f"/v1/records/export?id={job['result']['record_id']}")
    exported["records"][0]["machine"]["cpu"] = "Elsewhere"
    exported["records"][0]["problem"]["m"] = 25
    problem = PROBLEM | {"m": 25}
    [record] = service.ok("/v1/records/import", exported)
    assert "Elsewhere" in record["mismatch"]
    reply = service.ok("/v1/run", problem)
    assert reply["plan"]["source"] == "model" and "Elsewhere" in reply["notes"][0]

    applied = service.ok(f"/v1/records/{record['id']}/apply", {})
    assert applied["mismatch"] is None
    plan = service.ok("/v1/run", problem)["plan"]
    assert plan["source"] == "tuned" and "Elsewhere" in plan["warnings"][0]
    assert service.delete(f"/v1/records/{applied['id']}").status_code == 204
    assert service.ok("/v1/run", problem)["plan"]["source"] == "model"
    assert "records[0].created" in service.refused("/v1/records/import", {"format": 1, "records": [{"format": 1}]})

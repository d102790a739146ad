"""What holds for every route: errors, examples, limits, logs and metrics."""

import concurrent.futures
import os
import signal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.live import serve, until

ONE = {"m": 1, "n": 1, "k": 1}


def metric(service, name, **labels):
    samples = [s for family in text_string_to_metric_families(service.get("/metrics").text) for s in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def test_every_openapi_example_works_as_it_stands():
    tried = set()
    with serve() as service:
        for path, operations in service.ok("/openapi.json")["paths"].items():
            content = operations.get("post", {}).get("requestBody", {}).get("content", {})
            for example in content.get("application/json", {}).get("examples", {}).values():
                reply = service.post(path, json=example["value"])
                assert reply.is_success, (path, example, reply.text)
                assert reply.headers["content-type"] == "application/zip" or reply.json().get("verified", True)
                if reply.status_code == 202:
                    assert service.wait(reply.json()["id"])["state"] == "done"
                tried.add(path)
    assert tried >= {"/v1/plan", "/v1/pack", "/v1/run", "/v1/tune"}


@pytest.mark.parametrize("text", [b"", b"{", b"[]", b"null", b"\xff\xfe", b'{"m": "\\ud800"}', b"[" * 100_000])
def test_a_body_that_is_no_json_object(service, text):
    reply = service.post("/v1/plan", content=text)
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert reply.json().keys() == {"type", "title", "status", "detail", "errors"}
    assert reply.json()["detail"].startswith("body:")


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e999", "-1"])
def test_a_scale_must_be_finite_and_positive(service, number):
    text = f'{{"m": 1, "n": 1, "k": 1, "quant": {{"a_scale": {number}, "b_scale": 1}}}}'
    assert service.post("/v1/run", content=text).json()["detail"].startswith("quant.a_scale:")


def test_a_flood_of_unknown_fields_gets_one_short_error(service):
    assert (
        service.refused("/v1/plan", dict.fromkeys(map(str, range(1000))))
        == "body: has 1000 fields, most of them unknown"
    )


def test_json_is_read_whatever_the_content_type(service):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}  # curl -d
    assert service.post("/v1/plan", content=b'{"m": 1, "n": 1, "k": 1}', headers=headers).status_code == 200


def test_unknown_routes_and_methods(service):
    assert "/v1/nothing" in service.refused("/v1/nothing", status=404)
    service.refused("/v1/run", status=405)
    assert service.get("/v1/run").headers["allow"] == "POST"


def test_a_request_is_logged_and_counted(service):
    labels = {"route": "/v1/jobs/{id}", "method": "GET", "status": "404"}
    before = metric(service, "gemmtune_requests_total", **labels)
    id = service.get("/v1/jobs/a%0Ab").headers["x-request-id"]
    line = until(lambda: next((e for e in service.events("request") if e["request"] == id), None), "the log line")
    assert (line["path"], line["status"]) == ("/v1/jobs/a\nb", 404)
    assert metric(service, "gemmtune_requests_total", **labels) == before + 1


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("/v1/plan", ONE | {"n": 1 << 25}, "DIMENSION"),
        ("/v1/run", ONE | {"batch": 1 << 25}, "DIMENSION"),
        ("/v1/run", ONE | {"threads": 257}, "THREADS"),
        ("/v1/run", ONE | {"plan": {"threads": 257}}, "THREADS"),
        ("/v1/tune", ONE | {"space": {"threads": [1, 257]}}, "THREADS"),
        ("/v1/run", {"m": 1 << 20, "n": 1 << 20, "k": 1}, "MEMORY_BYTES"),
        ("/v1/tune", {"m": 1, "n": 1 << 20, "k": 1 << 16}, "MEMORY_BYTES"),
        ("/v1/run", {"m": 1 << 15, "n": 1 << 13, "k": 1 << 15}, "MACS"),
        ("/v1/tune", ONE | {"budget_s": 1e9}, "BUDGET_S"),
    ],
)
def test_the_default_limits(service, path, body, limit):
    assert f"GEMMTUNE_MAX_{limit}" in service.refused(path, body)


@pytest.fixture(scope="module")
def tight():
    sizes = {"max_body_bytes": "64 KiB", "max_json_bytes": 4096, "max_json_values": 1500, "max_weights_bytes": "20 KiB"}
    with serve(max_queue=2, max_weights=2, **sizes) as service:
        yield service


def test_body_limits(tight):
    def detail(content):
        reply = tight.post("/v1/run", content=content)
        assert reply.status_code == 413
        return reply.json()["detail"]

    assert "MAX_BODY_BYTES" in detail(bytes(20 << 20))
    assert "MAX_BODY_BYTES" in detail(iter([b"\x93NUMPY" + bytes(1000)] * 100))  # chunked, so of no stated length
    assert tight.refused("/v1/run", {"a": [[1]] * 200, "b": [[1] * 200]}).startswith("c, ")
    assert "MAX_JSON_BYTES" in detail(b" " * 5000)
    assert "MAX_JSON_VALUES" in detail(b'{"a": [' + b"0," * 1600 + b"0]}")


def test_limits_on_stored_weights(tight):
    assert "MAX_WEIGHTS_BYTES" in tight.refused("/v1/pack", {"b": [[1] * 1300]}, 413)  # once it is padded
    first, _ = (tight.ok("/v1/pack", {"b": [[1]]})["id"] for _ in range(2))
    assert "MAX_WEIGHTS)" in tight.refused("/v1/pack", {"b": [[1]]}, 413)
    assert len(list(tight.home.glob("weights/*"))) == 2
    tight.delete(f"/v1/weights/{first}")
    tight.ok("/v1/pack", {"b": [[1]]})


def test_a_full_queue_of_jobs(tight):
    ids = [tight.ok("/v1/tune", {"m": 64, "n": 256, "k": 256, "budget_s": 600})["id"] for _ in range(2)]
    reply = tight.post("/v1/tune", json=ONE)
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
    for id in reversed(ids):
        tight.post(f"/v1/jobs/{id}/cancel")
        assert tight.wait(id)["state"] == "cancelled"


def test_a_full_queue_of_runs_while_plans_are_still_served(tight):
    os.kill(tight.worker_pid("calls"), signal.SIGSTOP)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = [pool.submit(tight.ok, "/v1/run", {"a": [[value]], "b": [[2]]}) for value in (1, 2)]
        try:
            until(lambda: metric(tight, "gemmtune_calls_waiting") == 2, "two waiting runs")
            assert "MAX_QUEUE" in tight.refused("/v1/run", ONE, 429)
            tight.ok("/v1/plan", ONE)
        finally:
            os.kill(tight.worker_pid("calls"), signal.SIGCONT)
        assert [run.result()["c"]["base64"] for run in waiting] == ["AgAAAA==", "BAAAAA=="]

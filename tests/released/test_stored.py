"""Files that the release wrote keep opening and serving."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from tests import live
from tests.released import cases
from tests.released.cases import FILES

PLAN_FIELDS = ("kernel", "k_block", "n_block", "m_block", "threads", "order", "pack_a", "prefetch")


def as_tuned_here(record):
    """The record as the release would have written it on this host, with the id that it would have given."""
    cpu = host()
    own = {name: getattr(cpu, name) for name in record["machine"].keys() - {"cpu", "features", "isa", "generator"}}
    machine = record["machine"] | own | {"cpu": cpu.name, "features": sorted(cpu.features)}
    return record | {"machine": machine, "id": released_id(record, machine)}


def released_id(record, machine):
    key = json.dumps([record["workload"], record["threads"], machine], sort_keys=True)
    return f"{record['id'].partition('-')[0]}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def store(home, record):
    (home / "records").mkdir(exist_ok=True)
    (home / "records" / f"{record['id']}.json").write_text(json.dumps(record))
    return record


def released_record(name):
    return json.loads((FILES / "records" / f"{name}.json").read_text())


def assert_serves(record, name):
    plan = cases.tuned_op(name).plan_for(record["problem"]["m"])
    assert plan.source == "tuned"
    assert [getattr(plan, field) for field in PLAN_FIELDS] == [record["best"]["plan"][field] for field in PLAN_FIELDS]


def assert_holds(now, then, path=""):
    """Fields may be added, and none may go or change."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path}.{key} is gone"
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert now == then, path


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    monkeypatch.setenv("GEMMTUNE_ISA", "portable")
    return tmp_path


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", cases.PACKED)
def test_packed_weights(name, mmap):
    b, weights = cases.PACKED[name][1], gemm.PackedWeights.load(FILES / name, mmap=mmap)
    np.testing.assert_array_equal(weights.unpack(), b, strict=True)
    a = cases.A if b.ndim == 2 else np.stack([cases.A[None]] * len(b))
    expected = (a.astype(np.int32) - 5) @ (b if b.ndim == 2 else b[:, None]).astype(np.int32)
    np.testing.assert_array_equal(gemm.MatMul(weights, gemm.Accumulate(a_zero_point=5))(a), expected)


@pytest.mark.parametrize("name", cases.TUNED)
def test_a_record_keeps_its_id(name, home, command):
    written = released_record(name)
    assert released_id(written, written["machine"]) == written["id"]
    record = store(home, as_tuned_here(written))
    assert [each["id"] for each in json.loads(command("records", "list", "--json"))] == [record["id"]]
    (exported,) = json.loads(command("records", "export", record["id"]))["records"]
    assert_holds(exported, {key: value for key, value in record.items() if key != "format"})


@pytest.mark.parametrize("name", cases.TUNED)
def test_a_record_keeps_serving(name, home, command):
    record = store(home, as_tuned_here(released_record(name)))
    assert_serves(record, name)
    command("records", "delete", record["id"])
    assert cases.tuned_op(name).plan_for(record["problem"]["m"]).source == "model"


def test_an_export_of_records_is_imported_and_applied(home, command):
    command("records", "import", FILES / "records-export.json")
    listed = {each["id"] for each in json.loads(command("records", "list", "--json"))}
    assert listed == {released_record(name)["id"] for name in cases.TUNED}
    record = released_record("requantize")
    command("records", "apply", record["id"])
    assert_serves(record, "requantize")


def test_a_service_goes_on_from_the_releases_home(home):
    shutil.copytree(FILES / "home", home, dirs_exist_ok=True)  # with a file of the code cache
    record = store(home, as_tuned_here(released_record("accumulate")))
    replies = json.loads((FILES / "replies.json").read_text())
    with live.serve(home=home) as service:
        for path, reply in replies.items():
            assert_holds(service.ok(path), reply, path)
            assert reply["id"] in [item["id"] for item in service.ok(path.rpartition("/")[0])["items"]]
        assert service.ok(f"/v1/records/{record['id']}")["id"] == record["id"]
        weights, _, job = (reply["id"] for reply in replies.values())
        run = service.ok("/v1/run", {"a": live.tensor(cases.A), "weights": weights, "threads": 1, "budget_s": 0.01})
        np.testing.assert_array_equal(live.array(run["c"]), cases.SUMS + cases.BIAS)
        assert run["verified"]
        assert service.post("/v1/export", json={"job": job}).is_success

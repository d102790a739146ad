import copy
import csv
import dataclasses
import io
import json

import pytest

from gemm.cpu import host
from gemm.files import home
from gemm.spec import Encoding, Workload
from gemm.tune import exchange, records
from gemm.tune.winners import Winners
from tests.tune.simulated import PROBLEM, Machine, space_of

WORKLOAD = Workload(PROBLEM, threads=1)


def served(**changes):
    return Winners().plan_for(dataclasses.replace(WORKLOAD, **changes))


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def result():
    space = space_of({"k_block": [96, 192, 768]}, cpu=host())
    machine = Machine(lambda plan: 0.001 * (1 + plan.k_block / 768), wrong=lambda plan: plan.k_block == 96)
    return machine.tune(space, 1)


def foreign(result, **machine):
    record = records.from_result(copy.deepcopy(result.to_dict()))
    record["machine"] |= machine
    return record


def test_a_winner_is_found_only_for_what_it_was_tuned_for(result):
    saved = records.save(result)
    assert records.get(saved["id"]) == saved
    assert served() == result.best.plan
    assert served(problem=dataclasses.replace(PROBLEM, m=127)) is None
    assert served(encoding=Encoding.named("Q4_0")) is None
    assert served(threads=2) is None
    assert "threads 1, not 2" in records.misses(Workload(PROBLEM, threads=2))[0]
    assert records.misses(WORKLOAD) == []
    records.delete(saved["id"])
    assert records.list_records() == []


@pytest.mark.parametrize("change", [{"cpu": "Neoverse V1"}, {"l2_bytes": 1}, {"features": ["x"]}])
def test_a_foreign_record_is_shown_and_used_only_when_applied(result, change):
    [record] = exchange.import_json(exchange.to_json([foreign(result, **change)]))
    assert records.list_records() == [record]
    assert served() is None
    assert next(iter(change)) in records.misses(WORKLOAD)[0]
    applied = records.apply(record["id"])
    assert applied["machine"] == record["machine"]
    plan = served()
    assert plan == result.best.plan
    assert "another machine" in plan.warnings[0]


def test_a_kernel_that_this_host_lacks_is_never_applied(result):
    record = foreign(result, cpu="Other")
    record["best"]["plan"]["kernel"] = "hvx_vrmpy_4x64"
    [record] = exchange.import_json(json.dumps(record))
    with pytest.raises(ValueError, match="kernel"):
        records.apply(record["id"])
    assert served() is None


def test_import_keeps_the_newer_record(result):
    older = exchange.to_json([records.save(dataclasses.replace(result, verdict="older"))])
    records.save(result)
    exchange.import_json(older)
    assert [record["verdict"] for record in records.list_records()] == [result.verdict]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("format", 2),
        ("threads", 0),
        ("problem.m", "../x"),
        ("problem.n", 10**400),
        ("best.median_s", float("nan")),
        ("best.plan.k_block", -1),
        ("best.plan", None),
        ("machine.cpu", "\ud800"),
        ("created", "today"),
        ("trials", {}),
    ],
)
def test_a_bad_import_names_the_field_and_stores_nothing(result, path, value):
    bad = holder = foreign(result, cpu="Other")
    *parents, last = path.split(".")
    for parent in parents:
        holder = holder[parent]
    holder[last] = value
    with pytest.raises(ValueError, match=rf"records\[1\].{path}"):
        exchange.import_json(json.dumps([foreign(result), bad]))
    assert records.list_records() == []


@pytest.mark.parametrize("text", ["", "3", b"\xff", "[" * 100_000, '{"records": []}'], ids=range(5))
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="records"):
        exchange.import_json(text)


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 2}'])
def test_a_damaged_file_is_a_miss(result, damage):
    (home() / "records" / f"{records.save(result)['id']}.json").write_text(damage)
    assert served() is None
    assert records.list_records() == []


def test_an_id_cannot_name_another_file():
    (home() / "records").mkdir()
    (home() / "other.json").write_text("{}")
    with pytest.raises(KeyError):
        records.delete("../other")
    assert (home() / "other.json").exists()


@pytest.mark.parametrize("name", ["=1+1", " @SUM(A1)", "-2", "+2", "\tx"])
def test_csv_has_a_row_for_each_trial_and_no_formula(result, name):
    rows = list(csv.DictReader(io.StringIO(exchange.to_csv([foreign(result, cpu=name)]))))
    assert len(rows) == len(result.trials)
    assert rows[0]["cpu"] == "'" + name
    assert (rows[0]["status"], float(rows[0]["median_s"])) == ("winner", result.best.median_s)


def test_t4_is_in_milliseconds_and_marks_wrong_plans(result):
    document = json.loads(exchange.to_t4(result.to_dict()))
    assert (document["schema_version"], document["metadata"]["timeunit"]) == ("1.0.0", "milliseconds")
    winner = document["results"][0]
    assert winner["measurements"] == [{"name": "time", "value": 1e3 * result.best.median_s, "unit": "ms"}]
    assert (winner["invalidity"], winner["correctness"]) == ("correct", 1)
    wrong = [entry for entry in document["results"] if entry["invalidity"] == "correctness"]
    assert {(entry["configuration"]["k_block"], entry["correctness"]) for entry in wrong} == {(96, 0)}

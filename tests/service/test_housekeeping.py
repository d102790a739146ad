"""Deleting runs, jobs and winners, by route and by command, in a database that the first release wrote."""

import io
import json
import sqlite3
from pathlib import Path

import pytest

from gemm.tune import records
from gemmtune.cli import main
from gemmtune.settings import Settings
from gemmtune.store.database import Database
from gemmtune.store.jobs import Jobs
from tests.live import serve

STEPS = [{"op": "rope", "head_dim": 16}, {"op": "mulf", "rhs": 0.5}]


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The release's rows, by table. Its database is in this test's home, not yet migrated."""
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    connection = sqlite3.connect(tmp_path / "service.sqlite3")
    connection.executescript(Path(__file__).with_name("release_database.sql").read_text())
    yield rows_in(connection)
    connection.close()


def rows_in(connection):
    connection.row_factory = sqlite3.Row
    return {name: list(map(dict, connection.execute(f"SELECT * FROM {name}"))) for name in ("runs", "jobs", "trials")}


@pytest.fixture
def cli(capsys, monkeypatch):
    def call(*words, typed="", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(words) == status
        return "".join(capsys.readouterr())

    return call


def test_the_releases_rows_are_kept_whole_and_told_apart(old, tmp_path):
    database = Database(tmp_path / "service.sqlite3")
    for table, rows in rows_in(sqlite3.connect(tmp_path / "service.sqlite3")).items():
        assert rows and all(was.items() <= now.items() for was, now in zip(old[table], rows, strict=True))
    jobs = Jobs(Settings(), database)
    for job in old["jobs"]:
        jobs.add(job["kind"], json.loads(job["request"]))
    told = [tuple(row.values()) for row in database.rows("SELECT batch, multi, steps, shapes FROM jobs")]
    assert told == [(3, 1, "rope+mulf", None), (None, None, "", 1)] * 2
    run, winner, _ = database.rows("SELECT * FROM runs")
    assert (run["samples"], run["request"]) == (run["result"]["timings"]["samples"], None)
    assert (winner["samples"], winner["request"]["epilogue"]) == (winner["result"]["best"]["samples"], STEPS)


def test_routes_delete_all_or_nothing(old, tmp_path):
    (run, *_), (tuning, model) = ([row["id"] for row in old[table]] for table in ("runs", "jobs"))
    with serve(home=tmp_path) as service:

        def totals():
            return [service.ok(f"/v1/{name}")["total"] for name in ("runs", "jobs")]

        for name, id in (("runs", run), ("jobs", tuning), ("records", "none")):
            assert "'none' is not among" in service.refused(f"/v1/{name}/delete", {"ids": [id, "none"]}, 404)
        counted = service.ok("/v1/jobs/delete", {"ids": [tuning, model], "runs": True, "dry_run": True})
        assert (counted["jobs"], counted["runs"], totals()) == (2, 2, [3, 2])
        assert service.ok("/v1/runs/delete", {"ids": [run, run]})["runs"] == 1
        assert service.delete(f"/v1/jobs/{tuning}?runs=true").status_code == 204
        assert totals() == [1, 1]
        assert service.ok("/v1/jobs/delete", {"ids": [model]}) == {"jobs": 1, "runs": 0, "records": 0}
        assert totals() == [1, 0]


def test_a_run_keeps_its_request_unless_it_had_tensors(service):
    request = {"m": 2, "n": 16, "k": 8, "l2_bytes": 65536, "plan": {"rule": "arm_gemm"}, "budget_s": 0.01}
    for sent, kept in ((request, request), ({"a": [[1]], "b": [[2]], "budget_s": 0.01}, None)):
        assert service.ok(f"/v1/runs/{service.ok('/v1/run', sent)['id']}")["request"] == kept


def test_commands_ask_first_and_a_job_offers_its_runs(old, cli):
    def labels(table):
        return [row["label"] for row in json.loads(cli(table, "list", "--json"))]

    assert "2x64x8, batch 3, rope+mulf" in cli("jobs", "list")
    assert "in one way" in cli("runs", "delete", status=2)
    for typed in ("", "n\n", "\n"):
        assert "Delete 3 runs for good?" in cli("runs", "delete", "--all", typed=typed, status=2)
    assert "Deleted 1 run." in cli("runs", "delete", "--label", "a run", typed="y\n")
    assert "Kept their 1 run" in cli("jobs", "delete", old["jobs"][1]["id"], "--yes")
    assert "Also delete the 1 run" in cli("jobs", "delete", "--state", "done", typed="y\ny\n")
    assert (labels("runs"), labels("jobs")) == (["a model"], [])


def test_winners_are_deleted_together(old, cli):
    for run in old["runs"][1:]:
        records.write(records.from_result(json.loads(run["result"]) | {"trials": []}))
    ids = [record["id"] for record in json.loads(cli("records", "list", "--json"))]
    assert "Delete 2 winners" in cli("records", "delete", *ids, status=2)
    assert "Deleted 2 winners" in cli("records", "delete", *ids, typed="y\n")
    assert json.loads(cli("records", "list", "--json")) == []

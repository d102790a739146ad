import csv
import io
import shutil
import sqlite3

import pytest

from gemmtune.errors import ServiceError
from gemmtune.settings import Settings
from gemmtune.store.database import MIGRATIONS, Database
from gemmtune.store.jobs import Jobs
from gemmtune.store.runs import add_run
from tests.live import serve

PLAN = {"kernel": "portable_4x16", "k_block": 64, "n_block": 64, "threads": 1, "source": "model"}
RUNS = 10_000
LABELS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", '<img src=x onerror="a()">', "a,\n'b'; DROP TABLE runs; --"]


def timing(median_s):
    return {"median_s": median_s, "low_s": median_s, "high_s": median_s, "weights": "warm"}


def run_result(m, machine="board-0"):
    problem, host = {"m": m, "n": 64, "k": 64, "batch": 1, "multi": 1}, {"name": machine, "cpu": "Cortex-A76"}
    return {"problem": problem, "host": host, "plan": PLAN, "timings": timing(1e-3), "verified": True}


def tune_result():
    return run_result(8) | {"best": timing(1e-3) | {"plan": PLAN}, "weights": "cold", "trials": [{"n": 1}, {"n": 2}]}


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "service.sqlite3")
    yield database
    database.close()


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    home = tmp_path_factory.mktemp("history")
    database = Database(home / "service.sqlite3")
    with database.transaction():
        for index in range(RUNS):
            label = LABELS[index] if index < len(LABELS) else None
            add_run(database, run_result(1 + index % 100, f"board-{index % 3}"), label)
    database.close()
    with serve(home=home) as service:
        yield service


def test_a_migration_keeps_the_rows_and_a_broken_one_changes_nothing(tmp_path, database):
    id = add_run(database, run_result(1), None)
    scripts, path = shutil.copytree(MIGRATIONS, tmp_path / "scripts"), tmp_path / "service.sqlite3"
    (scripts / "9999_later.sql").write_text("ALTER TABLE runs ADD COLUMN extra DEFAULT 7; nonsense;")
    with pytest.raises(sqlite3.OperationalError):
        Database(path, scripts)
    assert "extra" not in database.get("runs", id)
    (scripts / "9999_later.sql").write_text("ALTER TABLE runs ADD COLUMN extra DEFAULT 7;")
    assert Database(path, scripts).get("runs", id)["extra"] == 7
    with pytest.raises(sqlite3.DatabaseError, match="newer gemmtune"):
        Database(path)


def test_an_outcome_is_stored_once(database):
    jobs = Jobs(Settings(), database)
    id = jobs.add("tune", {"m": 8})
    assert jobs.claim()["id"] == id
    assert [jobs.finish(id, tune_result()), jobs.finish(id, tune_result()), jobs.finish(id, error="late")] == [1, 0, 0]
    jobs.report(id, 0.5, {"late": True})
    job = jobs.get(id)
    assert (job["state"], job["progress"], job["machine"], job["result"]) == ("done", 1, "board-0", tune_result())
    assert [database.value(f"SELECT count(*) FROM {table}") for table in ("runs", "trials")] == [1, 2]
    jobs.delete(id)
    assert [database.value(f"SELECT count(*) FROM {table}") for table in ("runs", "trials")] == [1, 0]


def test_jobs_are_claimed_in_order_and_only_from_the_local_queue(database):
    jobs = Jobs(Settings(), database)
    _, cancelled, first, second = (jobs.add("tune", {}, queue=queue) for queue in ("other", "local", "local", "local"))
    jobs.cancel(cancelled)
    assert jobs.get(cancelled)["state"] == "cancelled"
    assert jobs.claim()["id"] == first
    with pytest.raises(ServiceError, match="cancel it first"):
        jobs.delete(first)
    jobs.finish(first, {})
    assert jobs.claim()["id"] == second


def test_pages_cover_every_match_once(history):
    pages = [history.ok(f"/v1/runs?machine=board-1&sort=m&limit=1000&offset={at}") for at in range(0, 4000, 1000)]
    items = [item for page in pages for item in page["items"]]
    assert len({item["id"] for item in items}) == len(items) == pages[0]["total"] == RUNS // 3
    assert [item["m"] for item in items] == sorted((item["m"] for item in items), reverse=True)


def test_filters_and_order(history):
    assert history.ok("/v1/runs?m=7&n=64&k=64&kind=run")["total"] == RUNS // 100
    assert history.ok("/v1/runs?kind=tune")["total"] == 0
    assert history.ok("/v1/runs?order=asc&limit=1")["items"][0]["label"] == LABELS[0]
    assert history.ok("/v1/runs?sort=gops&limit=1")["items"][0]["gops"] == pytest.approx(2 * 100 * 64 * 64 / 1e6)
    assert [run["label"] for run in history.ok("/v1/runs", params={"label": "'; drop"})["items"]] == [LABELS[-1]]
    assert history.ok("/v1/runs", params={"label": "%"})["total"] == 0
    assert [machine["machine"] for machine in history.ok("/v1/machines")] == ["board-0", "board-1", "board-2"]


@pytest.mark.parametrize("query", ["sort=m;--", "limit=0", "limit=1001", "offset=-1", f"m={10**30}", "shape=1"])
def test_a_bad_query_names_its_field(history, query):
    assert history.refused(f"/v1/runs?{query}").startswith(query.split("=")[0] + ":")


def test_csv_holds_every_row_and_no_formula(history):
    rows = list(csv.DictReader(io.StringIO(history.get("/v1/runs?format=csv&order=asc").text)))
    assert len(rows) == history.ok("/v1/runs")["total"]
    assert [row["label"] for row in rows[: len(LABELS)]] == [f"'{label}" for label in LABELS[:6]] + LABELS[6:]


def test_a_deleted_run_is_gone(history):
    id = history.ok("/v1/runs?m=50&machine=board-0")["items"][0]["id"]
    assert history.ok(f"/v1/runs/{id}")["result"]["plan"] == PLAN
    assert [history.delete(f"/v1/runs/{id}").status_code for _ in range(2)] == [204, 404]
    assert history.refused(f"/v1/runs/{id}", status=404).startswith("id:")

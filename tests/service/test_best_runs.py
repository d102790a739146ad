import shutil

from gemmtune.store.database import MIGRATIONS, Database
from gemmtune.store.runs import add_run, add_winners
from tests.dashboard.history import MACHINES, run_result
from tests.live import serve

PI, GRAVITON, _ = MACHINES


def tuning(workload):
    run = run_result(1, PI)
    return run | {"workload": workload, "weights": "warm", "best": run["timings"] | {"plan": run["plan"]}}


def test_the_best_run_is_per_machine_shape_epilogue_and_warmth(tmp_path):
    cold = run_result(1, PI, 5)
    cold["timings"]["weights"] = "cold"
    runs = {
        "slow": run_result(1, PI, 2),
        "best": run_result(1, PI),
        "slow again": run_result(1, PI, 3),
        "wrong": run_result(1, PI, 0.5) | {"verified": False},
        "other shape": run_result(2, PI),
        "other machine": run_result(1, GRAVITON),
        "fused": run_result(1, PI, 4, epilogue="silu"),
        "cold": cold,
    }
    database = Database(tmp_path / "service.sqlite3")
    for label, result in runs.items():
        add_run(database, result, label)
    database.close()
    with serve(home=tmp_path) as service:

        def labels(query):
            return [run["label"] for run in service.ok(f"/v1/runs?order=asc&{query}")["items"]]

        assert labels("best=true") == ["best", "other shape", "other machine", "fused", "cold"]
        assert labels("best=true&machine=pi&m=1&epilogue=&weights=warm") == ["best"]
        assert labels("epilogue=silu") == ["fused"]
        assert labels("best=true&label=slow") == ["slow"]  # the fastest of those that match


def test_older_rows_get_the_epilogue_that_new_ones_have(tmp_path):
    new = Database(tmp_path / "new.sqlite3")
    for epilogue in ("", "rope(64)+mulf"):
        add_run(new, run_result(1, PI, epilogue=epilogue), None)
    for workload in ("requantize(gemmlowp)", "rope(64)+mulf+dequantize b_zero_point"):
        add_winners(new, None, None, tuning(workload))
    rows = new.rows("SELECT * FROM runs")
    expected = [row.pop("epilogue") for row in rows]
    assert expected == ["", "rope(64)+mulf"] * 2

    earlier = shutil.copytree(
        MIGRATIONS, tmp_path / "earlier", ignore=lambda _, names: [n for n in names if n > "0003"]
    )
    old = Database(tmp_path / "old.sqlite3", earlier)
    columns = [column["name"] for column in old.rows("PRAGMA table_info(runs)")]
    for row in rows:
        old.insert("runs", {name: row[name] for name in columns})
    old.close()
    assert [row["epilogue"] for row in Database(tmp_path / "old.sqlite3").rows("SELECT * FROM runs")] == expected

"""Did it get slower? The verdicts are tested on made-up times; bench/compare.py tests them on real ones."""

import json
import sqlite3
from importlib.metadata import version
from pathlib import Path

import pytest

from gemmtune.answers.compare import compare, timings_of
from gemmtune.schemas.compare import Side
from gemmtune.store.database import Database

RELEASED = json.loads(Path(__file__).with_name("release_run.json").read_text())  # as 0.1.0 printed it


def around(seconds, noise):
    return {"median_s": seconds, "low_s": seconds / (1 + noise), "high_s": seconds * (1 + noise)}


def run(ms=1.0, yardstick_ms=1.0, noise=0.005, name="1", **changes):
    """`changes` are merged into the parts that they name."""
    result = RELEASED | {"timings": RELEASED["timings"] | around(ms / 1e3, noise)}
    if yardstick_ms:
        result["yardstick"] = around(yardstick_ms / 1e3, noise) | {"name": name}
    return result | {part: result[part] | new if isinstance(new, dict) else new for part, new in changes.items()}


def compared(cli, before, after, *flags, status=0):
    Path("before.json").write_text(json.dumps(before))
    Path("after.json").write_text(json.dumps(after))
    return json.loads(cli("compare", "before.json", "after.json", "--json", *flags, status=status))


@pytest.mark.parametrize(
    ("after", "verdict", "reason"),
    [
        (run(), "not slower", ""),
        (run(1.15), "slower", ""),
        (run(0.8), "faster", ""),
        (run(1.06), "cannot tell", "noise"),
        (run(1.15, noise=0.2), "cannot tell", "noise"),
        (run(1.6, 1.6), "cannot tell", "noise"),  # a neighbour slowed both
        (run(1.0, 0.8), "slower", ""),  # a quieter host hides it
        (run(1.15, host={"name": "another"}), "slower", ""),
        (run(1.15, host={"version": "9", "features": ["new"]}), "slower", ""),
        (run(9, host={"cpu": "Other"}), "cannot tell", "machines differ"),
        (run(9, host={"l2_bytes": 4096}), "cannot tell", "machines differ"),
        (run(9, host={"features": ["avx2"]}), "cannot tell", "machines differ"),
        (run(9, problem={"m": 999}), "cannot tell", "work differs"),
        (run(9, timings={"weights": "cold"}), "cannot tell", "work differs"),
        (run(9, workload={"a_dtype": "float32"}), "cannot tell", "work differs"),
        (run(9, timings={"samples": 5}), "cannot tell", "fewer than 6 samples"),
        (run(0.1, verified=False), "cannot tell", "reference"),
        (run(1.5, None), "cannot tell", "no yardstick"),
        (run(9, None), "slower", "no yardstick"),
        (run(1.5, name="2"), "cannot tell", "yardsticks differ"),
        (run(1.5, name="2", plan={"threads": 7}), "cannot tell", "2 and 7 threads"),
    ],
)
def test_the_status_is_1_only_for_what_is_shown_to_be_slower(cli, after, verdict, reason):
    reply = compared(cli, run(), after, status=int(verdict == "slower"))
    assert reply["verdict"] == verdict and reason in reply["pairs"][0]["reason"]


def test_the_tolerance(cli):
    assert compared(cli, run(), run(1.15), "--tolerance", 0.25)["verdict"] == "not slower"
    for tolerance in (5, -0.1, "nan"):
        assert "tolerance" in cli("compare", "before.json", "after.json", "--tolerance", tolerance, status=2)


def test_repeats_decide_what_one_noisy_run_cannot_and_one_stray_run_does_not(cli):
    before = [run(1 + index / 1000, noise=0.2) for index in range(9)]
    assert compared(cli, before, [run(1.15, noise=0.2)] * 9, status=1)["pairs"][0]["after"]["runs"] == 9
    assert compared(cli, before, [*before, run(3)])["verdict"] == "not slower"


def test_sets_are_paired_by_work_threads_and_machine(cli):
    kinds = [{}, {"plan": {"threads": 1}}, {"host": {"cpu": "Other"}}, {"problem": {"m": 7}}]
    before = [run(10**index, **kind) for index, kind in enumerate(kinds)]
    after = [run(problem={"m": 8}), run(100, **kinds[2]), run(13, **kinds[1]), run(1)]
    reply = compared(cli, before, after, status=1)
    assert [(pair["verdict"], round(pair["ratio"]["median"], 6)) for pair in reply["pairs"]] == [
        ("slower", 1.3), ("not slower", 1), ("not slower", 1),
    ]  # fmt: skip
    assert [work[:2] for work in reply["only_before"] + reply["only_after"]] == ["7x", "8x"]
    text = cli("compare", "before.json", "after.json", status=1)
    assert all(part in text for part in ("+30.0%", "Only before: 7x768x768", reply["summary"]))
    assert compared(cli, before, run(problem={"m": 8}))["verdict"] == "cannot tell"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_hold_runs_one_after_another_as_any_shell_saves_them(cli, encoding):
    expected = compared(cli, run(), [run(1.01), run(0.99)])
    text = "".join(json.dumps(each, indent=2) + "\n" for each in (run(1.01), run(0.99)))
    Path("after.json").write_text(text, encoding, newline="\r\n")
    assert json.loads(cli("compare", "before.json", "after.json", "--json")) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot be read"),
        ("\n", "is empty"),
        ("median 1 ms", "is not the JSON"),
        (json.dumps(run())[:-9], "is not the JSON"),
        ("[" * 100_000, "is not the JSON"),
        ("[3]", "result 1 is not what"),
        ('"timings"', "result 1 is not what"),
        ('{"shapes": [1]}', "result 1 is not what"),
        (json.dumps([run(), run(timings={"median_s": 0})]), "result 2 is damaged: timings.median_s"),
        (json.dumps(run(timings={"median_s": "1,5"})), "timings.median_s"),
        (json.dumps(run(yardstick={"low_s": float("nan")})), "yardstick.low_s"),
        (json.dumps(run(workload={"b_dtype": None})), "workload.b_dtype"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_another_status_than_a_slowdown(cli, text, cause):
    Path("good.json").write_text(json.dumps(run()))
    if text is not None:
        Path("bad.json").write_text(text)
    message = cli("compare", "good.json", "bad.json", status=2)
    assert "bad.json: " in message and cause in message


def test_what_run_prints_is_compared_by_its_yardstick_as_the_route_does(cli, service):
    printed = [json.loads(cli("run", "8x64x64", "--threads", 1, "--budget", 0.02, "--json")) for _ in range(2)]
    reply = compared(cli, *printed, "--tolerance", 0.99)
    (pair,) = reply["pairs"]
    old, new = (each["timings"]["median_s"] / each["yardstick"]["median_s"] for each in printed)
    assert (pair["basis"], pair["after"]["version"]) == ("yardstick", version("gemmtune"))
    assert pair["ratio"]["median"] == pytest.approx(new / old)
    sides = {"before": {"results": printed[:1]}, "after": {"results": printed[1:]}}
    assert service.ok("/v1/compare", sides | {"tolerance": 0.99}) == reply


def test_the_route_compares_runs_labels_and_jobs(service):
    work = {"m": 2, "n": 48, "k": 40, "threads": 1}
    ids = [service.ok("/v1/run", work | {"label": label, "budget_s": 0.02})["id"] for label in ("old", "old", "older")]
    job = service.wait(service.ok("/v1/tune", work | {"budget_s": 0.5})["id"])
    assert service.ok(f"/v1/runs/{ids[0]}")["version"] == version("gemmtune")
    assert service.ok("/v1/labels")[:2] == [{"label": "older", "runs": 1}, {"label": "old", "runs": 2}]

    (pair,) = service.ok("/v1/compare", {"before": {"label": "old"}, "after": {"runs": ids[2:]}})["pairs"]
    assert (set(pair["before"]["ids"]), pair["after"]["ids"], pair["basis"]) == (set(ids[:2]), ids[2:], "yardstick")
    (pair,) = service.ok("/v1/compare", {"before": {"runs": ids}, "after": {"job": job["id"]}})["pairs"]
    assert pair["after"]["median_s"] == job["result"]["best"]["median_s"] and "differ" not in pair["reason"]
    assert pair["basis"] == ("yardstick" if job["result"]["yardstick"] else "times")

    for side, status in (({"label": "ol"}, 404), ({"job": "x"}, 404), ({"runs": ["x"]}, 404), ({}, 422)):
        assert service.refused("/v1/compare", {"before": {"runs": ids}, "after": side}, status).startswith("after")
    both = {"label": "old", "runs": ids}
    assert "just one" in service.refused("/v1/compare", {"before": both, "after": {"runs": ids}})


def test_all_that_the_release_stored_can_be_compared(tmp_path):
    connection = sqlite3.connect(tmp_path / "old.sqlite3")
    connection.executescript((Path(__file__).parents[1] / "service" / "release_database.sql").read_text())
    connection.close()
    database = Database(tmp_path / "old.sqlite3")
    rows = database.rows("SELECT id, version FROM runs")
    assert [row["version"] for row in rows] == [None] * 3
    timings = timings_of(Side(runs=[row["id"] for row in rows]), database, "before")
    pairs = compare(timings, timings, 0.05).pairs
    assert sum(pair.before.runs for pair in pairs) == 3
    assert {(pair.verdict, pair.basis, pair.before.version) for pair in pairs} == {("cannot tell", "times", None)}

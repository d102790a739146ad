"""The history: one row for each timed product, whether a run or a tuning's winner."""

import dataclasses
from collections.abc import Iterator

from gemm.spec import Problem

from .database import Database, Row, new_id, now

PLAN_COLUMNS = ("kernel", "k_block", "n_block", "threads", "source")


def add_run(database: Database, result: Row, label: str | None) -> str:
    """Store a reply of /v1/run, without its tensor."""
    timed = result["timings"] | {"plan": result["plan"], "verified": result["verified"]}
    return _add(database, {"kind": "run", "label": label}, result, timed)


def add_winners(database: Database, job_id: str, label: str | None, result: Row) -> None:
    for tuning in tunings_in(result):
        summary = {name: value for name, value in tuning.items() if name != "trials"}
        # A candidate's time counts only after it has matched the reference.
        timed = tuning["best"] | {"weights": tuning["weights"], "verified": True}
        _add(database, {"kind": "tune", "label": label, "job_id": job_id}, summary, timed)


def tunings_in(result: Row) -> Iterator[Row]:
    """The result itself, or those that it holds for its shapes or its machines."""
    if result.get("best") and result.get("host"):
        yield result
    for shape in result.get("shapes") or ():
        if shape.get("status") != "model":  # else any winner lost in the pass
            yield from tunings_in({"host": result.get("host")} | (shape.get("tuning") or {}))
    for part in result.get("machines") or ():
        yield from tunings_in(part)


def _add(database: Database, origin: Row, result: Row, timed: Row) -> str:
    id, problem = new_id(), Problem(**result["problem"])
    row = {
        **origin,
        **dataclasses.asdict(problem),
        **{name: timed["plan"][name] for name in PLAN_COLUMNS},
        **{name: timed[name] for name in ("weights", "median_s", "low_s", "high_s", "verified")},
        "id": id,
        "created_at": now(),
        "machine": result["host"]["name"],
        "cpu": result["host"]["cpu"],
        "epilogue": _epilogue(result.get("workload") or ""),
        "gops": 2 * problem.macs / timed["median_s"] / 1e9,
        "result": result,
    }
    database.insert("runs", row)
    return id


def _epilogue(workload: Row | str) -> str:
    """A tuning's workload is text, with the output stage last."""
    return workload.rpartition("+")[0] if isinstance(workload, str) else workload["epilogue"]

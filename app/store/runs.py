"""The history: one row for each timed product, whether a run or a tuning's winner."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from gemm.spec import Encoding, Problem

from .database import AMONG, Database, Row, new_id, now, to_json

PLAN_COLUMNS = ("kernel", "k_block", "n_block", "threads", "source")
BYTES = {"int8", "uint8"}
SAME_WORK = ("m", "n", "k", "batch", "multi", "epilogue", "types", "weights")
LONGEST_REQUEST = 1 << 16  # characters; a step's tensor or per-column scales can make one far longer


def add_run(database: Database, result: Row, label: str | None, request: Row | None = None) -> str:
    """Store a reply of /v1/run, without its tensor. `request` would repeat it."""
    timed = result["timings"] | {"plan": result["plan"], "verified": result["verified"]}
    origin = {"kind": "run", "label": label, "types": types_of(result.get("workload") or {})}
    return _add(database, origin, result, timed, request)


def add_winners(
    database: Database, job_id: str, label: str | None, result: Row, job_request: Row | None = None
) -> None:
    job_request = job_request or {}
    for tuning, shape in _searches_in(result):
        summary = {name: value for name, value in tuning.items() if name != "trials"}
        # A candidate's time counts only after it has matched the reference.
        timed = tuning["best"] | {"weights": tuning["weights"], "verified": True}
        request = _request_for(shape, tuning) if shape else job_request
        names = [job_request.get("model"), *shape.get("shape", {}).get("names", ())[:1]]
        origin = {"kind": "tune", "label": label, "job_id": job_id, "name": ": ".join(filter(None, names)) or None}
        _add(database, origin | {"types": types_of(request)}, summary, timed, request)


def delete_runs(database: Database, ids: Sequence[str]) -> int:
    """All of them, or none if one is unknown."""
    with database.transaction():
        database.get_all("runs", ids)
        return database.execute(f"DELETE FROM runs WHERE id {AMONG}", to_json(ids))


def runs_of_sizes(database: Database, problems: Iterable[Problem]) -> list[Row]:
    """The verified ones with the M, N and K of any of these."""
    sizes = to_json([f"{problem.m}x{problem.n}x{problem.k}" for problem in problems])
    where = f"verified AND m || 'x' || n || 'x' || k {AMONG}"
    return database.rows(f"SELECT id, kind, request, result FROM runs WHERE {where}", sizes)


def types_of(workload: Row) -> str:
    """Such as float32×Q4_K. Empty for 8-bit integers, whose signs do not change the work."""
    weights = (
        (workload.get("encoding") and Encoding.named(workload["encoding"]).name) or workload.get("b_dtype") or "int8"
    )
    types = [workload.get("a_dtype") or ("int8" if weights in BYTES else "float32"), weights]
    return "" if {*types} <= BYTES else "×".join(types)


def tunings_in(result: Row) -> Iterator[Row]:
    """The result itself, or those that it holds for its shapes or its machines."""
    return (tuning for tuning, _ in _searches_in(result))


def _searches_in(result: Row, shape: Row | None = None) -> Iterator[tuple[Row, Row]]:
    """Each tuning, and the model's shape that it is of, or {}."""
    if result.get("best") and result.get("host"):
        yield result, shape or {}
    for each in result.get("shapes") or ():
        if each.get("status") != "model":  # else any winner lost in the pass
            yield from _searches_in({"host": result.get("host")} | (each.get("tuning") or {}), each)
    for part in result.get("machines") or ():
        yield from _searches_in(part)


def _request_for(shape: Row, tuning: Row) -> Row:
    """The tuning of one of a model's shapes, as a request of its own."""
    workload = {name: shape.get("workload", {}).get(name) for name in ("a_dtype", "b_dtype", "encoding", "epilogue")}
    settings = workload | {"threads": tuning.get("threads"), "cold": tuning["weights"] == "cold"}
    return tuning["problem"] | {name: value for name, value in settings.items() if value}


def _add(database: Database, origin: Row, result: Row, timed: Row, request: Row | None) -> str:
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
        "version": result["host"].get("version"),
        "epilogue": _epilogue(result.get("workload") or ""),
        "gops": 2 * problem.macs / timed["median_s"] / 1e9,
        "samples": timed.get("samples"),
        "request": request if request and len(str(request)) <= LONGEST_REQUEST else None,
        "result": result,
    }
    database.insert("runs", row)
    return id


def _epilogue(workload: Row | str) -> str:
    """A tuning's workload is text, with the output stage last."""
    return workload.rpartition("+")[0] if isinstance(workload, str) else workload["epilogue"]

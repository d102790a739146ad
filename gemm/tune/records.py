"""Stored winners: one JSON file under `GEMMTUNE_HOME/records` for each problem, workload, thread count and machine."""

import contextlib
import dataclasses
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gemm.cpu import Cpu, host
from gemm.files import home, write_atomically
from gemm.plan import choose
from gemm.plan.values import Plan
from gemm.spec import Problem, Workload
from gemm.tune.machine import digest, this_machine
from gemm.tune.record_format import FORMAT, Record, checked
from gemm.tune.result import Result
from gemm.tune.space import PARAMETERS


def _shape(problem: Problem) -> str:
    return f"{problem.m}x{problem.n}x{problem.k}x{problem.batch}x{problem.multi}"


def _id(problem: Problem, workload: str, threads: int, machine: dict[str, Any]) -> str:
    return f"{_shape(problem)}-{digest([workload, threads, machine])}"


def id_of(record: Record) -> str:
    owner = record["applied_to"] or record["machine"]
    return _id(Problem(**record["problem"]), record["workload"], record["threads"], owner)


def _path(record_id: str) -> Path:
    if not (isinstance(record_id, str) and re.fullmatch(r"[0-9x]{9,80}-[0-9a-f]{16}", record_id)):
        raise KeyError(record_id)
    return home() / "records" / f"{record_id}.json"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def from_result(result: dict[str, Any]) -> Record:
    record = {"format": FORMAT, "created": now(), "applied_to": None} | result
    record.pop("record_id", None)
    return record | {"id": id_of(record)}


def write(record: Record) -> Record:
    record = record | {"id": id_of(record)}
    write_atomically(_path(record["id"]), [json.dumps(record).encode()], durable=False)
    return record


def save(result: Result) -> Record:
    return write(from_result(result.to_dict()))


def _read(record_id: str, *, trials: bool = True) -> Record | None:
    """None for a file that is missing, damaged or of another format: a winner can always be found again."""
    try:
        fields = json.loads(_path(record_id).read_bytes())
        record = checked(fields if trials else fields | {"trials": []})
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None
    return record | {"id": record_id} if id_of(record) == record_id else None


def get(record_id: str) -> Record:
    if record := _read(record_id):
        return record
    raise KeyError(record_id)


def delete(record_id: str) -> None:
    try:
        _path(record_id).unlink()
    except FileNotFoundError:
        raise KeyError(record_id) from None


def list_records(problem: Problem | None = None, *, trials: bool = True) -> list[Record]:
    """Those of every machine, newest first. Without their `trials` they are read several times as fast."""
    paths = (home() / "records").glob(f"{_shape(problem) if problem else '*'}-*.json")
    records = filter(None, (_read(path.stem, trials=trials) for path in paths))
    return sorted(records, key=lambda record: record["created"], reverse=True)


def find(problem: Problem, workload: str, threads: int) -> Record | None:
    """The record that this host uses, without its trials."""
    return _read(_id(problem, workload, threads, this_machine()), trials=False)


def mismatch(record: Record) -> str | None:
    """Why this host does not use the record, or None if it does."""
    theirs, ours = record["applied_to"] or record["machine"], this_machine()
    differences = [f"{name} {theirs[name]}, not {ours[name]}" for name in ours if theirs[name] != ours[name]]
    return f"tuned for {'; '.join(differences)}" if differences else None


def misses(problem: Problem, workload: str | None = None, threads: int | None = None) -> list[str]:
    """For each record of this problem that would not be used, why not."""
    reasons = []
    for record in list_records(problem, trials=False):
        asked = {"workload": workload, "threads": threads}
        others = [
            f"tuned for {name} {record[name]}, not {value}"
            for name, value in asked.items()
            if value not in (None, record[name])
        ]
        if reason := mismatch(record) or "; ".join(others):
            reasons.append(f"record {record['id']} is not used: {reason}")
    return reasons


def plan_of(record: Record, cpu: Cpu, n_multiple: int = 1) -> Plan:
    """The record's winner, made legal for `cpu`. ValueError if its kernel cannot run there."""
    fields = {name: record["best"]["plan"][name] for name in PARAMETERS}
    fields["threads"] = min(fields["threads"], record["threads"])
    workload = Workload(Problem(**record["problem"]), n_multiple=n_multiple, threads=record["threads"])
    plan = choose(workload, cpu, overrides=fields)
    notes = [f"tuned on another machine: {record['machine']['cpu']}"] if record["applied_to"] else []
    if record["weights"] == "cold":
        notes.append("tuned with cold weights")
    return dataclasses.replace(plan, source="tuned", warnings=tuple(notes))


def apply(record_id: str) -> Record:
    """Use another machine's winner here, in place of this host's own. Its timings stay those of that machine."""
    record = get(record_id)
    if not mismatch(record):
        return record
    record |= {"applied_to": this_machine(), "threads": min(record["threads"], host().cores), "created": now()}
    plan_of(record, host())
    return write(record)


def keep_newer(record: Record) -> Record:
    """Store a record, unless a newer one holds its place. Returns the one that does afterwards."""
    with contextlib.suppress(KeyError):
        if (held := get(id_of(record)))["created"] >= record["created"]:
            return held
    return write(record)

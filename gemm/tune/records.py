"""Stored winners: one JSON file under `GEMMTUNE_HOME/records` for each workload and machine."""

import contextlib
import functools
import json
import re
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gemm.cpu import host
from gemm.files import home, write_atomically
from gemm.isa import find_kernel
from gemm.spec import Encoding, Problem, Workload
from gemm.tune.machine import digest, this_machine
from gemm.tune.record_format import FORMAT, Record, checked
from gemm.tune.result import Result

_CLOCK_TICK_NS = 20_000_000  # a folder's time moves in ticks, so one this fresh may change again unseen


class Key(NamedTuple):
    """A workload, apart from its sizes, as a record holds it. The first release kept no `a_dtype` or `encoding`."""

    name: str
    a_dtype: str | None
    encoding: str | None
    weights: str
    threads: int

    def can_serve(self, wanted: "Key", plan_threads: int) -> bool:
        """A search that could not use all the threads says nothing of them."""
        fits_threads = self.threads == wanted.threads or plan_threads <= wanted.threads < self.threads
        return fits_threads and self.has_kernels_of(wanted)

    def has_kernels_of(self, wanted: "Key") -> bool:
        return _kernels_of(self.encoding) == _kernels_of(wanted.encoding)

    def differences(self, wanted: "Key") -> list[str]:
        sentences = (
            f"tuned for {self.name}", f"tuned for {self.a_dtype} A", f"tuned for {self.encoding} weights",
            f"tuned with {self.weights} weights", f"tuned for up to {self.threads} threads",
        )  # fmt: skip
        return [text for text, own, other in zip(sentences, self, wanted, strict=True) if own not in (None, other)]


def _kernels_of(encoding: str | None) -> str | None:
    """Equal for encodings that the same kernels multiply."""
    return None if encoding in ("int8", "uint8") else encoding


def key_of(workload: Workload) -> Key:
    weights, threads = "cold" if workload.cold else "warm", workload.threads or host().cores
    return Key(workload.name, workload.a_dtype, workload.encoding.name, weights, threads)


def key_of_record(record: Record) -> Key:
    return Key(*(record.get(name) for name in ("workload", "a_dtype", "encoding", "weights", "threads")))  # type: ignore[arg-type]


def _shape(problem: Problem) -> str:
    return f"{problem.m}x{problem.n}x{problem.k}x{problem.batch}x{problem.multi}"


def id_of(record: Record) -> str:
    key, owner = key_of_record(record), record["applied_to"] or record["machine"]
    # The first release's records keep their ids, which hold the generator's version.
    parts = [key.name, key.threads, owner] if key.a_dtype is None else [*key, owner | {"generator": ""}]
    return f"{_shape(Problem(**record['problem']))}-{digest(parts)}"


def has_shape(problem: Problem) -> bool:
    """Whether any record is of this shape. Another process's record is seen a tick late at most."""
    shapes = _stored_shapes(home(), time.monotonic_ns() // _CLOCK_TICK_NS)
    return bool(shapes) and _shape(problem) in shapes


@functools.lru_cache(maxsize=1)
def _stored_shapes(root: Path, tick: int) -> frozenset[str]:
    """Each new M asks, so this looks at the folder once in a tick, and lists it only after a change."""
    try:
        changed_ns = (folder := root / "records").stat().st_mtime_ns
        is_settled = time.time_ns() - changed_ns > _CLOCK_TICK_NS
        return (_shapes_in if is_settled else _shapes_in.__wrapped__)(folder, changed_ns)
    except OSError:
        return frozenset()


@functools.lru_cache(maxsize=1)
def _shapes_in(folder: Path, changed_ns: int) -> frozenset[str]:
    return frozenset(path.name.partition("-")[0] for path in folder.iterdir())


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
    _stored_shapes.cache_clear()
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


def mismatch(record: Record) -> str | None:
    """Why this host does not use the record, or None if it does. A winner outlives the code that it was timed on."""
    theirs, ours = record["applied_to"] or record["machine"], this_machine()
    names = [name for name in ours if name != "generator" and theirs[name] != ours[name]]
    return f"tuned for {'; '.join(f'{name} {theirs[name]}, not {ours[name]}' for name in names)}" if names else None


def misses(workload: Workload) -> list[str]:
    """For each record of its shape that cannot serve the workload, why not."""
    reasons, wanted = [], key_of(workload)
    for record in list_records(workload.problem, trials=False):
        key, reason = key_of_record(record), mismatch(record)
        if not (reason or key.can_serve(wanted, record["best"]["plan"]["threads"])):
            field = "threads" if key.threads != wanted.threads else "encoding"
            reason = f"tuned for {field} {getattr(key, field) or 'int8'}, not {getattr(wanted, field)}"
        if reason:
            reasons.append(f"record {record['id']} is not used: {reason}")
    return reasons


def apply(record_id: str) -> Record:
    """Use another machine's winner here, in place of this host's own. Its timings stay those of that machine."""
    record = get(record_id)
    if not mismatch(record):
        return record
    record |= {"applied_to": this_machine(), "threads": min(record["threads"], host().cores), "created": now()}
    find_kernel(record["best"]["plan"]["kernel"], host(), Encoding.named(record["encoding"] or "int8"))
    return write(record)


def keep_newer(record: Record) -> Record:
    """Store a record, unless a newer one holds its place. Returns the one that does afterwards."""
    with contextlib.suppress(KeyError):
        if (held := get(id_of(record)))["created"] >= record["created"]:
            return held
    return write(record)

"""The SQLite file, its migrations, and the queries that all its tables share."""

import contextlib
import json
import sqlite3
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gemm.files import home

from ..errors import refusal

Row = dict[str, Any]

MIGRATIONS = Path(__file__).with_name("migrations")
JSON_COLUMNS = frozenset({"request", "result", "trial", "defaults"})
AMONG = "IN (SELECT value FROM json_each(?))"  # takes a list as JSON, however long


def database_path() -> Path:
    return home() / "service.sqlite3"


def new_id() -> str:
    return uuid.uuid4().hex[:16]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_json(value: object) -> str | None:
    return None if value is None else json.dumps(value, allow_nan=False, separators=(",", ":"))


@dataclass(frozen=True)
class Selection:
    """Which rows to list. Column names come from the code, never from a request; a filter of None is no filter."""

    equal: Mapping[str, object] = field(default_factory=dict)
    label_contains: str | None = None
    sort: str = "created_at"
    descending: bool = True
    limit: int = -1
    offset: int = 0
    fastest_of: Sequence[str] = ()  # of the matching runs that agree in these columns, only the fastest


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, path: Path, migrations: Path = MIGRATIONS) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=30)
        self._connection.row_factory = sqlite3.Row
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            self.execute(f"PRAGMA {pragma}")
        self._migrate(sorted(migrations.glob("*.sql")))

    def _migrate(self, scripts: list[Path]) -> None:
        """`user_version` counts the scripts applied. Each is applied whole or not at all."""
        version = self.value("PRAGMA user_version")
        if version > len(scripts):
            raise sqlite3.DatabaseError(f"a newer gemmtune wrote it (schema {version}; this one knows {len(scripts)})")
        for number, script in enumerate(scripts[version:], version + 1):
            with self._connection:
                self._connection.executescript(f"BEGIN; {script.read_text()}\n; PRAGMA user_version = {number};")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def execute(self, sql: str, *values: object) -> int:
        """The number of rows changed."""
        with self._lock:
            return self._connection.execute(sql, values).rowcount

    def rows(self, sql: str, *values: object) -> list[Row]:
        with self._lock:
            found = self._connection.execute(sql, values).fetchall()
        return [
            {name: json.loads(cell) if name in JSON_COLUMNS and cell else cell for name, cell in dict(row).items()}
            for row in found
        ]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        with self._lock:
            row = self._connection.execute(sql, values).fetchone()
        return row and row[0]

    def insert(self, table: str, row: Row) -> None:
        cells = [to_json(cell) if name in JSON_COLUMNS else cell for name, cell in row.items()]
        self.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *cells)

    def get(self, table: str, id: str, columns: str = "*", field: str = "id") -> Row:
        if not (found := self.rows(f"SELECT {columns} FROM {table} WHERE id = ?", id)):
            raise refusal(field, f"{id!r} is not among the stored {table}", 404)
        return found[0]

    def delete(self, table: str, id: str) -> None:
        self.get(table, id, "id")
        self.execute(f"DELETE FROM {table} WHERE id = ?", id)

    def get_all(self, table: str, ids: Sequence[str], columns: str = "id", field: str = "ids") -> list[Row]:
        """`columns` must include the id."""
        found = self.rows(f"SELECT {columns} FROM {table} WHERE id {AMONG} ORDER BY seq", to_json(ids))
        if missing := set(ids) - {row["id"] for row in found}:
            raise refusal(field, f"{min(missing)!r} is not among the stored {table}", 404)
        return found

    def page(self, table: str, columns: Sequence[str], selection: Selection) -> tuple[list[Row], int]:
        """The selected rows, and how many match in all."""
        tests = {f"{column} = ?": value for column, value in selection.equal.items() if value is not None}
        if selection.label_contains:
            tests["instr(lower(label), lower(?))"] = selection.label_contains
        source = f"FROM {table} WHERE {' AND '.join(tests) or 'TRUE'}"
        if selection.fastest_of:
            # Beside min(), SQLite takes a bare column from the row that has the minimum.
            fastest = f"SELECT seq, min(median_s) {source} AND verified GROUP BY {', '.join(selection.fastest_of)}"
            source = f"FROM {table} WHERE seq IN (SELECT seq FROM ({fastest}))"
        column, direction = selection.sort, "DESC" if selection.descending else "ASC"
        order = f"seq {direction}" if column == "created_at" else f"{column} {direction}, seq {direction}"
        query = f"SELECT {', '.join(columns)} {source} ORDER BY {order} LIMIT ? OFFSET ?"
        rows = self.rows(query, *tests.values(), selection.limit, selection.offset)
        return rows, self.value(f"SELECT count(*) {source}", *tests.values())

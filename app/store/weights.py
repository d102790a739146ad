"""Packed weights: a file that the library can load, and a row that says what came with it."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from gemm.files import home

from .. import limits
from ..settings import Settings
from .database import Database, Row, new_id, now

ABANDONED_AFTER_S = 3600


def weights_path(id: str) -> Path:
    """Only for an id that the store gave out, never for a request's text."""
    return home() / "weights" / f"{id}.packed"


class Weights:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database

    def total_bytes(self) -> int:
        return self._database.value("SELECT coalesce(sum(packed_bytes), 0) FROM weights")

    def check_room(self, size: int) -> None:
        count = self._database.value("SELECT count(*) FROM weights")
        limits.check(self._settings, "max_weights", "stored weights", count + 1, 413)
        limits.check(self._settings, "max_weights_bytes", "bytes of stored weights", self.total_bytes() + size, 413)

    @contextlib.contextmanager
    def drafting(self) -> Iterator[str]:
        """An id to write a file under. The file goes again if the block fails."""
        id = new_id()
        try:
            yield id
        except BaseException:
            weights_path(id).unlink(missing_ok=True)
            raise

    def add(self, row: Row) -> Row:
        row = row | {"created_at": now()}
        with self._database.transaction():
            self.check_room(row["packed_bytes"])
            self._database.insert("weights", row)
        return row

    def delete(self, id: str) -> None:
        self._database.delete("weights", id)
        weights_path(id).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Remove what a service that was killed while packing left behind."""
        known = {weights_path(row["id"]) for row in self._database.rows("SELECT id FROM weights")}
        folder = home() / "weights"
        for path in {*folder.glob(f"{'[0-9a-f]' * 16}.packed"), *folder.glob(".writing-*")} - known:
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > ABANDONED_AFTER_S:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

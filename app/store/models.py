"""The files of optimizing jobs: a folder for each, with the model as it was sent and then with the result."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from gemm.files import home

from .. import limits
from ..settings import Settings
from .database import Database, new_id
from .weights import ABANDONED_AFTER_S

SENT, RESULT = "sent", "optimized.zip"


def model_folder(id: str) -> Path:
    """Only for an id that the store gave out, never for a request's text."""
    return home() / "models" / id


def folders_of_jobs(database: Database) -> dict[str, Path]:
    rows = database.rows("SELECT id, json_extract(request, '$.folder') AS folder FROM jobs WHERE kind = 'optimize'")
    return {row["id"]: model_folder(row["folder"]) for row in rows}


class Models:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database

    def check_room(self) -> None:
        held = 0
        for path in (home() / "models").glob("*/*"):
            with contextlib.suppress(FileNotFoundError):
                held += path.stat().st_size
        limits.check(self._settings, "max_models_bytes", "bytes of stored models", held, 413)

    @contextlib.contextmanager
    def drafting(self) -> Iterator[str]:
        """The id of a new folder, which goes again if the block fails."""
        model_folder(id := new_id()).mkdir(parents=True)
        try:
            yield id
        except BaseException:
            shutil.rmtree(model_folder(id), ignore_errors=True)
            raise

    def sweep(self) -> None:
        """Remove what a service that was killed during an upload left behind."""
        for folder in {*(home() / "models").glob("[0-9a-f]" * 16)} - {*folders_of_jobs(self._database).values()}:
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > ABANDONED_AFTER_S:
                    shutil.rmtree(folder)

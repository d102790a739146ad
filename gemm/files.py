"""Where gemmtune keeps its files, and how it writes them."""

import functools
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

# Nothing can be read or made below a device, so this is a home that cannot be written, which every user of one allows.
NO_HOME = Path(os.devnull, "GEMMTUNE_HOME-is-not-set")


def home() -> Path:
    """`GEMMTUNE_HOME`, or `gemmtune` in the user's data folder, or NO_HOME for a user who has none."""
    variables = os.environ
    chosen = variables.get("GEMMTUNE_HOME")
    return _home(chosen, None if chosen else variables.get("XDG_DATA_HOME"), variables.get("HOME"))


@functools.lru_cache(maxsize=1)  # a call with a new M asks for it
def _home(chosen: str | None, data_home: str | None, user_home: str | None) -> Path:
    try:
        return Path(chosen).expanduser() if chosen else Path(data_home or Path.home() / ".local/share") / "gemmtune"
    except RuntimeError:  # no HOME and no passwd entry, as in many containers
        return NO_HOME


def write_atomically(path: Path, parts: Iterable[bytes | memoryview], *, durable: bool = True) -> None:
    """Readers see the old file or the whole new one. A file that can be rebuilt need not be `durable`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.writelines(parts)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)

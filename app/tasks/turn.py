"""One measurement at a time, among all processes that share a GEMMTUNE_HOME.

Whoever measures holds the `machine` lock, and whoever is next holds the `next` lock while waiting for it. So a job
that steps aside cannot get back in ahead of the run that it made way for. The kernel frees a dead process's locks.
"""

import fcntl
from typing import BinaryIO, Self

from gemm.files import home


def open_lock(name: str) -> BinaryIO:
    folder = home() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / name).open("ab")


def try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Turn:
    def __init__(self) -> None:
        self._is_open = False

    def __enter__(self) -> Self:
        self._next, self._machine = open_lock("next"), open_lock("machine")
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_open = False
        self._next.close()
        self._machine.close()

    def take(self) -> None:
        fcntl.flock(self._next, fcntl.LOCK_EX)
        fcntl.flock(self._machine, fcntl.LOCK_EX)
        fcntl.flock(self._next, fcntl.LOCK_UN)

    def release(self) -> None:
        fcntl.flock(self._machine, fcntl.LOCK_UN)

    def is_wanted(self) -> bool:
        if not self._is_open:
            return False
        if not try_lock(self._next):
            return True
        fcntl.flock(self._next, fcntl.LOCK_UN)
        return False

"""Another library's OpenMP threads in place of the pool, so that two sets of threads do not spin on the same cores."""

import ctypes
from collections.abc import Callable

from gemm.codegen.pool import TEAM_FUNCTIONS, TEAM_TABLE, TeamSpec
from gemm.cpu import host
from gemm.plan.values import MOST_THREADS

from .cache import load
from .pool import new_seats

_pointer = ctypes.c_void_p


class Team:
    """`library` is linked with the OpenMP runtime. A team with fewer threads than wanted still does all the work."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._code = load(TeamSpec.of(host()), check=None)
        signature = ctypes.CFUNCTYPE(None, _pointer, _pointer, _pointer)
        self.launch: Callable[[int, int, int], None] = signature(self._code.address("launch"))
        self.seats, self.threads = new_seats(), MOST_THREADS
        (_pointer * len(TEAM_FUNCTIONS)).from_address(self.seats + TEAM_TABLE)[:] = [
            self._code.address(name) if name == "join" else ctypes.cast(library[name], _pointer).value
            for name in TEAM_FUNCTIONS
        ]

    def grow(self, threads: int) -> int:
        return threads

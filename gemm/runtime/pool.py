"""The thread pool. Its threads live in generated code and never take the GIL: see `codegen.pool`."""

import contextlib
import ctypes
import functools
import os
import threading

from gemm.codegen.pool import CONDITION, LIBC_FUNCTIONS, LIBC_TABLE, MUTEX, SEAT_BYTES, PoolSpec
from gemm.cpu import host
from gemm.ir import Target
from gemm.plan.values import MOST_THREADS

from .cache import load
from .compiler import lock

_libc = ctypes.CDLL(None)
_libc.calloc.restype = ctypes.c_void_p


class Pool:
    def __init__(self) -> None:
        self._code = load(PoolSpec(Target.of(host(), ())), check=None)
        word = ctypes.c_void_p
        self.launch = ctypes.CFUNCTYPE(None, word, word, word)(self._code.address("launch"))
        self._serve = ctypes.CFUNCTYPE(None, word, ctypes.c_int64)(self._code.address("serve"))
        # Never freed, neither the seats nor the code: a thread may still spin there while Python shuts down.
        self.seats = (_libc.calloc(MOST_THREADS + 1, SEAT_BYTES) // SEAT_BYTES + 1) * SEAT_BYTES
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._code))
        self.threads = 1
        self._clear_seats()
        os.register_at_fork(after_in_child=self._clear_seats)

    def grow(self, threads: int) -> None:
        with lock:
            while self.threads < threads:
                seat = self.seats + self.threads * SEAT_BYTES
                _libc.pthread_mutex_init(ctypes.c_void_p(seat + MUTEX), None)
                _libc.pthread_cond_init(ctypes.c_void_p(seat + CONDITION), None)
                threading.Thread(target=self._live, args=(self.threads,), name="gemm-pool", daemon=True).start()
                self.threads += 1

    def _live(self, index: int) -> None:
        if (big_cores := host().preferred_cpus) and index < len(big_cores):
            with contextlib.suppress(AttributeError, OSError):
                os.sched_setaffinity(0, big_cores)
        self._serve(self.seats, index)

    def _clear_seats(self) -> None:
        ctypes.memset(self.seats, 0, self.threads * SEAT_BYTES)
        table = (ctypes.c_void_p * len(LIBC_FUNCTIONS)).from_address(self.seats + LIBC_TABLE)
        table[:] = [ctypes.cast(_libc[name], ctypes.c_void_p).value for name in LIBC_FUNCTIONS]
        self.threads = 1


@functools.cache
def _the_pool() -> Pool:
    return Pool()


def pool() -> Pool:
    with lock:
        return _the_pool()

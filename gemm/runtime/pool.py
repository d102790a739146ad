"""The thread pool. Its threads live in generated code and never take the GIL: see `codegen.pool`.

They are the C library's threads and not Python's, which would each reserve some 70 MiB of addresses for a stack and
a heap that generated code has no use for.
"""

import contextlib
import ctypes
import functools
import mmap
import os
import sys
import time
from collections.abc import Callable, Iterator, Set
from typing import Protocol

from gemm.codegen.pool import CONDITION, INDEX, LIBC_FUNCTIONS, LIBC_TABLE, MUTEX, SEAT_BYTES, SEATED, PoolSpec
from gemm.cpu import Cpu, host
from gemm.plan.values import MOST_THREADS

from .cache import load
from .compiler import lock

STACK_BYTES = 256 << 10
SPARED_BYTES = 256 << 20  # of a capped address space: the last of it is for the program, and not for more threads
RETRY_AFTER_S = 10.0  # when the system has refused a thread

_libc = ctypes.CDLL(None)
_libc.calloc.restype = ctypes.c_void_p
_pointer = ctypes.c_void_p


class Workers(Protocol):
    """Threads that an invocation can run on."""

    launch: Callable[[int, int, int], None]
    seats: int
    threads: int

    def grow(self, threads: int) -> int: ...


class Pool:
    """`launch(seats, invocation, scratch)` runs one on as many of the threads that it asks for as have started."""

    def __init__(self, cpu: Cpu) -> None:
        self._code = load(PoolSpec.of(cpu), check=None)
        self._big_cores = frozenset(cpu.preferred_cpus)
        self._launch = ctypes.CFUNCTYPE(None, _pointer, _pointer, _pointer)(self._code.address("launch"))
        self.launch: Callable[[int, int, int], None] = self._launch_on_big_core if self._big_cores else self._launch
        # Never freed, neither the seats nor the code: a thread may still spin there while Python shuts down.
        self.seats = new_seats()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._code))
        self.threads, self._retry_at = 1, 0.0
        self._clear_seats()
        os.register_at_fork(after_in_child=self._clear_seats)

    def grow(self, threads: int) -> int:
        """How many of these threads there are, after starting those that the system allows."""
        if threads > self.threads and time.monotonic() >= self._retry_at:
            with lock:
                try:
                    with mmap.mmap(-1, SPARED_BYTES, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, prot=0):
                        while self.threads < threads:
                            self._start_thread()
                except OSError:
                    self._retry_at = time.monotonic() + RETRY_AFTER_S
        return min(threads, self.threads)

    def _start_thread(self) -> None:
        seat = self.seats + self.threads * SEAT_BYTES
        ctypes.c_int64.from_address(seat + INDEX).value = self.threads
        _libc.pthread_mutex_init(_pointer(seat + MUTEX), None)
        _libc.pthread_cond_init(_pointer(seat + CONDITION), None)
        # A thread inherits the cores of the one that starts it.
        with _confined_to(self._big_cores) if self.threads < len(self._big_cores) else contextlib.nullcontext():
            _create_thread(self._code.address("serve"), seat)
        self._set_threads(self.threads + 1)

    def _launch_on_big_core(self, seats: int, invocation: int, scratch: int) -> None:
        """The caller takes a share of the work, so on a little core it would hold the others back."""
        if _libc.sched_getcpu() in self._big_cores:
            self._launch(seats, invocation, scratch)
        else:
            allowed = os.sched_getaffinity(0)  # a thread that was pinned to little cores stays there
            with _confined_to(allowed & self._big_cores or allowed):
                self._launch(seats, invocation, scratch)

    def _set_threads(self, threads: int) -> None:
        self.threads = ctypes.c_int64.from_address(self.seats + SEATED).value = threads

    def _clear_seats(self) -> None:
        ctypes.memset(self.seats, 0, self.threads * SEAT_BYTES)
        table = (_pointer * len(LIBC_FUNCTIONS)).from_address(self.seats + LIBC_TABLE)
        table[:] = [ctypes.cast(getattr(_libc, name, 0), _pointer).value for name in LIBC_FUNCTIONS]
        self._set_threads(1)


def new_seats() -> int:
    return (_libc.calloc(MOST_THREADS + 1, SEAT_BYTES) // SEAT_BYTES + 1) * SEAT_BYTES


def _create_thread(function: int, argument: int) -> None:
    thread, attributes = _pointer(), (ctypes.c_int64 * 16)()  # room for any system's pthread_attr_t
    _libc.pthread_attr_init(attributes)
    _libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(STACK_BYTES))
    error = _libc.pthread_create(ctypes.byref(thread), attributes, _pointer(function), _pointer(argument))
    _libc.pthread_attr_destroy(attributes)
    if error:
        raise OSError(error, os.strerror(error))
    if sys.platform == "linux":
        _libc.pthread_setname_np(thread, b"gemm-pool")


@contextlib.contextmanager
def _confined_to(cores: Set[int]) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, allowed)


@functools.cache
def _the_pool() -> Pool:
    return Pool(host())


def pool() -> Pool:
    with lock:
        return _the_pool()

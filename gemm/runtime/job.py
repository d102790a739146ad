"""A kernel with its arguments, ready to run on the pool."""

import struct
import threading
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gemm.codegen.pool import JOB_HEADER
from gemm.ir import ENTRY_POINT
from gemm.plan.values import MOST_THREADS

from . import buffers
from .compiler import Code
from .pool import pool

Argument = int | float | np.ndarray[Any, Any]  # a float goes as float32, an array as its address
_HEADER_SLOTS = len(JOB_HEADER)


class _Scratch(threading.local):
    """One buffer for each calling thread, shared by all its ops, so that it stays in cache."""

    buffer: np.ndarray[Any, Any] | None = None
    address = 0
    nbytes = 0

    def resize(self, nbytes: int) -> None:
        self.buffer = buffers.allocate(nbytes)
        self.address, self.nbytes = buffers.address(self.buffer), nbytes


scratch = _Scratch()


def slot_value(argument: Argument) -> int:
    if isinstance(argument, np.ndarray):
        return buffers.address(argument)
    if isinstance(argument, float | np.floating):
        return int(struct.unpack("<I", struct.pack("<f", argument))[0])
    return int(argument)


class Job:
    """Calling it runs `items` work items. It keeps its code and its arrays alive.

    `arguments` may name more than the kernel reads; one that it reads and that is missing is a `KeyError`.
    """

    __slots__ = ("_address", "_arguments", "_code", "_pool", "_slots", "_total_scratch", "threads")

    def __init__(
        self, code: Code, arguments: Mapping[str, Argument], items: int, threads: int = 1, scratch_bytes: int = 0
    ) -> None:
        self._code, self._arguments, self._pool = code, dict(arguments), pool()
        self.threads = max(1, min(threads, items, MOST_THREADS))
        stride = scratch_bytes + -scratch_bytes % buffers.ALIGNMENT
        self._total_scratch = stride * self.threads
        self._slots = array("q", (code.address(ENTRY_POINT), items, self.threads, stride, 0))
        self._slots.extend(slot_value(arguments[name]) for name in code.slots)
        self._address = self._slots.buffer_info()[0]

    def run(self, address: int = 0) -> None:
        """`address` is that of a changed copy of the slots."""
        workers = self._pool
        if self._total_scratch > scratch.nbytes:
            scratch.resize(self._total_scratch)
        if self.threads > workers.threads:
            workers.grow(self.threads)
        workers.launch(workers.seats, address or self._address, scratch.address)

    __call__ = run

    def set(self, name: str, argument: Argument) -> None:
        """Change one argument for every later run."""
        if (slot := self._code.slots.get(name)) is not None:
            self._slots[_HEADER_SLOTS + slot] = slot_value(argument)
            self._arguments[name] = argument

    def run_with(self, changes: Iterable[tuple[str, Argument]]) -> None:
        """Run once with some arguments changed. Several threads may do so at once."""
        slots, slot_of = self._slots[:], self._code.slots
        for name, argument in changes:
            if name in slot_of:
                slots[_HEADER_SLOTS + slot_of[name]] = slot_value(argument)
        self.run(slots.buffer_info()[0])

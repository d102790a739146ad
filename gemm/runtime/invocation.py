"""Generated code with its arguments, ready to run on the pool."""

import ctypes
import functools
import struct
import sys
import threading
import time
from array import array
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gemm.codegen.pool import INVOCATION_HEADER
from gemm.ir import ENTRY_POINT
from gemm.plan.values import MOST_THREADS

from . import buffers
from .compiler import Code
from .pool import Workers, pool

Argument = int | float | np.ndarray[Any, Any]  # a float goes as float32, an array as its address
_HEADER_SLOTS = len(INVOCATION_HEADER)
_ITEMS, _THREADS, _STRIDE, _FIRST = map(INVOCATION_HEADER.index, ("items", "threads", "scratch_stride", "first_item"))

# Python sees Ctrl-C only between launches, so a long invocation runs in slices of its window.
_SLICE_S = 0.25
_FIRST_SLICE_WORK = 1 << 29  # for each thread: about that long on the slowest boards

# A brief invocation keeps the GIL, which no other thread could have used in the time. So all can share one scratch.
BRIEF_WORK = 1 << 21 if getattr(sys, "_is_gil_enabled", lambda: True)() else 0
_BRIEF_SCRATCH = buffers.allocate(128 << 10)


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


class Invocation:
    """Calling it runs `items` work items. It keeps its code and its arrays alive.

    `arguments` may name more than the code reads; one that it reads and that is missing is a `KeyError`.
    `work` is about how many multiplications all the items take.
    """

    __slots__ = ("_code", "_kept", "_slice", "address", "brief_scratch", "slots", "threads", "workers")

    def __init__(
        self,
        code: Code,
        arguments: Mapping[str, Argument],
        items: int,
        threads: int = 1,
        scratch_bytes: int = 0,
        work: int = 0,
    ) -> None:
        self._code = code
        self.workers: Workers = pool()
        self._kept = {_HEADER_SLOTS + slot: arguments[name] for name, slot in code.slots.items()}
        self.slots = array("q", (code.address(ENTRY_POINT), *[0] * (_HEADER_SLOTS - 1)))
        self.slots.extend(map(slot_value, self._kept.values()))
        self._set_window(items, threads, scratch_bytes, work)

    def _set_window(self, items: int, threads: int, scratch_bytes: int, work: int) -> None:
        slots, self.address = self.slots, self.slots.buffer_info()[0]
        self.threads = threads = max(1, min(threads, items, MOST_THREADS))
        slots[_ITEMS], slots[_THREADS], slots[_STRIDE] = (
            items,
            threads,
            scratch_bytes + -scratch_bytes % buffers.ALIGNMENT,
        )
        self._slice = (
            max(items * threads * _FIRST_SLICE_WORK // work, threads) if work > threads * _FIRST_SLICE_WORK else 0
        )
        is_brief = 0 < work <= BRIEF_WORK and threads == 1 and scratch_bytes <= len(_BRIEF_SCRATCH)
        self.brief_scratch = buffers.address(_BRIEF_SCRATCH) if is_brief else 0

    def slot(self, name: str) -> int | None:
        """Where in `slots` an argument is, if the code reads it."""
        return _HEADER_SLOTS + self._code.slots[name] if name in self._code.slots else None

    def argument(self, slot: int) -> Argument:
        return self._kept[slot]

    def changed(self, arguments: Mapping[int, Argument]) -> "Invocation":
        """A copy with other arguments in these slots."""
        invocation = object.__new__(Invocation)
        invocation._code, invocation.workers, invocation._slice, invocation.threads = (
            self._code,
            self.workers,
            self._slice,
            self.threads,
        )
        invocation.slots, invocation._kept = self.slots[:], {**self._kept, **arguments} if arguments else self._kept
        invocation.address, invocation.brief_scratch = invocation.slots.buffer_info()[0], self.brief_scratch
        for slot, argument in arguments.items():
            invocation.slots[slot] = slot_value(argument)
        return invocation

    def resized(
        self, sizes: Mapping[str, int], items: int, threads: int, scratch_bytes: int, work: int
    ) -> "Invocation":
        """A copy with other whole numbers for these arguments, and another window."""
        invocation, slot_of = self.changed({}), self._code.slots
        for name, size in sizes.items():
            if name in slot_of:
                invocation.slots[_HEADER_SLOTS + slot_of[name]] = size
        Invocation._set_window(invocation, items, threads, scratch_bytes, work)
        return invocation

    def run(self, slots: "array[int] | None" = None) -> None:
        """`slots` is a changed copy of the invocation's own, for this run alone."""
        slots, workers = slots or self.slots, self.workers
        if self._slice:
            self._run_in_slices(slots[:])
            return
        threads = slots[_THREADS]
        if threads > workers.threads or threads * slots[_STRIDE] > scratch.nbytes:
            self._make_room(slots)
        workers.launch(workers.seats, slots.buffer_info()[0], scratch.address)

    __call__ = run

    def run_here(self, slots: "array[int]", items: range) -> None:
        """These items, on the calling thread. `slots` is a copy of the invocation's own, and is changed."""
        slots[_FIRST], slots[_ITEMS], slots[_THREADS] = items.start, items.stop, 1
        self._launch(slots)

    def quickest_call(self) -> Callable[[], None]:
        """With no pool and no conversion, a call costs less than one of NumPy's."""
        slots, word = self.slots, ctypes.c_void_p.from_param
        if not self.brief_scratch and (self.threads > 1 or slots[_STRIDE] or self._slice):
            return self.run
        function = (ctypes.PYFUNCTYPE if self.brief_scratch else ctypes.CFUNCTYPE)(None)(slots[0])
        function.argtypes = None  # type: ignore[assignment]
        vars(function)["invocation"] = self  # the call has only addresses, so it must keep what they point to
        arguments = word(self.address + 8 * _HEADER_SLOTS), word(self.brief_scratch), None, word(slots[_ITEMS]), None
        return functools.partial(function, *arguments)

    def _make_room(self, slots: "array[int]") -> None:
        if slots[_THREADS] > self.workers.threads:  # the system may refuse some
            self.threads = slots[_THREADS] = self.slots[_THREADS] = min(self.threads, self.workers.grow(self.threads))
        if (nbytes := slots[_THREADS] * slots[_STRIDE]) > scratch.nbytes:
            scratch.resize(nbytes)

    def _launch(self, slots: "array[int]") -> None:
        self._make_room(slots)
        self.workers.launch(self.workers.seats, slots.buffer_info()[0], scratch.address)

    def _run_in_slices(self, slots: "array[int]") -> None:
        """Each slice is sized by the time of the one before, so a fast machine soon needs few."""
        items, first = slots[_ITEMS], 0
        while first < items:
            slots[_FIRST], slots[_ITEMS] = first, (end := min(first + self._slice, items))
            start = time.perf_counter()
            self._launch(slots)
            self._slice = max(int((end - first) * _SLICE_S / max(time.perf_counter() - start, 1e-6)), self.threads)
            first = end

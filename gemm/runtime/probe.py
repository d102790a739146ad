"""Loops that run at this core's ceilings, for `tune.calibration` to time."""

from collections.abc import Callable

import numpy as np

from gemm.codegen.probe import PROBE_DEPTH, READ_STREAMS, PeakSpec, ReadSpec
from gemm.cpu import host
from gemm.isa import Isa, Kernel, best

from . import buffers
from .cache import load
from .invocation import Argument, Invocation

_TILES_PER_RUN = 1000
_BYTES_PER_RUN = 1 << 23

Loop = tuple[Callable[[], None], int]  # something to time, and the work that it does


def peak_loops(isa: Isa) -> list[Loop]:
    """The arithmetic of each method, with no memory traffic where that can be done, and its multiply-accumulates."""
    return [_peak_loop(Kernel(isa, method, *method.tiles[0])) for method in isa.methods if not method.limits.forms_b]


def read_loops(nbytes: int, threads: int = 1) -> list[Loop]:
    """Ways to read a buffer of this size again and again, a part on each thread, and the bytes that each reads."""
    return loops_over(filled(max(nbytes, 4096 * threads)), threads)


def filled(nbytes: int) -> np.ndarray:
    data = buffers.allocate(nbytes)
    data[:] = 1  # untouched pages would all be the one page of zeros
    return data


def loops_over(data: np.ndarray, threads: int) -> list[Loop]:
    loops: list[Loop] = []
    for streams in READ_STREAMS:
        spec = ReadSpec(best(host()).target, streams)
        length = len(data) // threads // streams // spec.step_bytes * spec.step_bytes
        items = max(_BYTES_PER_RUN // len(data), 1) * threads
        arguments: dict[str, Argument] = {"data": data, "length": length, "passes": items // threads}
        loops.append(
            (Invocation(load(spec, None), arguments, items, threads, scratch_bytes=1024), items * length * streams)
        )
    return loops


def _peak_loop(kernel: Kernel) -> Loop:
    spec = PeakSpec(kernel)
    invocation = Invocation(load(spec, None), {}, _TILES_PER_RUN, scratch_bytes=spec.scratch_bytes)
    return invocation, _TILES_PER_RUN * PROBE_DEPTH * kernel.out_height * kernel.out_width

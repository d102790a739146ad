"""This core's ceilings, measured. Each is the best of a few short runs, since noise only ever slows one."""

import time
from collections.abc import Callable

import numpy as np

from gemm.codegen.probe import PROBE_DEPTH, READ_STREAMS, PeakSpec, ReadSpec
from gemm.cpu import host
from gemm.isa import Isa, Kernel, best

from . import buffers
from .cache import load
from .job import Argument, Job

_RUNS = 7
_TILES_PER_RUN = 1000
_BYTES_PER_RUN = 1 << 23

Loop = tuple[Callable[[], None], int]  # something to time, and the work that it does


def peak_loops(isa: Isa) -> list[Loop]:
    """The arithmetic of each method, with no memory traffic where that can be done, and its multiply-accumulates."""
    return [_peak_loop(Kernel(isa, method, *method.tiles[0])) for method in isa.methods if not method.limits.forms_b]


def read_loops(nbytes: int, threads: int = 1) -> list[Loop]:
    """Ways to read a buffer of this size again and again, a part on each thread, and the bytes that each reads."""
    return _read_loops(_filled(max(nbytes, 4096 * threads)), threads)


def _filled(nbytes: int) -> np.ndarray:
    data = buffers.allocate(nbytes)
    data[:] = 1  # untouched pages would all be the one page of zeros
    return data


def _read_loops(data: np.ndarray, threads: int) -> list[Loop]:
    loops: list[Loop] = []
    for streams in READ_STREAMS:
        spec = ReadSpec(best(host()).target, streams)
        length = len(data) // threads // streams // spec.step_bytes * spec.step_bytes
        items = max(_BYTES_PER_RUN // len(data), 1) * threads
        arguments: dict[str, Argument] = {"data": data, "length": length, "passes": items // threads}
        loops.append((Job(load(spec, None), arguments, items, threads, scratch_bytes=1024), items * length * streams))
    return loops


def peak_macs_per_s(isa: Isa) -> float:
    return _best_rate(peak_loops(isa))


def read_bytes_per_s(nbytes: int) -> float:
    return _best_rate(read_loops(nbytes))


def memory_bytes_per_s(nbytes: int, cores: int) -> tuple[float, float]:
    """Of one core and of all together, for a buffer that is too large for the caches."""
    data = _filled(nbytes)
    alone = _best_rate(_read_loops(data, 1))
    return alone, max(alone, _best_rate(_read_loops(data, cores))) if cores > 1 else alone


def _peak_loop(kernel: Kernel) -> Loop:
    spec = PeakSpec(kernel)
    job = Job(load(spec, None), {}, _TILES_PER_RUN, scratch_bytes=spec.scratch_bytes)
    return job, _TILES_PER_RUN * PROBE_DEPTH * kernel.out_height * kernel.out_width


def _best_rate(loops: list[Loop]) -> float:
    rate = 0.0
    for run, work in loops * _RUNS:
        start = time.perf_counter()
        run()
        rate = max(rate, work / (time.perf_counter() - start))
    return rate

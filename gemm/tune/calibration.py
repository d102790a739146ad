"""This host's peak and bandwidths, for the cost model and the roofline."""

import contextlib
import dataclasses
import json
import math
import os
import time
from pathlib import Path

from gemm.cpu import Cpu, host
from gemm.files import home, write_atomically
from gemm.isa import best
from gemm.plan import Plan, Rates, Roofline, predict
from gemm.runtime import probe
from gemm.spec import Workload
from gemm.tune.machine import digest, this_machine
from gemm.tune.timing import MIN_SAMPLES, in_turns

FORMAT = 2
MAX_AGE_S = 24 * 3600  # a probe that met a busy machine must not mislead for ever
MAX_SWEEP_BYTES = 512 << 20
LARGEST_HIDDEN_CACHE = 128 << 20  # above Altra's 32 MiB and the 96 MiB of Apple's largest chips
_SHARE_OF_MEMORY = 8  # a small board has no such cache, and no room to sweep one


def beyond_caches_bytes(cpu: Cpu) -> int:
    """Enough that the start of a sweep has left every cache by its end.

    Only x86 describes all of its caches. Elsewhere a system-level cache is outside the cores, and may go unreported.
    """
    known = 2 * (cpu.l3_bytes + cpu.l2_bytes * max(cpu.cores // cpu.l2_sharers, 1))
    if cpu.arch == "x86_64" and cpu.l3_bytes:
        return min(known, MAX_SWEEP_BYTES)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(max(known, min(2 * LARGEST_HIDDEN_CACHE, memory // _SHARE_OF_MEMORY)), MAX_SWEEP_BYTES)


def _path() -> Path:
    return home() / "calibration" / f"{FORMAT}-{digest([this_machine(), host().cores])}.json"


def stored_rates() -> Rates | None:
    path = _path()
    with contextlib.suppress(OSError, ValueError, TypeError):
        rates = Rates(**json.loads(path.read_bytes()))
        if time.time() - path.stat().st_mtime < MAX_AGE_S and all(0 < r < math.inf for r in dataclasses.astuple(rates)):
            return rates
    return None


def calibrate() -> Rates:
    """The stored rates; probes for them if there are none."""
    if rates := stored_rates():
        return rates
    cpu = host()
    beyond_caches, in_l3 = probe.filled(beyond_caches_bytes(cpu)), min(cpu.l3_bytes // 2, 4 * cpu.l2_bytes)
    memory = [_best_rate(probe.loops_over(beyond_caches, threads)) for threads in sorted({1, cpu.cores})]
    rates = Rates(
        macs_per_s=_best_rate(probe.peak_loops(best(cpu))),
        l2_bytes_per_s=read_bytes_per_s(cpu.l2_bytes // 2),
        l3_bytes_per_s=read_bytes_per_s(in_l3) if in_l3 else memory[0],
        memory_bytes_per_s=memory[0],
        shared_memory_bytes_per_s=max(memory),
    )
    with contextlib.suppress(OSError):
        write_atomically(_path(), [json.dumps(dataclasses.asdict(rates)).encode()], durable=False)
    return rates


def read_bytes_per_s(nbytes: int, threads: int = 1) -> float:
    """How fast these threads can read a buffer of this size again and again."""
    return _best_rate(probe.read_loops(nbytes, threads))


def _best_rate(loops: list[probe.Loop]) -> float:
    """The best of a few short runs, since noise only ever slows one."""
    seconds = in_turns([[run] for run, _ in loops], 0.01, rewarm=False, most_rounds=MIN_SAMPLES, overrun=math.inf)
    return max(work / float(times.min()) for (_, work), times in zip(loops, seconds, strict=True))


def roofline_of(workload: Workload, plan: Plan, cpu: Cpu, rates: Rates, measured_s: float = math.inf) -> Roofline:
    """The plan's, which its measured time never passes."""
    return predict(workload, cpu, rates, plan).roofline.allowing(measured_s)

"""The roofline: the least time that arithmetic and memory traffic allow, from measured or predicted rates."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gemm.spec import Problem
from gemm.spec.errors import BadValueError

from ..cpu import Cpu
from .values import ceil_div


@dataclass(frozen=True)
class Roofline:
    """An operation is a multiply or an add, so a multiply-accumulate is two."""

    peak_gops: float
    bytes_per_s: float
    traffic_bytes: int  # A and B read once, C written once
    intensity: float  # operations per byte of traffic
    ridge: float  # the intensity from which arithmetic is the limit
    bound: str  # compute or bandwidth
    limit_gops: float
    least_s: float
    predicted: bool  # from a preset's figures, not from rates measured on this host

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def roofline(
    problem: Problem, macs_per_s: float, bytes_per_s: float, *, a_itemsize: int = 1, c_itemsize: int = 1
) -> Roofline:
    """Both rates are those of all the threads together."""
    for field, rate in (("macs_per_s", macs_per_s), ("bytes_per_s", bytes_per_s)):
        if not 0 < rate < math.inf:
            raise BadValueError(field, f"must be positive and finite, not {rate}")
    rows = problem.batch * problem.m
    traffic = problem.multi * (problem.k * problem.n + rows * (problem.k * a_itemsize + problem.n * c_itemsize))
    compute_s, traffic_s = problem.macs / macs_per_s, traffic / bytes_per_s
    least_s = max(compute_s, traffic_s)
    return Roofline(
        peak_gops=2 * macs_per_s / 1e9,
        bytes_per_s=bytes_per_s,
        traffic_bytes=traffic,
        intensity=2 * problem.macs / traffic,
        ridge=2 * macs_per_s / bytes_per_s,
        bound="compute" if compute_s >= traffic_s else "bandwidth",
        limit_gops=2 * problem.macs / least_s / 1e9,
        least_s=least_s,
        predicted=False,
    )


def predict(
    problem: Problem,
    cpu: Cpu,
    threads: int,
    features: Iterable[str] | None = None,
    *,
    a_itemsize: int = 1,
    c_itemsize: int = 1,
) -> Roofline | None:
    """A preset's roofline with the operands in main memory, for a kernel that uses `features` (default: any).

    None if the CPU has no figures for such a kernel, as a host has not.
    """
    usable = cpu.features if features is None else frozenset(features)
    cores = min(threads, cpu.cores)
    peaks = [
        macs * (ceil_div(cores, cpu.l2_sharers) if feature == "sme" else cores)  # a cluster has one SME unit
        for feature, macs in cpu.macs_per_cycle
        if feature in usable
    ]
    if not peaks:
        return None
    bytes_per_s = min(cores * cpu.core_memory_bytes_per_s, cpu.memory_bytes_per_s)
    line = roofline(problem, max(peaks) * cpu.clock_hz, bytes_per_s, a_itemsize=a_itemsize, c_itemsize=c_itemsize)
    return dataclasses.replace(line, predicted=True)

"""The roofline: the least time that arithmetic and memory traffic allow, from measured or predicted rates."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from gemm.cpu import Cpu, with_figures
from gemm.isa import Kernel
from gemm.spec import Workload
from gemm.spec.errors import BadValueError

from .rates import Rates, cycle_seconds, l2_share, nominal_rates, peak_macs_per_s, supply
from .traffic import activation_bytes, missed, outer_bytes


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

    def allowing(self, measured_s: float) -> "Roofline":
        """A call that beat the rates shows that the machine has more than its probe found. They rise to meet it."""
        if measured_s >= self.least_s:
            return self
        peak_gops = max(self.peak_gops, self.limit_gops * self.least_s / measured_s)
        bytes_per_s = max(self.bytes_per_s, self.traffic_bytes / measured_s)
        return dataclasses.replace(
            self,
            peak_gops=peak_gops,
            bytes_per_s=bytes_per_s,
            ridge=peak_gops * 1e9 / bytes_per_s,
            limit_gops=self.limit_gops * self.least_s / measured_s,
            least_s=measured_s,
        )


def roofline(workload: Workload, macs_per_s: float, bytes_per_s: float, *, predicted: bool = False) -> Roofline:
    """Both rates are those of all the threads together."""
    for field, rate in (("macs_per_s", macs_per_s), ("bytes_per_s", bytes_per_s)):
        if not 0 < rate < math.inf:
            raise BadValueError(field, f"must be positive and finite, not {rate}")
    macs, traffic = workload.problem.macs, workload.weight_bytes + activation_bytes(workload)
    compute_s, traffic_s = macs / macs_per_s, traffic / bytes_per_s
    least_s = max(compute_s, traffic_s)
    return Roofline(
        peak_gops=2 * macs_per_s / 1e9,
        bytes_per_s=bytes_per_s,
        traffic_bytes=traffic,
        intensity=2 * macs / traffic,
        ridge=2 * macs_per_s / bytes_per_s,
        bound="compute" if compute_s >= traffic_s else "bandwidth",
        limit_gops=2 * macs / least_s / 1e9,
        least_s=least_s,
        predicted=predicted,
    )


def roofline_for(workload: Workload, kernel: Kernel, threads: int, cpu: Cpu, rates: Rates | None = None) -> Roofline:
    """The data come from the nearest caches that hold them from call to call, and cold weights from memory."""
    known, threads = rates or nominal_rates(cpu), min(threads, cpu.cores)
    cycle_s = cycle_seconds(cpu, known)
    source = supply(known, threads)
    nbytes = workload.weight_bytes + activation_bytes(workload)
    past_l1 = missed(nbytes, threads * cpu.l1_bytes)
    past_l2 = min(past_l1, missed(nbytes, threads * l2_share(cpu, threads)))
    past_l3 = min(past_l2, missed(nbytes, outer_bytes(cpu, threads)))
    l1_byte_s = cycle_s / with_figures(cpu).cache_speeds.l1_bytes_per_cycle
    cached_byte_s = (1 - past_l1) * l1_byte_s + source.seconds(past_l1, past_l2, past_l3)
    cold_bytes = workload.weight_bytes * workload.cold
    seconds = (cold_bytes * source.memory + (nbytes - cold_bytes) * cached_byte_s) / threads
    return roofline(workload, peak_macs_per_s(kernel, cpu, threads, cycle_s), nbytes / seconds, predicted=not rates)

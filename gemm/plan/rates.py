"""How fast a CPU multiplies and fetches. The cost model and the roofline both take their rates from here."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from gemm.cpu import Cpu, with_figures
from gemm.isa import Isa, Kernel, best

from .values import ceil_div

# For a core that has no preset.
_USUAL_CLOCK_HZ = 3e9
_MEMORY_BYTES_PER_CYCLE, _CORES_THAT_FILL_MEMORY = 6, 8
_CORES_THAT_FILL_L3 = 16  # an estimate for every CPU, since no source gives it


@dataclass(frozen=True)
class Rates:
    """Of one core, except the last. `macs_per_s` is the peak of the CPU's best instruction set."""

    macs_per_s: float
    l2_bytes_per_s: float
    l3_bytes_per_s: float
    memory_bytes_per_s: float
    shared_memory_bytes_per_s: float  # of all cores together


class Supply(NamedTuple):
    """The seconds that one thread waits for a byte from each level, while all the threads fetch."""

    l2: float
    l3: float
    memory: float

    def seconds(self, past_l1: float, past_l2: float, past_l3: float) -> float:
        """For the bytes that miss L1, of which some miss L2, of which some miss L3."""
        return (past_l1 - past_l2) * self.l2 + (past_l2 - past_l3) * self.l3 + past_l3 * self.memory


def nominal_rates(cpu: Cpu) -> Rates:
    """From the preset's figures. A host takes those of its kind of core."""
    figures = with_figures(cpu)
    clock = figures.clock_hz or _USUAL_CLOCK_HZ
    memory = figures.core_memory_bytes_per_s or _MEMORY_BYTES_PER_CYCLE * clock
    return Rates(
        macs_per_s=macs_per_cycle(best(cpu), cpu) * clock,
        l2_bytes_per_s=max(figures.cache_speeds.l2_bytes_per_cycle * clock, memory),
        l3_bytes_per_s=max(figures.cache_speeds.l3_bytes_per_cycle * clock, memory),
        memory_bytes_per_s=memory,
        shared_memory_bytes_per_s=figures.memory_bytes_per_s or _CORES_THAT_FILL_MEMORY * memory,
    )


def macs_per_cycle(isa: Isa, cpu: Cpu) -> float:
    return _known_peak(isa.needs, with_figures(cpu).macs_per_cycle) or isa.macs_per_cycle


@functools.cache
def _known_peak(needs: frozenset[str], figures: tuple[tuple[str, float], ...]) -> float:
    peaks = dict(figures)
    return max(peaks[feature] for feature in needs) if needs and needs <= peaks.keys() else 0


def cycle_seconds(cpu: Cpu, rates: Rates) -> float:
    return macs_per_cycle(best(cpu), cpu) / rates.macs_per_s


def peak_macs_per_s(kernel: Kernel, cpu: Cpu, threads: int, cycle_s: float) -> float:
    """Of all the threads. It counts the product's multiplications, of which a method may leave some out."""
    units = min(threads, cpu.cores)
    if "sme" in kernel.isa.needs:  # a cluster of cores has one unit
        units = ceil_div(units, cpu.l2_sharers)
    return units * macs_per_cycle(kernel.isa, cpu) / cycle_s / kernel.method.costs.multiplies


def supply(rates: Rates, threads: int) -> Supply:
    """`threads` are those that run at once."""
    memory = min(rates.memory_bytes_per_s, rates.shared_memory_bytes_per_s / threads)
    l3 = max(rates.l3_bytes_per_s * min(_CORES_THAT_FILL_L3 / threads, 1), memory)
    return Supply(1 / rates.l2_bytes_per_s, 1 / l3, 1 / memory)


def l2_share(cpu: Cpu, threads: int) -> int:
    return ceil_div(cpu.l2_bytes, min(cpu.l2_sharers, threads))

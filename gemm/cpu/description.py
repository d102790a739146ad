"""What the planner and the code generator need to know about a CPU."""

from dataclasses import dataclass
from typing import NamedTuple


class CoreCosts(NamedTuple):
    """The cycles that a core spends around the inner loop, with its data in L1. A vector is one of 32-bit values."""

    operand_fetch: float = 1  # how much of the inner loop's loss to loads, as its method states it, this core has
    thin_operand_fetch: float = 1  # the same where each vector of B is used only once
    call: float = 100
    item: float = 150  # in each k block
    tile: float = 14
    stored_vector: float = 1  # of a tile's sums
    packed_row: float = 14  # in each k block
    packed_value: float = 0.15
    ranged_row: float = 40  # to find the scale of a float row
    quantized_value: float = 0.5  # beyond its packing
    finished_row: float = 6  # in each n block
    finished_vector: float = 2
    direct_strip: float = 40  # these three stand for storing and finishing where a tile goes straight to C
    direct_tile: float = 14
    direct_vector: float = 2
    requantized_vector: float = 1.5  # beyond its finishing
    dequantized_vector: float = 0.5
    step_vector: float = 4  # for each step of an epilogue


class CacheSpeeds(NamedTuple):
    """Of one core. No maker states them, so they are estimates except where a preset says that they were measured."""

    l1_bytes_per_cycle: float = 128
    l2_bytes_per_cycle: float = 28
    l3_bytes_per_cycle: float = 18
    exposed: float = 0.15  # of the time of a transfer that could hide behind arithmetic, the share that shows
    stream_start: float = 60  # cycles lost until the prefetcher follows a new stretch of B from beyond L2


@dataclass(frozen=True)
class Cpu:
    """One kind of core. On a big.LITTLE machine it describes the big ones."""

    name: str
    arch: str  # x86_64, aarch64, riscv64, hexagon, or what the platform calls any other
    # x86_64: avx2 (with FMA and F16C) avx512bw (with F, VL and DQ) avxvnni avx512vnni amx
    # aarch64: neon dotprod i8mm sve sve2 svei8mm sme sme2;  riscv64: rvv;  hexagon: hvx
    features: frozenset[str]
    cores: int  # that this process may use
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int  # 0 if there is none
    l2_sharers: int = 1  # cores behind one L2
    cache_source: str = "default"  # sysfs, sysctl, preset, default or caller; joined by + where levels differ
    llvm_name: str = "generic"  # LLVM's -mcpu: it steers scheduling and never turns a feature on
    vector_bits: int = 0  # of SVE, RISC-V V or HVX
    streaming_bits: int = 0  # of SME
    in_order: bool = False
    preferred_cpus: tuple[int, ...] = ()  # the big cores that threads should be pinned to; empty if all are alike
    # For predictions. Presets have them; a host's rates are measured instead.
    clock_hz: float = 0.0
    macs_per_cycle: tuple[tuple[str, float], ...] = ()  # one core's exact int8 peak, by the feature that gives it
    memory_bytes_per_s: float = 0.0  # all cores together
    core_memory_bytes_per_s: float = 0.0  # what one core can draw
    costs: CoreCosts = CoreCosts()  # noqa: RUF009 (it is immutable)
    cache_speeds: CacheSpeeds = CacheSpeeds()  # noqa: RUF009

"""Whether a machine that reported itself is the CPU that a preset, or any other `Cpu`, describes."""

from collections.abc import Mapping
from typing import Any

from .description import Cpu

# Not the name: a host knows its core (neoverse-v1) and not its chip (graviton3). Nor the cores and L3, which vary with
# the size of the chip and with the share of it that a process has.
_TRAITS = ("arch", "llvm_name", "vector_bits", "streaming_bits", "l1_bytes", "l2_bytes")


def is_same_cpu(machine: Mapping[str, Any], cpu: Cpu) -> bool:
    """`machine` is a tuning record's, or a worker's host."""
    return set(machine["features"]) == cpu.features and all(machine[name] == getattr(cpu, name) for name in _TRAITS)

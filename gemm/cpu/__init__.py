"""This host's caches, cores and features, and presets for other CPUs."""

from .caches import parse_size, with_caches
from .catalog import Preset, preset, presets, with_figures
from .description import CoreCosts, Cpu
from .detect import host
from .identity import is_same_cpu

__all__ = [
    "CoreCosts", "Cpu", "Preset", "host", "is_same_cpu", "parse_size", "preset", "presets", "with_caches",
    "with_figures",
]  # fmt: skip

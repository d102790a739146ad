"""This host's caches, cores and features, and presets for other CPUs."""

from .caches import parse_size, with_caches
from .catalog import Preset, preset, presets
from .description import Cpu
from .detect import host

__all__ = ["Cpu", "Preset", "host", "parse_size", "preset", "presets", "with_caches"]

"""Packed weights and their file."""

from .grouped import GroupedWeights
from .packer import pack
from .weights import PackedWeights

__all__ = ["GroupedWeights", "PackedWeights", "pack"]

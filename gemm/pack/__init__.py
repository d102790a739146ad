"""Packed weights and their file."""

from .file import MOST_K, holds_grouped
from .grouped import GroupedWeights
from .packer import pack
from .weights import PackedWeights

__all__ = ["MOST_K", "GroupedWeights", "PackedWeights", "holds_grouped", "pack"]

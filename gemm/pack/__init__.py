"""Packed weights and their file."""

from .packer import pack
from .weights import PackedWeights

__all__ = ["PackedWeights", "pack"]

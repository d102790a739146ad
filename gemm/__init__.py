"""Exact int8 matrix products, on kernels generated for this CPU."""

from .ops import Graph, MatMul, Rope, bind_elementwise, bind_rope_with_weights, elementwise, rope_with_weights
from .pack import GroupedWeights, PackedWeights
from .plan import Plan
from .spec import Accumulate, Dequantize, Requantize

__all__ = [
    "Accumulate",
    "Dequantize",
    "Graph",
    "GroupedWeights",
    "MatMul",
    "PackedWeights",
    "Plan",
    "Requantize",
    "Rope",
    "bind_elementwise",
    "bind_rope_with_weights",
    "elementwise",
    "rope_with_weights",
]

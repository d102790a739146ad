"""Products and steps over named tensors, fused into as few kernels as their shapes allow.

nodes -> forms (each value's type and shape) -> fusion (groups) -> memory (each value's array) -> kernels -> log
"""

from .graph import Graph

__all__ = ["Graph"]

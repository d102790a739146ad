"""What each op computes, in plain NumPy. Every compiled kernel is compared with it."""

from .grouped import grouped_matmul
from .pieces import same_values
from .product import matmul

__all__ = ["grouped_matmul", "matmul", "same_values"]

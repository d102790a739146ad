"""What each op computes, in plain NumPy. Every compiled kernel is compared with it."""

from .grouped import grouped_matmul
from .product import matmul

__all__ = ["grouped_matmul", "matmul"]

"""What each op computes, in plain NumPy. Every compiled kernel is compared with it."""

from .product import matmul

__all__ = ["matmul"]

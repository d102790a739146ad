"""One file for each instruction set."""

from .catalog import available, best, find_kernel, kernels, usable
from .description import Isa, Kernel, Layout, Method

__all__ = ["Isa", "Kernel", "Layout", "Method", "available", "best", "find_kernel", "kernels", "usable"]

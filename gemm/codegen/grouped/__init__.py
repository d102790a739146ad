"""The code for weights with a scale for each group of K. gemm/reference/grouped.py says what it computes."""

from .pack import GroupedPackSpec
from .scheme import GroupedScheme

__all__ = ["GroupedPackSpec", "GroupedScheme"]

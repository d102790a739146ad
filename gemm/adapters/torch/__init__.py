"""The engine inside PyTorch. Users import it as `gemm.torch`."""

from .linear import Linear
from .swap import quantize

__all__ = ["Linear", "quantize"]

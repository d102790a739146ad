"""Quantized Linear layers for PyTorch: `model = gemm.torch.quantize(model, bits=8)`."""

from .adapters.torch import Linear, quantize

__all__ = ["Linear", "quantize"]

"""A model's quantized products as ONNX Runtime custom ops. It needs the `onnx` extra.

files, graph -> match (products, steps) -> calls -> kernels (gemm.export) -> stored, library (c/) -> rewrite -> compare
"""

from .inputs import read_inputs
from .optimization import LIBRARY, MODEL, Options, optimize
from .report import Report

__all__ = ["LIBRARY", "MODEL", "Options", "Report", "optimize", "read_inputs"]

"""What Arm Compute Library v24.11, built without SVE and SME, does with a quantized GEMM, and how to steer it."""

from .advice import Advice, Blocks, advise
from .kernels import MODELS, VERSION, model_of
from .selection import Call, Selection, hybrid_n_block, select

__all__ = [
    "MODELS", "VERSION", "Advice", "Blocks", "Call", "Selection", "advise", "hybrid_n_block", "model_of", "select",
]  # fmt: skip

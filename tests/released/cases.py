"""What the release was asked, so that today's code can be asked the same."""

from pathlib import Path

import numpy as np

import gemm

FILES = Path(__file__).with_name("files")

M, N, K = 6, 40, 48
A = (np.arange(M * K) * 37 % 256 - 128).astype(np.int8).reshape(M, K)
B = (np.arange(K * N) * 101 % 251 - 125).astype(np.int8).reshape(K, N)
BIAS = np.arange(N, dtype=np.int32) * 100 - 2000
SUMS = A.astype(np.int32) @ B.astype(np.int32)

# Each file of packed weights: the instruction set whose layout it has, and its B.
PACKED = {
    "portable.gemm": ("portable", B),
    "avx2.gemm": ("avx2", np.stack([B, B[::-1]]).view(np.uint8)),
}

# Each stored winner: its M, and its op's stage, the stage's keywords and the epilogue.
TUNED = {
    "accumulate": (6, "Accumulate", {}, None),
    "requantize": (20, "Requantize", {"a_scale": 0.5, "b_scale": 0.5, "c_scale": 64.0, "rounding": "onnx"}, None),
    "epilogue": (70, "Dequantize", {"a_scale": 0.5, "b_scale": 0.5, "b_zero_point": 3}, [{"op": "silu"}]),
}

# The words of `gemmtune export` for each bundle. Only the first is kept whole.
BUNDLES = {
    "layer": ["6x40x48", "--loop", '[{"op": "silu"}, {"op": "mulf", "rhs": "other"}]'],
    "sums": ["6x40x48", "--multi", "2", "--a-dtype", "uint8", "--quant", '{"b_zero_point": 3}'],
    "fused": [
        *("6x64x48", "--a-dtype", "float32", "--quant", '{"b_scale": 0.5}'),
        *("--epilogue", '[{"op": "rope", "head_dim": 32}, {"op": "addf", "rhs": "residual"}]'),
    ],
}


def tuned_op(name):
    _, stage, keywords, epilogue = TUNED[name]
    return gemm.MatMul(B, getattr(gemm, stage)(**keywords), threads=1, epilogue=epilogue)


def export_words(name, folder):
    return ["export", *BUNDLES[name], "--name", name, "--threads", "1", "-o", str(folder)]

"""A layer whose weights have a scale for each group of K."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemm import reference
from gemm.codegen.prepare import InputSpec
from gemm.isa import Kernel
from gemm.pack import GroupedWeights
from gemm.runtime import Argument, buffers
from gemm.spec import Dequantize, checks
from gemm.spec.encoding import GGUF_ENCODINGS
from gemm.spec.stages import per_column

from .layer import Layer

GROUPED_STAGE = Dequantize(b_scale=1.0)  # the weights bring their scales, and A's are found in the call


class GroupedLayer(Layer):
    """Its float32 bias is added as the sums are stored."""

    def __init__(self, weights: GroupedWeights, bias: ArrayLike | None) -> None:
        super().__init__(weights.shape, weights.encoding, GROUPED_STAGE)
        self.weights = weights
        self.bias = None if bias is None else checks.reals("bias", bias, np.float32, positive=False)
        self._biases = buffers.empty((weights.layout.padded(self.k, self.n)[1],), np.dtype(np.float32))
        self._biases[:] = 0
        if self.bias is not None:
            self._biases[: self.n] = per_column("bias", self.bias, 1, self.n)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return GroupedLayer, (self.weights, self.bias)

    def arguments(self, kernel: Kernel, a: InputSpec) -> dict[str, Argument]:
        return {"b": self.weights.data, "n": self.n, "n_padded": len(self._biases), "bias": self._biases}

    def reference(self, a: np.ndarray, a_scale: np.ndarray | None, a_zero_point: np.ndarray | None) -> np.ndarray:
        pieces = [
            reference.grouped_matmul(a, values, self._biases[columns]) for columns, values in self.weights.pieces()
        ]
        return np.concatenate(pieces, axis=-1)

    def miniature_a(self, kernel: Kernel, a: InputSpec, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Its last span is short, and so is its last group if the format allows. Products come to about 1."""
        encoding = self.encoding
        k = 2 * encoding.span + encoding.group - 3 * (encoding.dtype not in GGUF_ENCODINGS)
        values = rng.standard_normal((1, 1, rows, k))
        values[0, 0, :2] = [[-1], [1]]
        return (values / k**0.5).astype(a.dtype)

    def miniature(self, kernel: Kernel, k: int, n: int, rng: np.random.Generator) -> Layer:
        return GroupedLayer(GroupedWeights.random(self.encoding, k, n, rng), rng.standard_normal(n))

"""The product that every contestant gets: 8-bit activations with a zero point, symmetric int8 weights, an int32 bias,
a scale for each output column and an 8-bit result."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

import gemm
from gemm.spec import Problem, Workload

from .shapes import Shape

_OUTPUT_SPREAD = 40  # in output steps: wide, and rarely clamped


@dataclass
class Contest:
    a: np.ndarray  # int8 [M, K]
    b: np.ndarray  # int8 [K, N]
    bias: np.ndarray  # int32 [N]
    b_scale: np.ndarray  # float32 [N]
    a_scale: float = 0.02
    a_zero_point: int = 3
    c_zero_point: int = -5

    def __post_init__(self) -> None:
        spread = self.a[:64].std() * (self.b[:256] * self.b_scale).std() * len(self.b) ** 0.5
        self.c_scale = float(np.float32(self.a_scale * max(spread, 1e-3) / _OUTPUT_SPREAD))

    @classmethod
    def uniform(cls, shape: Shape) -> "Contest":
        (m, n, k), rng = shape, np.random.default_rng(0)
        return cls(
            a=rng.integers(-128, 128, (m, k), dtype=np.int8),
            b=rng.integers(-127, 128, (k, n), dtype=np.int8),
            bias=rng.integers(-5000, 5000, n, dtype=np.int32),
            b_scale=rng.uniform(0.008, 0.012, n).astype(np.float32),
        )

    @classmethod
    def from_weights(cls, m: int, weights: np.ndarray) -> "Contest":
        """Float weights [K, N], quantized per column, and bell-shaped activations."""
        (k, n), rng = weights.shape, np.random.default_rng(0)
        scale = (np.abs(weights).max(axis=0) / 127).astype(np.float32)
        a = rng.normal(0, 32, (m, k)).round().clip(-128, 127).astype(np.int8)
        return cls(a, np.ascontiguousarray(np.rint(weights / scale), np.int8), np.zeros(n, np.int32), scale)

    @property
    def shape(self) -> Shape:
        return len(self.a), self.b.shape[1], len(self.b)

    @property
    def operations(self) -> int:
        return 2 * self.a.size * self.b.shape[1]

    def exact(self) -> np.ndarray:
        with threadpool_limits(1):
            sums = (self.a.astype(np.float64) - self.a_zero_point) @ self.b.astype(np.float64)
        real = (sums + self.bias) * (self.a_scale * self.b_scale.astype(np.float64) / self.c_scale)
        return np.clip(np.rint(real) + self.c_zero_point, -128, 127).astype(np.int32)

    def op(self, threads: int = 1) -> gemm.MatMul:
        stage = gemm.Requantize(
            a_zero_point=self.a_zero_point, c_zero_point=self.c_zero_point,
            a_scale=self.a_scale, b_scale=self.b_scale, c_scale=self.c_scale, rounding="onnx",
        )  # fmt: skip
        return gemm.MatMul(self.b, stage, bias=self.bias, threads=threads)

    def workload(self, threads: int) -> Workload:
        return Workload(Problem(*self.shape), rounding="onnx", threads=threads)

    def empty_c(self) -> np.ndarray:
        return np.zeros(self.shape[:2], np.int8)

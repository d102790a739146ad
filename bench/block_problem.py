"""Weights with group scales, in the forms that ggml, ONNX Runtime and gemmtune each take."""

from dataclasses import dataclass, field, replace
from typing import Self

import gguf
import numpy as np

import gemm
from gemm.spec import Encoding

from . import ggml

_DRAWN_ROWS = 251  # the others repeat them, since ggml's quantizers are slow


@dataclass(frozen=True)
class Weights:
    """N rows of K."""

    encoding: Encoding
    values: np.ndarray  # float32 [N, K], dequantized by the peer's own formula
    gguf: np.ndarray | None = None  # [N, bytes in a row]
    nbits: dict[str, np.ndarray] = field(default_factory=dict)  # MatMulNBits' b, scales and maybe zero_points

    @classmethod
    def normal(cls, encoding: Encoding, n: int, k: int, rng: np.random.Generator) -> Self:
        floats = rng.standard_normal((_DRAWN_ROWS, k), np.float32) / 50
        few = cls._as_nbits(floats, encoding) if encoding.dtype.startswith("nbits") else cls._as_gguf(floats, encoding)
        rows = rng.integers(0, _DRAWN_ROWS, n)
        data, nbits = None if few.gguf is None else few.gguf[rows], {name: x[rows] for name, x in few.nbits.items()}
        return replace(few, values=few.values[rows], gguf=data, nbits=nbits)

    @classmethod
    def _as_nbits(cls, floats: np.ndarray, encoding: Encoding) -> Self:
        (n, k), bits, top = floats.shape, encoding.bits, 2**encoding.bits - 1
        groups = np.pad(floats, ((0, 0), (0, -k % encoding.group))).reshape(n, -1, encoding.group)
        low, high = groups.min(2).clip(max=0), groups.max(2).clip(min=1e-30)
        has_zero_points = encoding.zero_points == "group"
        scales = (high - low) / top if has_zero_points else np.where(high > -low, -high, -low) / 2 ** (bits - 1)
        zero = np.rint(-low / scales) if has_zero_points else np.full_like(scales, 2 ** (bits - 1))
        codes = np.clip(np.rint(groups / scales[..., None]) + zero[..., None], 0, top)
        nbits = {"b": _in_bytes(codes, bits), "scales": scales}
        nbits |= {"zero_points": _in_bytes(zero, bits)} if has_zero_points else {}
        return cls(encoding, ((codes - zero[..., None]) * scales[..., None]).reshape(n, -1)[:, :k], nbits=nbits)

    @classmethod
    def _as_gguf(cls, floats: np.ndarray, encoding: Encoding) -> Self:
        """MatMulNBits holds Q4_0 and Q8_0 exactly, so they come in both forms."""
        data, kind = ggml.quantize(floats, encoding.dtype), encoding.dtype
        weights = cls(encoding, gguf.dequantize(data, gguf.GGMLQuantizationType[kind]), data)
        if kind not in ("Q4_0", "Q8_0"):
            return weights
        blocks = data.reshape(len(data), floats.shape[1] // 32, -1)
        scales, codes = blocks[..., :2].copy().view(np.float16)[..., 0].astype(np.float32), blocks[..., 2:]
        b = codes ^ 128 if kind == "Q8_0" else _in_bytes(np.concatenate([codes & 15, codes >> 4], 2), 4)
        return replace(weights, nbits={"b": b, "scales": scales})

    @property
    def file_bytes(self) -> int:
        return sum(x.nbytes for x in self.nbits.values()) if self.gguf is None else self.gguf.nbytes

    def packed(self) -> gemm.GroupedWeights:
        (n, k), encoding = self.values.shape, self.encoding
        if self.gguf is not None:
            weights = gemm.GroupedWeights.from_gguf(self.gguf, encoding.dtype, shape=(n, k))
        else:
            sizes = {"k": k, "n": n, "bits": encoding.bits, "block_size": encoding.group}
            weights = gemm.GroupedWeights.from_matmul_nbits(*self.nbits.values(), **sizes)
        return weights.with_a_group(encoding.a_group)


def activations(m: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """As in real models, a few channels are large."""
    return rng.standard_normal((m, k), np.float32) * np.where(np.arange(k) % 389 == 77, 20, 1).astype(np.float32)


def _in_bytes(codes: np.ndarray, bits: int) -> np.ndarray:
    codes = np.pad(codes.astype(np.uint8), [(0, 0)] * (codes.ndim - 1) + [(0, codes.shape[-1] % (8 // bits))])
    return codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4

"""Weights of 4 to 8 bits with a scale for each group of K."""

import dataclasses
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from gemm.isa.grouped.layout import WIDTH, GroupedLayout
from gemm.plan.values import round_up
from gemm.reference.grouped import GroupedValues
from gemm.runtime import buffers
from gemm.spec.encoding import Encoding
from gemm.spec.errors import BadValueError

from . import file, grouped_packer, sources

_PIECE = 1 << 21  # weights that are unpacked at a time
_RANDOM_COLUMNS = 16 * WIDTH  # that are drawn; wider weights repeat them


@dataclass(frozen=True, eq=False, repr=False)
class GroupedWeights:
    """A packed copy that keeps every value as it was given, and serves on any CPU. Pass it to `MatMul` as b."""

    shape: tuple[int, int]  # [K, N]
    encoding: Encoding
    data: np.ndarray  # bytes, as `GroupedLayout` lays them out

    def __post_init__(self) -> None:
        if self.data.nbytes != self.layout.packed_bytes(1, *self.shape) or not self.data.flags.c_contiguous:
            raise BadValueError("data", f"is not packed {self.encoding.name}{list(self.shape)}: use from_gguf or load")

    @classmethod
    def from_gguf(cls, data: np.ndarray | bytes, type: str, shape: tuple[int, int]) -> Self:
        """From the bytes of a GGUF tensor of a `type` such as "Q4_K", whose `shape` is (N, K): N rows of K."""
        return cls.from_source(sources.gguf(data, type, shape))

    @classmethod
    def from_matmul_nbits(
        cls, b: np.ndarray, scales: np.ndarray, zero_points: np.ndarray | None = None, *,
        k: int, n: int, bits: int = 4, block_size: int = 32,
    ) -> Self:  # fmt: skip
        """From the inputs and attributes of ONNX Runtime's MatMulNBits."""
        return cls.from_source(sources.matmul_nbits(b, scales, zero_points, k, n, bits, block_size))

    @classmethod
    def quantize(cls, floats: np.ndarray, bits: int = 4, group: int = 32) -> Self:
        """Rounds [K, N] floats to 4 bits with a zero point for each group, or to 8 bits without."""
        return cls.from_source(sources.quantized(floats, bits, group))

    @classmethod
    def from_source(cls, source: sources.Source) -> Self:
        return cls((source.k, source.n), source.encoding, grouped_packer.pack(source))

    @classmethod
    def random(cls, encoding: Encoding, k: int, n: int, rng: np.random.Generator | None = None) -> Self:
        """Weights of about 1 in size, for timing and for checks."""
        drawn = cls.from_source(sources.random(encoding, k, min(n, _RANDOM_COLUMNS), rng or np.random.default_rng(0)))
        data = buffers.allocate_weights(drawn.layout.packed_bytes(1, k, n))
        for start in range(0, data.size, drawn.nbytes):
            data[start : start + drawn.nbytes] = drawn.data[: data.size - start]
        return cls((k, n), encoding, data)

    @classmethod
    def load(cls, path: str | os.PathLike[str], mmap: bool = False) -> Self:
        """With `mmap`, pages are read as they are used, and their checksum is not compared."""
        header, data = file.read(Path(path), mmap, file.GROUPED_MAGIC)
        assert isinstance(header.layout, GroupedLayout)
        return cls((header.shape[0], header.shape[1]), header.layout.encoding, data)

    def save(self, path: str | os.PathLike[str]) -> None:
        file.write(Path(path), file.Header(self.shape, np.dtype(np.float32), self.layout), self.data)

    def __repr__(self) -> str:
        return f"GroupedWeights({self.encoding.name}{list(self.shape)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _aligned, (self.shape, self.encoding.name, self.data)

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    @property
    def layout(self) -> GroupedLayout:
        return GroupedLayout.of(self.encoding)

    def with_a_group(self, a_group: int | str) -> Self:
        """The same bytes, for an A with one scale for each `a_group` values: 32, 64, 128 and so on, or "row"."""
        return dataclasses.replace(self, encoding=self.encoding.with_a_group(a_group))

    def copy(self) -> "GroupedWeights":
        return _aligned(self.shape, self.encoding.name, self.data)

    def values(self) -> GroupedValues:
        """The codes and scales, unpacked, as the reference takes them."""
        return grouped_packer.unpack(self.data, self.encoding, self.shape[0], 0, self.shape[1])

    def pieces(self) -> Iterator[tuple[slice, GroupedValues]]:
        """The same, a few columns at a time."""
        k, n = self.shape
        width = round_up(max(_PIECE // k, 1), WIDTH)
        for first in range(0, n, width):
            count = min(width, n - first)
            yield slice(first, first + count), grouped_packer.unpack(self.data, self.encoding, k, first, count)

    def dequantize(self) -> np.ndarray:
        """The weights as float32 [K, N]."""
        k, n = self.shape
        columns = np.empty((n, k), np.float32)
        for these, values in self.pieces():
            columns[these] = values.dequantize()[:, :k]
        return columns.T


def _aligned(shape: tuple[int, int], encoding: str, data: np.ndarray) -> GroupedWeights:
    return GroupedWeights(shape, Encoding.named(encoding), buffers.copy_of_weights(data))

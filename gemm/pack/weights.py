"""B, pretransposed and packed."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gemm.isa import Layout
from gemm.reference.packing import from_panels
from gemm.runtime import buffers

from . import file


@dataclass(frozen=True, eq=False, repr=False)
class PackedWeights:
    """Packed B and its column sums: no bias, scale or zero point, so it serves any stage. Pass it to `MatMul` as b."""

    shape: tuple[int, ...]  # of B: [K, N] or [multi, K, N]
    dtype: np.dtype
    layout: Layout
    _data: np.ndarray  # bytes: the panels, then each array of sums as int32 [multi][n_padded]

    def __repr__(self) -> str:
        return f"PackedWeights({self.dtype}{list(self.shape)}, layout {self.layout})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickled bytes may lie anywhere, and kernels are fastest on aligned ones."""
        vars(self).update(state, _data=buffers.copy_of_weights(state["_data"]))

    @property
    def nbytes(self) -> int:
        return self._data.nbytes

    def save(self, path: str | os.PathLike[str]) -> None:
        file.write(Path(path), file.Header(self.shape, self.dtype, self.layout), self._data)

    @classmethod
    def load(cls, path: str | os.PathLike[str], mmap: bool = False) -> "PackedWeights":
        """A file of another layout is repacked when an op takes it. With `mmap`, pages are read as they are used."""
        header, data = file.read(Path(path), mmap)
        return cls(header.shape, header.dtype, header.layout, data)

    def unpack(self) -> np.ndarray:
        """B as it was given."""
        b = from_panels(panels(self), *self.shape[-2:]).reshape(self.shape)
        return b if self.dtype == np.int8 else b.view(np.uint8) ^ np.uint8(128)

    def copy(self) -> "PackedWeights":
        return dataclasses.replace(self, _data=buffers.copy_of_weights(self._data))


def sizes(weights: PackedWeights) -> tuple[int, int, int]:
    """multi, K and N."""
    multi, k, n = (1, *weights.shape)[-3:]
    return multi, k, n


def panels(weights: PackedWeights) -> np.ndarray:
    """int8 [multi, panels, groups, width, depth]. Weights that were uint8 are 128 less here."""
    layout, (multi, k, n) = weights.layout, sizes(weights)
    k, n = layout.padded(k, n)
    shape = (multi, n // layout.width, k // layout.depth, layout.width, layout.depth)
    return weights._data[: multi * k * n].view(np.int8).reshape(shape)  # noqa: SLF001


def sums(weights: PackedWeights) -> np.ndarray:
    """int32 [1 or 2, multi, n_padded]: each packed column's sum, and its cross sum if the layout keeps one."""
    packed = panels(weights)
    rest = weights._data[packed.nbytes :]  # noqa: SLF001
    return rest.view(np.int32).reshape(-1, len(packed), packed.shape[1] * packed.shape[3])

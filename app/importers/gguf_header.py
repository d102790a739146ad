"""The header of a GGUF file.

The gguf package's reader maps every tensor's data, so it cannot read a header alone, and it trusts the header's
counts. So the header is walked here, and the package supplies the names of the weight types.
"""

import struct
from dataclasses import dataclass
from typing import Any

from gemm.plan import round_up

from .listing import type_name
from .refusals import unreadable
from .text import printable

MAGIC = b"GGUF"
MAX_ENTRIES = 100_000  # keys, and tensors

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_LONGEST_KEPT = 1024  # bytes of a string, items of an array; the vocabulary is passed over


@dataclass(frozen=True)
class Tensor:
    dims: tuple[int, ...]  # innermost first: K, then N
    type: str
    offset: int = 0  # of its data, from the first tensor's


class Header:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self._at = data, len(MAGIC)
        self._order = ">" if bytes(data[4:6]) == b"\0\0" else "<"
        if (version := self._number("I")) not in (2, 3):
            raise unreadable(f"the file is GGUF version {version}; versions 2 and 3 are read")
        tensors, keys = self._number("Q"), self._number("Q")
        if max(tensors, keys) > MAX_ENTRIES:
            raise unreadable(f"the GGUF header claims {tensors} tensors and {keys} keys; the limit is {MAX_ENTRIES}")
        self.keys: dict[str, Any] = {self._string(): self._value(self._number("I")) for _ in range(keys)}
        self.tensors: dict[str, Tensor] = {self._string(): self._tensor() for _ in range(tensors)}

    def floats(self, name: str) -> list[float] | None:
        """The data of a short float32 tensor, if the file has it and we have that much of the file."""
        tensor, alignment = self.tensors.get(name), self.keys.get("general.alignment", 32)
        if not tensor or tensor.type != "float32" or len(tensor.dims) != 1 or tensor.dims[0] > _LONGEST_KEPT:
            return None
        if not isinstance(alignment, int) or alignment < 1:
            return None
        start = round_up(self._at, alignment) + tensor.offset
        if start + 4 * tensor.dims[0] > len(self._data):
            return None
        return list(struct.unpack_from(f"{self._order}{tensor.dims[0]}f", self._data, start))

    def _advance(self, size: int) -> int:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise unreadable(f"the GGUF header is cut short at byte {len(self._data)}; send more of the file's start")
        return start

    def _number(self, code: str) -> Any:
        return struct.unpack_from(self._order + code, self._data, self._advance(struct.calcsize("<" + code)))[0]

    def _string(self) -> str:
        size = self._number("Q")
        start = self._advance(size)
        return printable(bytes(self._data[start : start + min(size, _LONGEST_KEPT)]).decode(errors="replace"))

    def _value(self, kind: int, depth: int = 0) -> Any:
        if kind in _SCALARS:
            return self._number(_SCALARS[kind])
        if kind == _STRING:
            return self._string()
        if kind != _ARRAY or depth > 4:
            raise unreadable(f"the GGUF header has a value of unknown type {kind} before byte {self._at}")
        kind, length = self._number("I"), self._number("Q")
        if length <= _LONGEST_KEPT:
            return [self._value(kind, depth + 1) for _ in range(length)]
        if kind in _SCALARS:
            self._advance(length * struct.calcsize("<" + _SCALARS[kind]))
        else:
            for _ in range(length):  # each item takes bytes, so a false length runs into the file's end
                self._advance(self._number("Q")) if kind == _STRING else self._value(kind, depth + 1)
        return None

    def _tensor(self) -> Tensor:
        if (rank := self._number("I")) > 4:
            raise unreadable(f"the GGUF header has a tensor of {rank} dimensions before byte {self._at}")
        dims = tuple(self._number("Q") for _ in range(rank))
        return Tensor(dims, _type_name(self._number("I")), self._number("Q"))


def _type_name(code: int) -> str:
    try:
        from gguf import GGMLQuantizationType

        return type_name(GGMLQuantizationType(code).name)
    except (ImportError, ValueError):  # or it is newer than the package
        return "float32" if code == 0 else f"ggml type {code}"

"""The header of a GGUF file.

The gguf package's reader maps every tensor's data, so it cannot read a header alone, and it trusts the header's
counts. So the header is walked here, and the package supplies the names of the weight types.
"""

import struct
from dataclasses import dataclass
from typing import Any

from .text import printable

MAGIC = b"GGUF"
MAX_ENTRIES = 100_000  # keys, and tensors

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_LONGEST_KEPT = 1024  # bytes of a string, items of an array; the vocabulary is passed over


@dataclass(frozen=True)
class Tensor:
    dims: tuple[int, ...]  # innermost first: K, then N
    type_code: int


class Header:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self._at = data, len(MAGIC)
        self._order = ">" if bytes(data[4:6]) == b"\0\0" else "<"
        if (version := self._number("I")) not in (2, 3):
            raise ValueError(f"the file is GGUF version {version}; versions 2 and 3 are read")
        tensors, keys = self._number("Q"), self._number("Q")
        if max(tensors, keys) > MAX_ENTRIES:
            raise ValueError(f"the GGUF header claims {tensors} tensors and {keys} keys; the limit is {MAX_ENTRIES}")
        self.keys: dict[str, Any] = {self._string(): self._value(self._number("I")) for _ in range(keys)}
        self.tensors: dict[str, Tensor] = {self._string(): self._tensor() for _ in range(tensors)}

    def _advance(self, size: int) -> int:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise ValueError(f"the GGUF header is cut short at byte {len(self._data)}; send more of the file's start")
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
            raise ValueError(f"the GGUF header has a value of unknown type {kind} before byte {self._at}")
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
            raise ValueError(f"the GGUF header has a tensor of {rank} dimensions before byte {self._at}")
        tensor = Tensor(tuple(self._number("Q") for _ in range(rank)), self._number("I"))
        self._number("Q")  # the offset of its data
        return tensor

"""Packed grouped weights, which have one layout on every CPU.

A panel is 16 columns, and holds their groups in order of K. Each group starts with its `Encoding.parts`, every one
as [count][16 columns]. Lines of codes follow, each [16 columns][4 bytes]: four values of K in a row, a *quad*, lie in
the four bytes, and several quads share a few lines as `QUAD_BITS` says.
"""

import functools
import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from gemm.ir import I8, I32, Type, Value
from gemm.spec.encoding import Encoding
from gemm.spec.formats import Bits

from ..description import Count, Layout

WIDTH, QUAD = 16, 4
LINE_BYTES = WIDTH * QUAD
# The pieces of each quad of codes, lowest first; `at` is a line. Most quads come out with one mask.
QUAD_BITS: dict[int, list[list[Bits]]] = {
    4: [[Bits(0, 0, 4)], [Bits(0, 4, 4)]],
    5: [
        *([Bits(line, 0, 5)] for line in range(5)),
        [Bits(3, 6, 2), Bits(0, 5, 3)],
        [Bits(4, 6, 2), Bits(1, 5, 3)],
        [Bits(3, 5, 1), Bits(4, 5, 1), Bits(2, 5, 3)],
    ],
    6: [*([Bits(line, 0, 6)] for line in range(3)), [Bits(line, 6, 2) for line in range(3)]],
    8: [[Bits(0)]],
}


def quad_bits(bits: int, quad: int) -> list[Bits]:
    pattern = QUAD_BITS[bits]
    first_line = quad // len(pattern) * len(pattern) * bits // 8
    return [piece._replace(at=first_line + piece.at) for piece in pattern[quad % len(pattern)]]


@dataclass(frozen=True, kw_only=True)
class GroupedLayout(Layout):
    encoding: Encoding

    @classmethod
    def of(cls, encoding: Encoding) -> "GroupedLayout":
        return cls(WIDTH, QUAD, encoding.group, encoding=encoding)

    @property
    def k_span(self) -> int:
        return self.encoding.span

    @property
    def step(self) -> int:
        """Values of K in one turn of the inner loop."""
        return min(self.encoding.run, 32)

    @functools.cached_property
    def block(self) -> np.dtype:
        """One group of a panel."""
        encoding = self.encoding
        parts = [(name, kind, (count, WIDTH)) for name, (kind, count) in encoding.parts.items()]
        return np.dtype([*parts, ("lines", np.uint8, (encoding.group * encoding.bits // 8 // QUAD, WIDTH, QUAD))])

    def start_of(self, part: str) -> int:
        """In a block."""
        return int(self.block.fields[part][1])  # type: ignore[index]

    def column_bytes(self, k: Count) -> Count:
        return (k + (self.k_step - 1)) // self.k_step * self._group_bytes

    @functools.cached_property
    def _group_bytes(self) -> int:
        return self.encoding.group_bytes

    def packed_bytes(self, multi: int, k: int, n: int) -> int:
        return multi * self.padded(k, n)[1] * self.column_bytes(k)

    def __str__(self) -> str:
        return self.encoding.name


class Memory:
    """No optimizer runs on the IR, so a value that is needed again is kept."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Value] = {}

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


class PackedStep(Memory):
    """Reads one step of some panels: the one that is `within` values into the group of each of `blocks`.

    `of_group` keeps what several steps of that group share.
    """

    def __init__(self, layout: GroupedLayout, blocks: list[Value], within: Value | int, of_group: Memory) -> None:
        super().__init__()
        encoding = self.encoding = layout.encoding
        self._layout, self.of_group = layout, of_group
        self._blocks = self._lines = self._sub_groups = blocks
        if encoding.group > layout.step:
            self._lines = [start + within * (WIDTH * encoding.bits // 8) for start in self._blocks]
        if encoding.sub_group:
            self._sub_groups = [start + within // encoding.sub_group * WIDTH for start in self._blocks]

    def part(self, name: str, column: int, kind: Type) -> Value:
        """One of `Encoding.parts`, for `kind.lanes` columns."""
        start = (self._sub_groups if name.endswith("multipliers") else self._blocks)[column // WIDTH]
        return (start + (self._layout.start_of(name) + column % WIDTH * kind.element.nbytes)).load(kind)

    def line(self, line: int, column: int, columns: int) -> Value:
        at = self._layout.start_of("lines") + line * LINE_BYTES + column % WIDTH * QUAD
        return self.once((line, column), lambda: (self._lines[column // WIDTH] + at).load(I8 * (QUAD * columns)))

    def codes(self, quad: int, column: int, columns: int) -> Value:
        """int8 [columns][4], as they are stored: no table is looked up, and no zero point taken off."""
        pieces = quad_bits(self.encoding.bits, quad)
        return joined_bits([(self.line(line, column, columns), shift, width) for line, shift, width in pieces])


def joined_bits(pieces: list[tuple[Value, int, int]]) -> Value:
    """In each byte, the number that these (bytes, shift, width) make up, lowest first."""
    first = pieces[0][0]
    is_arm = first.f.target.arch == "aarch64"
    if is_arm and first.type.nbytes == 16 and len(pieces) > 1:  # `sri` keeps the top bits, and shifts more in below
        top, *lower = (byte << 8 - shift - width for byte, shift, width in reversed(pieces))
        filled = list(itertools.accumulate(width for _, _, width in reversed(pieces)))
        for piece, kept in zip(lower, filled, strict=False):
            top = top.f.call(top.type, "llvm.aarch64.neon.vsri", top, piece, top.f.constant(I32, kept))
        return top.lshr(8 - filled[-1])
    found, low = [], 0
    for piece, shift, width in pieces:
        piece = piece if is_arm else piece.view(I32)  # x86 shifts no bytes, and the mask takes off what comes in
        if shift != low:
            piece = piece.lshr(shift - low) if shift > low else piece << low - shift
        found.append((piece & ((1 << width) - 1 << low) * 0x01010101 if width < 8 else piece).view(I8))
        low += width
    return functools.reduce(Value.__or__, found)

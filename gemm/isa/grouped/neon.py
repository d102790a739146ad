"""NEON with no dot product: `smlal` on bytes. A 16-bit lane takes one product of each quad, for as long as they fit."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import I8, I16, I32, Value
from gemm.spec.encoding import Encoding

from ..arm import add_pairs
from ..common import pinned
from .arm import ArmMethod, load_anew
from .layout import QUAD
from .method import GroupedMethod, Start, Step, plus


@dataclass(frozen=True, kw_only=True)
class Shorts(ArmMethod):
    name: str = "shorts"

    @property
    def quads_at_once(self) -> int:
        most_code = 128 if self.encoding.bits == 8 or self.encoding.table else (1 << self.encoding.bits) - 1
        return min(32767 // (127 * most_code), self.operand_count)

    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        at_once = 4 if step.height == 1 else 2
        for first in range(0, step.vectors, at_once):
            longs = self._sweep(step, range(first, first + at_once))
            for row, vector in itertools.product(range(step.height), range(first, first + at_once)):
                front, back = longs[row, vector, 0], longs[row, vector, 1]
                even, odd = (front.shuffle(range(lane, 8, 2), back) for lane in (0, 1))
                yield row, vector, plus(even + odd, start(row, vector))

    def _sweep(self, step: Step, vectors: range) -> dict[tuple[int, int, int], Value]:
        """For each row, vector and half of its columns: two int32 lanes for a column."""
        rows = range(step.height)
        shorts: dict[tuple[int, int, int], Value] = {}
        longs: dict[tuple[int, int, int], Value] = {}
        for quad in range(self.operand_count):
            if quad % 4 == 0:
                quads = [load_anew(step.a(row, QUAD * quad), I32 * 4) for row in rows]
            b = {vector: pinned(step.b(vector, quad)) for vector in vectors}
            a = [pinned(four.shuffle([quad % 4] * 4)).view(I8) for four in quads]
            for at in itertools.product(rows, vectors, (0, 1)):
                row, vector, half = at
                products = a[row].part(8 * half, 8).to(I16) * b[vector].part(8 * half, 8).to(I16)
                shorts[at] = pinned(plus(products, shorts.get(at)))
            if (quad + 1) % self.quads_at_once == 0:
                longs, shorts = {at: pinned(plus(self._widened(x), longs.get(at))) for at, x in shorts.items()}, {}
        return longs

    def _widened(self, shorts: Value) -> Value:
        """The sums of adjacent lanes."""
        if self.lowered:
            return shorts.shuffle(range(0, 8, 2)).to(I32) + shorts.shuffle(range(1, 8, 2)).to(I32)
        return add_pairs(shorts)


def methods(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    direct = Shorts(encoding=encoding, tiles=(), chains=2)
    widens_once = direct.quads_at_once == direct.operand_count  # otherwise a row holds 32-bit sums too
    tile, multiplies = (4 if widens_once else 2, 16), 2 + 2 / direct.quads_at_once
    unpacked = replace(direct, name="unpacked", tiles=(tile,), unpacks=True)
    return tuple(each.rated(multiplies, 2 / multiplies) for each in (replace(direct, tiles=((1, 16), tile)), unpacked))

"""NEON with no dot product: `smlal` on bytes. A 16-bit lane takes one product of each quad, for as long as they fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import I8, I16, I32, Value
from gemm.spec.encoding import Encoding

from ..arm import add_pairs
from ..common import pinned
from .arm import ArmMethod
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
        places = [(row, half) for row in range(step.height) for half in (0, 1)]  # a half is two columns
        for vector in range(step.vectors):
            shorts: dict[tuple[int, int], Value] = {}
            longs: dict[tuple[int, int], Value] = {}
            for quad in range(self.operand_count):
                b = step.b(vector, quad)
                a = [pinned(step.a(row, QUAD * quad).load(I32).splat(4)).view(I8) for row in range(step.height)]
                for row, half in places:
                    products = a[row].part(8 * half, 8).to(I16) * b.part(8 * half, 8).to(I16)
                    shorts[row, half] = pinned(plus(products, shorts.get((row, half))))
                if (quad + 1) % self.quads_at_once == 0:
                    longs = {at: pinned(plus(self._widened(shorts.pop(at)), longs.get(at))) for at in places}
            for row in range(step.height):
                even, odd = (longs[row, 0].shuffle(range(first, 8, 2), longs[row, 1]) for first in (0, 1))
                yield row, vector, plus(even + odd, start(row, vector))

    def _widened(self, shorts: Value) -> Value:
        """The sums of adjacent lanes."""
        if self.lowered:
            return shorts.shuffle(range(0, 8, 2)).to(I32) + shorts.shuffle(range(1, 8, 2)).to(I32)
        return add_pairs(shorts)


def methods(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    direct = Shorts(encoding=encoding, tiles=(), chains=2)
    widens_once = direct.quads_at_once == direct.operand_count  # otherwise a row holds 32-bit sums too
    tile, multiplies = (4 if widens_once else 3, 16), 2 + 2 / direct.quads_at_once
    unpacked = replace(direct, name="unpacked", tiles=(tile,), unpacks=True)
    return tuple(each.rated(multiplies, 2 / multiplies) for each in (replace(direct, tiles=((1, 16), tile)), unpacked))

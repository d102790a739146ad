"""`sdot` by element. A lane is a column, and the tile is swept four columns at a time to leave room for its floats."""

from collections.abc import Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I8, I32, Value
from gemm.spec.encoding import Encoding

from ..arm import Neon, Plain
from ..common import pinned
from .arm import ArmMethod, load_anew
from .layout import QUAD
from .method import GroupedMethod, Start, Step, Tiles

_MOST_HELD_ROWS = 2  # whose codes stay in registers for the whole step; more rows are loaded again for each sweep


@dataclass(frozen=True, kw_only=True)
class ByElement(ArmMethod):
    name: str = "dot"

    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        registers, rows = (Plain if self.lowered else Neon)(4), range(step.height)
        at_once = max(4 // step.height, 1)  # so that four sums are under way
        for first in range(0, step.vectors, at_once):
            vectors = range(first, first + at_once)
            sums = {(row, vector): start(row, vector) for vector in vectors for row in rows}
            for quad in range(self.operand_count):
                if quad % 4 == 0:
                    a = [self._four_quads(step, row, quad) for row in rows]
                for (row, vector), total in sums.items():
                    assert total is not None
                    quad_of_a = a[row].shuffle([quad % 4] * 4).view(I8)
                    sums[row, vector] = pinned(registers.sdot(total, quad_of_a, step.b(vector, quad)))
            yield from ((*at, total) for at, total in sums.items() if total is not None)

    def _four_quads(self, step: Step, row: int, quad: int) -> Value:
        address = step.a(row, QUAD * quad)
        if step.height > _MOST_HELD_ROWS:
            return load_anew(address, I32 * 4)
        return step.once(("a", row, quad), lambda: address.load(I32 * 4))


def by_element(encoding: Encoding, tiles: Tiles, peak_share: float = 1, features: str = "") -> ByElement:
    return ByElement(encoding=encoding, tiles=tiles, features=features).rated(1, peak_share)


def methods(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    unpacked = ByElement(name="unpacked", encoding=encoding, tiles=((4, 16),), unpacks=True)
    return by_element(encoding, ((1, 32), (4, 16))), unpacked.rated(1)

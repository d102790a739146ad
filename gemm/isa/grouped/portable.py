"""For any CPU: the even and the odd bytes of each quad are widened in place, and multiplied as 16-bit pairs."""

from collections.abc import Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I16, I32, Value
from gemm.spec.encoding import Encoding

from ..common import pinned
from ..pairs import multiply_pairs
from .layout import QUAD
from .method import GroupedMethod, Start, Step, plus


@dataclass(frozen=True, kw_only=True)
class Pairs(GroupedMethod):
    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        for vector in range(step.vectors):
            sums = [start(row, vector) for row in range(step.height)]
            for quad in range(self.operand_count):
                b = _even_and_odd(step.b(vector, quad))
                for row in range(step.height):
                    a = _even_and_odd(step.a(row, QUAD * quad).load(I32).splat(self.lanes))
                    even, odd = (multiply_pairs(x, y, self.lowered) for x, y in zip(a, b, strict=True))
                    sums[row] = total = pinned(plus(even + odd, sums[row]))
                    if quad == self.operand_count - 1:
                        yield row, vector, total


def _even_and_odd(quads: Value) -> tuple[Value, Value]:
    words = quads.view(I16)
    return words << 8 >> 8, words >> 8


def methods(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    return (Pairs(name="pairs", encoding=encoding, tiles=((2, 16),), lanes=4, speed=0.4, b_cost=1, chains=2),)

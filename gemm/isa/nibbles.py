"""One row on AVX2, as fast as the caches deliver B: `vpmaddubsw` on the two halves of each byte of A.

With A below 16, sixteen products add up in 16 bits without saturating, and B is multiplied as it is loaded.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gemm.ir import I8, I16, I32, Function, Type, Value

from .common import pinned, plain_dot
from .description import Method, Step
from .pairs import multiply_pairs

# `vpunpck` works within each half of a register.
_UNPACKED_COLUMNS = ((0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15))


@dataclass(frozen=True, kw_only=True)
class Nibbles(Method):
    a_type: Type = I32
    a_signed: bool = False

    def encode_a(self, values: Value, signed: bool) -> Value:
        """Each pair becomes two words to broadcast: its low nibbles twice, and its high nibbles twice."""
        words = values.view(I16).shuffle(lane // 4 for lane in range(2 * values.type.lanes)).view(I32)
        shifts = values.f.vector(I32, [0, 4] * (values.type.lanes // 2))
        return words.lshr(shifts) & 0x0F0F0F0F

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums = list(sums)
        short: dict[tuple[int, int], Value] = {}
        panels = range(step.width // 16)
        for k in range(0, step.layout.k_step, 2):
            halves = [step.a(0, k + half).load(I32).splat(8).view(I8) for half in (0, 1)]
            for panel in panels:
                b = step.b(16 * panel, k).load(I8 * 32)
                for half, a in enumerate(halves):
                    product = self._multiply_bytes(a, b)
                    short[panel, half] = pinned(short[panel, half] + product if k else product)
        for panel in panels:
            for side, columns in enumerate(_UNPACKED_COLUMNS):
                both = short[panel, 0].shuffle((c + 16 * half for c in columns for half in (0, 1)), short[panel, 1])
                whole = multiply_pairs(both, step.f.vector(I16, [1, 16] * 8), self.lowered)
                sums[2 * panel + side] = pinned(sums[2 * panel + side] + whole)
        return sums

    def _multiply_bytes(self, a: Value, b: Value) -> Value:
        if self.lowered:
            return plain_dot(None, a, b, 2, a_signed=False).to(I16)
        return a.f.call(I16 * 16, "llvm.x86.avx2.pmadd.ub.sw", a, b)

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        unpacked = [column for columns in _UNPACKED_COLUMNS for column in columns]
        for panel in range(width // 16):
            yield 0, 16 * panel, sums[2 * panel].shuffle(map(unpacked.index, range(16)), sums[2 * panel + 1])

"""Multiplying 16-bit pairs: the exact way on x86 without VNNI, where the 8-bit instruction saturates."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from gemm.ir import I8, I16, I32, Type, Value

from .common import pinned, plain_dot
from .description import Method, Step

_PMADDWD = {8: "llvm.x86.sse2.pmadd.wd", 16: "llvm.x86.avx2.pmadd.wd", 32: "llvm.x86.avx512.pmaddw.d.512"}


def multiply_pairs(x: Value, y: Value, lowered: bool = False) -> Value:
    """x[2i]·y[2i] + x[2i+1]·y[2i+1], from int16 to int32."""
    target = x.f.target
    if lowered or target.arch != "x86_64" or x.type.nbytes * 8 > target.vector_bits:
        return plain_dot(None, x, y, 2)
    return x.f.call(I32 * (x.type.lanes // 2), _PMADDWD[x.type.lanes], x, y)


def cross_products(row: Value) -> Value:
    """Winograd's aa′ for a stretch of one row. Each product is there twice: in an even lane and in the next."""
    return multiply_pairs(row, row.shuffle(lane ^ 2 for lane in range(row.type.lanes)))


@dataclass(frozen=True, kw_only=True)
class Pairs(Method):
    """B is widened as it is loaded, and A was when it was packed."""

    a_type: Type = I16
    pairs_at_once: int = 1

    def a_pair(self, step: Step, row: int, k: int) -> Value:
        pair = step.a(row, k).load(I32).splat(self.lanes).view(I16)
        return pinned(pair) if self.lanes == 16 else pair  # or the tallest AVX-512 tiles spill

    def b_pairs(self, step: Step, vector: int, k: int) -> Value:
        return step.b(vector * self.lanes, k).load((I8 if step.b_itemsize == 1 else I16) * (2 * self.lanes)).to(I16)

    def add_products(self, sums: Value, a: list[Value], b: list[Value]) -> Value:
        return pinned(sums + multiply_pairs(a[0], b[0], self.lowered))

    def arithmetic_alone(self, sums: Value, operand: Callable[[int], Value]) -> Value | None:
        for _ in range(2 // self.pairs_at_once):
            pairs = [operand(index).view(I16) for index in range(2 * self.pairs_at_once)]
            sums = self.add_products(sums, pairs[::2], pairs[1::2])
        return sums

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors = list(sums), step.width // self.lanes
        for first in range(0, step.layout.k_step, 2 * self.pairs_at_once):
            ks = range(first, first + 2 * self.pairs_at_once, 2)
            a: dict[int, list[Value]] = {}
            b: dict[int, list[Value]] = {}
            for row, v in _visiting_order(step.height, vectors):
                b[v] = b.get(v) or [self.b_pairs(step, v, k) for k in ks]
                a[row] = a.get(row) or [self.a_pair(step, row, k) for k in ks]
                sums[row * vectors + v] = self.add_products(sums[row * vectors + v], a[row], b[v])
        return sums


@dataclass(frozen=True, kw_only=True)
class Winograd(Pairs):
    """(a + b′)(a′ + b) = ab + a′b′ + aa′ + bb′, where the last two depend on the row alone and on the column alone.

    It takes as many instructions as `Pairs`, but half as many are multiplies, which only some of the pipes can do.
    The sums of two bytes fit 16 bits, and int32 wraps consistently, so it is exact.
    """

    pairs_at_once: int = 2

    @property
    def crossed(self) -> bool:
        return True

    def add_products(self, sums: Value, a: list[Value], b: list[Value]) -> Value:
        return pinned(sums + multiply_pairs(a[0] + b[1], a[1] + b[0], self.lowered))


@dataclass(frozen=True, kw_only=True)
class RunningWinograd(Winograd):
    """Each row of a tile is packed as its difference from the row above, so a + b is kept up in place.

    That needs no registers for B, which leaves room for a wider tile. Only Strassen's operands are packed this way.
    """

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors = list(sums), step.width // self.lanes
        # A group's running sums stay in registers while the rows pass. With many vectors, A's values stay instead.
        groups = [range(vectors)] if vectors <= 3 else [range(v, v + 1) for v in range(vectors)]
        for first in range(0, step.layout.k_step, 4):
            differences: dict[tuple[int, int], Value] = {}
            running: dict[tuple[int, int], Value] = {}
            for group, row in itertools.product(groups, range(step.height)):
                for side in (0, 2):
                    if (row, side) not in differences:
                        differences[row, side] = self.a_pair(step, row, first + side)
                    for v in group:  # each load stands next to its add, so that the two become one instruction
                        old = running[v, side] if row else self.b_pairs(step, v, first + 2 - side)
                        running[v, side] = pinned(old + differences[row, side])
                for v in group:
                    products = multiply_pairs(running[v, 0], running[v, 2], self.lowered)
                    sums[row * vectors + v] = pinned(sums[row * vectors + v] + products)
        return sums


def _visiting_order(height: int, vectors: int) -> list[tuple[int, int]]:
    """The operands along the tile's shorter side are the ones that stay in registers."""
    if vectors <= height:
        return [(row, v) for row in range(height) for v in range(vectors)]
    return [(row, v) for v in range(vectors) for row in range(height)]

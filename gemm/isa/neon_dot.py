"""NEON with the dot product of Armv8.2: `sdot` by element, so that one load of A serves four groups of K."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I8, I32, I64, Function, Target, Value

from .arm import ArmMethod, macs_per_cycle, opaque
from .common import pinned
from .description import Isa, Layout, Step

NEEDS = frozenset({"neon", "dotprod"})
TILES = ((6, 16), (4, 16), (3, 32), (2, 32), (1, 64))
_OFFSETS, _PAIRS_AHEAD = 16, 3


@dataclass(frozen=True, kw_only=True)
class ByElement(ArmMethod):
    name: str = "dot"
    finishes_tiles: bool = True
    lanes: int = 4

    def dot(self, sums: Value, a: Value, b: Value, group: int) -> Value:
        return self.registers.sdot(sums, a.shuffle([group] * 4).view(I8), b)

    def arithmetic_alone(self, sums: Value, operand: Callable[[int], Value]) -> Value | None:
        return pinned(self.dot(sums, operand(0), operand(1).view(I8), 0))

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        return self.sweep(
            sums,
            step.height,
            4,
            lambda row, _: self.load(step.a(row), I32 * 4),
            lambda v, group: self.load(step.b(4 * v, 4 * group), I8 * 16),
            self.dot,
            a_serves=4,
        )


@dataclass(frozen=True, kw_only=True)
class SplitLoads(ArmMethod):
    """For Cortex-A55, which issues a 64-bit load or insert beside an `sdot`, but stops for a 128-bit load.

    So the roles change places. B is the operand taken by element, two columns to a 64-bit load. An accumulator is one
    column of four rows, and only their vector of A, one for sixteen multiplies, is put together from two halves.

    The offsets of the loads are in registers, which follow the sums round the loop. To the core that is all the same,
    but LLVM's model of it lets no load with an immediate offset pair with an `sdot`.
    """

    name: str = "split"
    lanes: int = 4
    a_chunk: int = 4
    row_step: int = 4
    in_order: bool = True

    def zeros(self, f: Function, height: int, width: int) -> list[Value]:
        return super().zeros(f, height, width) + [opaque(f.integer(8 * index)) for index in range(_OFFSETS)]

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, offsets, groups = sums[:16], sums[16:], step.layout.k_step // 4
        a_base = opaque(step.a(0))

        def pairs_of_columns() -> Iterator[Value]:
            for first in range(0, 8 * groups, _OFFSETS):
                base = opaque(step.b(0) + 8 * first)
                yield from (self.load(base + offset, I32 * 2) for offset in offsets[: 8 * groups - first])

        a, pairs = self.load(a_base + offsets[0], I8 * 16), pairs_of_columns()
        b = deque(itertools.islice(pairs, _PAIRS_AHEAD))
        for group in range(groups):
            halves: list[Value] = []
            following = a
            for column in range(16):
                pair = b.popleft() if column % 2 else b[0]
                two = pair.shuffle([column % 2] * 4).view(I8)
                sums[column] = pinned(self.registers.sdot(pinned(sums[column]), two, a))
                if column % 2 == 0:
                    b.extend(itertools.islice(pairs, 1))
                elif group + 1 < groups and column in (1, 3):
                    halves.append(self.load(a_base + offsets[2 * group + 2 + len(halves)], I64 if halves else I32 * 2))
                elif halves and column == 9:
                    following = _joined(*halves)
            a = following
        return sums + offsets

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        for first in range(0, 16, 4):
            front, back = (self.registers.unzip(sums[at], sums[at + 1], I32) for at in (first, first + 2))
            for parity in (0, 1):
                low, high = self.registers.unzip(front[parity], back[parity], I32)
                yield from ((parity, first, low), (parity + 2, first, high))


def _joined(low: Value, high: Value) -> Value:
    """One `ins`. Unless both halves are held in registers, LLVM makes other loads of them."""
    f, pair = low.f, I64 * 2
    front = pinned(f.emit(pair, f"insertelement {pair} poison, {low.bitcast(I64)}, i32 0"))
    return pinned(f.emit(pair, f"insertelement {front}, {opaque(high)}, i32 1")).view(I8)


def describe(cpu: Cpu) -> Isa:
    methods: list[ArmMethod] = [ByElement(tiles=TILES, in_order=cpu.in_order)]
    if cpu.in_order and "i8mm" not in cpu.features:  # later in-order cores load 128 bits at a time
        methods = [
            SplitLoads(tiles=((4, 16),), a_cost=1, b_cost=0.1),
            ByElement(tiles=TILES[2:], in_order=True, a_cost=1, b_cost=1.2),
        ]
    return Isa(
        name="neon_dot",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS),
        layout=Layout(width=16, depth=4),
        methods=tuple(methods),
        macs_per_cycle=macs_per_cycle(cpu, "dotprod", 32),
    )

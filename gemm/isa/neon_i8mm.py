"""NEON with the matrix multiply of Armv8.6: `smmla` takes two rows by two columns by eight values of K."""

from collections.abc import Iterator
from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I32, I64, Function, Target, Value

from .arm import ArmMethod, TwoLanesPerColumn, macs_per_cycle
from .description import Isa, Layout, Step

NEEDS = frozenset({"neon", "dotprod", "i8mm"})


@dataclass(frozen=True, kw_only=True)
class Squares(ArmMethod):
    """Each 128 bits of an accumulator are a 2 × 2 square of sums."""

    name: str = "i8mm"
    a_chunk: int = 8
    row_step: int = 2
    finishes_tiles: bool = True
    b_cost: float = 0.3

    def spread(self, columns: Value) -> Value:
        return columns.view(I64).shuffle(pair // 2 for pair in range(columns.type.lanes)).view(I32)

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        registers = self.registers
        return self.sweep(
            sums,
            step.height // 2,
            step.layout.k_step // 8,
            lambda pair, group: registers.repeat(step.a(2 * pair, 8 * group), 16),
            lambda v, group: registers.load(step.b(v * self.lanes // 2, 8 * group)),
            lambda total, a, b, _: registers.smmla(total, a, b),
        )

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        for index in range(0, len(sums), 2):
            pair, column = divmod(index * self.lanes // 2, width)
            for row, vector in enumerate(self.registers.unzip(sums[index], sums[index + 1], I64), 2 * pair):
                yield row, column, vector


@dataclass(frozen=True, kw_only=True)
class SingleRows(TwoLanesPerColumn):
    """`sdot` on the same packed B, with eight bytes of A repeated: no row is wasted, and A can be read in place."""

    name: str = "dot"
    a_cost: float = 0.02

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        registers = self.registers
        # One row is bound by its loads, and leaves pipes free to repeat each half.
        halves = [registers.repeated_halves(step.a(row)) for row in range(step.height)]
        return self.sweep(
            sums,
            step.height,
            2,
            lambda row, group: halves[row][group],
            lambda v, group: registers.load(step.b(v * self.lanes, 8 * group)),
            lambda total, a, b, _: registers.sdot(total, a, b),
        )


def describe(cpu: Cpu) -> Isa:
    dot = macs_per_cycle(cpu, "dotprod", 32)
    peak = macs_per_cycle(cpu, "i8mm", 2 * dot)
    return Isa(
        name="neon_i8mm",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS),
        layout=Layout(width=16, depth=8),
        methods=(
            Squares(tiles=((6, 16), (4, 16), (2, 32)), lanes=4, in_order=cpu.in_order),
            SingleRows(tiles=((1, 48), (1, 32)), lanes=2, speed=dot / peak, in_order=cpu.in_order),
        ),
        macs_per_cycle=peak,
        preferred=peak > dot,
    )

"""NEON with the dot product of Armv8.2: `sdot` by element, so that one load of A serves four groups of K."""

from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I8, I32, Target, Value

from .common import BroadcastDot, pinned
from .description import Isa, Layout, Step

NEEDS = frozenset({"neon", "dotprod"})


@dataclass(frozen=True, kw_only=True)
class DotByElement(BroadcastDot):
    def instruction(self, sums: Value, a: Value, b: Value) -> Value:
        return sums.f.call(sums.type, "llvm.aarch64.neon.sdot", sums, b, a)

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors = list(sums), step.width // 4
        rows = [step.a(row).load(I32 * 4) for row in range(step.height)]
        for group in range(4):
            for v in range(vectors):
                b = step.b(4 * v, 4 * group).load(I8 * 16)
                for row, a in enumerate(rows):
                    index = row * vectors + v
                    sums[index] = pinned(self.dot(sums[index], a.shuffle([group] * 4).view(I8), b))
        return sums


def describe(cpu: Cpu) -> Isa:
    tiles = ((6, 16), (4, 16), (3, 32), (2, 32), (1, 64))
    return Isa(
        name="neon_dot",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS),
        layout=Layout(width=16, depth=4),
        methods=(DotByElement(name="dot", tiles=tiles, lanes=4, a_cost=0.05, b_cost=0.2),),
        macs_per_cycle=32,
    )

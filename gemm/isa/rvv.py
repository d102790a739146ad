"""RISC-V V. It has no dot product: a row of B is widened to 16 bits, and `vwmacc.vx` multiplies it by one value of A.

An accumulator is a group of four registers. Code for one VLEN also runs on any longer one.
"""

from dataclasses import dataclass

from gemm.cpu import Cpu
from gemm.ir import I8, I16, I32, Target, Value

from .description import Isa, Layout, Method, Step

NEEDS = frozenset({"rvv"})
_GROUP = 4
_LEAST_BITS, _MOST_BITS = 128, 1024  # a wider panel would be mostly padding


@dataclass(frozen=True, kw_only=True)
class Widening(Method):
    def _pinned(self, value: Value) -> Value:
        """Otherwise LLVM starts the loads of a whole k step early, and spills them."""
        return value if self.lowered else value.f.assembly(value.type, "", "=^vr,0", value)

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors = list(sums), step.width // self.lanes
        for k in range(step.layout.k_step):
            a = [step.a(row, k).load(I8).to(I16).splat(self.lanes) for row in range(step.height)]
            for v in range(vectors):
                b = self._pinned(step.b(v * self.lanes, k).load(I8 * self.lanes).to(I16))
                for row in range(step.height):
                    total = sums[row * vectors + v] + b.to(I32) * a[row].to(I32)
                    sums[row * vectors + v] = self._pinned(total) if step.height == 1 else total
        return sums


def describe(cpu: Cpu) -> Isa:
    bits = min(max(cpu.vector_bits, _LEAST_BITS), _MOST_BITS)
    width = _GROUP * bits // 32
    tiles = ((6, width), (4, width), (3, 2 * width), (1, 4 * width))
    return Isa(
        name="rvv",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, bits),
        layout=Layout(width=width, depth=1),
        methods=(Widening(name="vwmacc", tiles=tiles, lanes=width, a_cost=0.1, b_cost=0.75, chains=2),),
        macs_per_cycle=bits / 32,
    )

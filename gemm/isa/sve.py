"""SVE's `sdot`, at the vector length of the CPU. Four bytes of A are loaded into every lane.

That costs more loads than `sdot` by element, but A64FX, the one core with SVE and no `smmla`, runs the indexed form
at half the rate. Only the multiply uses SVE: LLVM's shuffles of long fixed vectors go through the stack.
"""

from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import Target, Value

from .arm import ArmMethod, macs_per_cycle, opaque, whole_panels
from .description import Isa, Layout, Step

NEEDS = frozenset({"neon", "sve"})
_SHAPES = ((5, 4), (4, 4), (8, 2), (3, 8), (2, 8), (1, 8))  # rows and vectors


@dataclass(frozen=True, kw_only=True)
class Broadcast(ArmMethod):
    name: str = "dot"

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        # Otherwise LLVM counts from the middle of the tile, and `ld1rw` has no negative offsets.
        registers, step = self.registers, replace(step, a_rows=[opaque(row) for row in step.a_rows])
        return self.sweep(
            sums,
            step.height,
            step.layout.k_step // 4,
            lambda row, group: registers.repeat(step.a(row, 4 * group), 4),
            lambda v, group: registers.load(step.b(v * self.lanes, 4 * group)),
            lambda total, a, b, _: registers.sdot(total, a, b),
        )


def runs_on(cpu: Cpu) -> bool:
    """LLVM takes the vector length to be a power of two."""
    return cpu.vector_bits.bit_count() == 1


def lanes_of(cpu: Cpu) -> int:
    """A CPU that cannot run SVE gets the lowering at 256 bits."""
    return cpu.vector_bits // 32 if "sve" in cpu.features and runs_on(cpu) else 8


def describe(cpu: Cpu) -> Isa:
    lanes = lanes_of(cpu)
    layout = Layout(width=max(lanes, 16), depth=4)
    tiles = whole_panels(((rows, vectors * lanes) for rows, vectors in _SHAPES), layout.width)
    return Isa(
        name="sve",
        needs=NEEDS,
        target=Target.of(cpu, {"neon"}),
        layout=layout,
        methods=(Broadcast(tiles=tiles, lanes=lanes, sve_lanes=lanes, in_order=cpu.in_order, a_cost=0.2, chains=16),),
        macs_per_cycle=macs_per_cycle(cpu, "sve", 8 * lanes),
    )

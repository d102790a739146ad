"""AVX-VNNI: the dot product in sixteen 256-bit registers."""

from gemm.cpu import Cpu
from gemm.ir import Target

from .description import Isa, Layout
from .vnni import Vnni

NEEDS = frozenset({"avx2", "avxvnni"})


def describe(cpu: Cpu) -> Isa:
    return Isa(
        name="avx_vnni",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, 256),
        layout=Layout(width=16, depth=4),
        methods=(Vnni(tiles=((6, 16), (5, 16), (2, 32), (1, 64)), lanes=8, a_cost=0.1, b_cost=0.2),),
        macs_per_cycle=64,
    )

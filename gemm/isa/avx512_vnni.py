"""AVX-512 VNNI: the dot product in thirty-two 512-bit registers."""

from gemm.cpu import Cpu
from gemm.ir import Target

from .description import Isa, Layout
from .vnni import Vnni

NEEDS = frozenset({"avx2", "avx512bw", "avx512vnni"})
TILES = ((6, 64), (8, 48), (12, 32), (4, 64), (12, 16), (2, 96), (1, 128))


def describe(cpu: Cpu) -> Isa:
    return Isa(
        name="avx512_vnni",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, 512),
        layout=Layout(width=16, depth=4),
        methods=(Vnni(tiles=TILES, lanes=16, a_cost=0.2, b_cost=0.4),),
        macs_per_cycle=100,
    )

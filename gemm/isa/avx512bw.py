"""AVX-512 without VNNI: AVX2's arithmetic, in thirty-two 512-bit registers."""

from dataclasses import replace

from gemm.cpu import Cpu
from gemm.ir import Target

from .description import Isa, Layout
from .pairs import Pairs
from .strassen import strassen

NEEDS = frozenset({"avx2", "avx512bw"})


def describe(cpu: Cpu) -> Isa:
    # Both 512-bit pipes add, and on servers both multiply, so Winograd's form has nothing to gain.
    tiles = ((12, 32), (6, 64), (8, 16), (2, 64), (1, 128))
    plain = Pairs(name="madd", tiles=tiles, lanes=16, a_cost=0.1, b_cost=0.5, chains=2)
    wide = replace(plain, b_cost=0.1)  # its B is wide already
    return Isa(
        name="avx512bw",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, 512),
        layout=Layout(width=16, depth=2),
        methods=(
            plain,
            strassen(replace(wide, tiles=((8, 32),)), levels=1),
            strassen(replace(wide, tiles=((4, 32),)), levels=2),
        ),
        macs_per_cycle=36,
    )

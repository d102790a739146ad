"""AVX2: sixteen 256-bit registers, and no exact 8-bit multiply."""

from dataclasses import replace

from gemm.cpu import Cpu
from gemm.ir import Target

from .description import Isa, Layout
from .nibbles import Nibbles
from .pairs import Pairs, RunningWinograd, Winograd
from .strassen import strassen

NEEDS = frozenset({"avx2"})


def describe(cpu: Cpu) -> Isa:
    running = RunningWinograd(name="running", tiles=((2, 32), (2, 24)), lanes=8, a_cost=0.25, b_cost=0.03, chains=2)
    return Isa(
        name="avx2",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, 256),
        layout=Layout(width=16, depth=2, cross_sums=True),
        methods=(
            Winograd(name="winograd", tiles=((4, 16), (2, 32)), lanes=8, a_cost=0.1, b_cost=0.6, chains=2),
            Pairs(name="madd", tiles=((6, 16), (3, 32), (1, 64)), lanes=8, speed=0.8, b_cost=0.35, chains=2),
            Nibbles(name="nibbles", tiles=((1, 48), (1, 32)), lanes=8, speed=0.75, a_cost=0.2, chains=2),
            strassen(running, levels=1),
            strassen(replace(running, tiles=((2, 32),)), levels=2),
        ),
        macs_per_cycle=32,
    )

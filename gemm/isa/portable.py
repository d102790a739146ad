"""For any CPU: plain IR, which LLVM maps to whatever vectors every CPU of the architecture has."""

from gemm.cpu import Cpu
from gemm.ir import Target

from .description import Isa, Layout
from .pairs import Pairs

NEEDS: frozenset[str] = frozenset()


def describe(cpu: Cpu) -> Isa:
    pairs = Pairs(name="pairs", tiles=((4, 8), (2, 16), (1, 32)), lanes=4, lowered=True, a_cost=0.5, b_cost=1, chains=2)
    return Isa(
        name="portable",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS),
        layout=Layout(width=8, depth=2),
        methods=(pairs,),
        macs_per_cycle=8,
    )

"""NEON as every AArch64 core has it (Armv8.0), with no dot product.

The usual `smull`, `smlal`, `sadalp` is not exact: two products of −128 × −128 overflow the 16-bit lane that they
share. Here no 16-bit lane ever holds more than one product.
"""

from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import I8, I16, I32, Target, Type, Value

from .arm import ArmMethod, TwoLanesPerColumn, add_pairs, macs_per_cycle
from .common import pinned, plain_dot
from .description import Isa, Layout, Method, Step
from .strassen import strassen

NEEDS = frozenset({"neon"})


@dataclass(frozen=True, kw_only=True)
class Pairwise(TwoLanesPerColumn):
    """`smull`, then `sadalp`, which an out-of-order core runs on another pipe."""

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        def multiply(total: Value, a: Value, b: Value, _: int) -> Value:
            if self.lowered:
                return plain_dot(total, a, b, 2)
            return total + add_pairs(a.to(I16) * b.to(I16))

        return self.sweep(
            sums,
            step.height,
            step.layout.k_step // 4,
            lambda row, group: step.a(row, 4 * group).load(I32).splat(2).view(I8),
            lambda v, group: step.b(2 * v, 4 * group).load(I8 * 8),
            multiply,
        )


@dataclass(frozen=True, kw_only=True)
class Widening(ArmMethod):
    """`smlal` by element on 16-bit values, for in-order cores, where `sadalp` would take the multiply's turn.

    B is loaded, and then widened, some turns before it is used. Strassen's operands are wide already.
    """

    a_type: Type = I16
    in_order: bool = True

    def _multiply(self, x: Value, y: Value) -> Value:
        return x.to(I32) * y.to(I32) if self.lowered else x.f.call(I32 * 4, "llvm.aarch64.neon.smull", x, y)

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors, ahead = list(sums), step.width // 4, 1 if step.height > 2 else 2
        order = [(k, column) for k in range(step.layout.k_step) for column in range(0, step.width, 8)]
        b_type = (I8 if step.b_itemsize == 1 else I16) * 8
        loaded: list[Value] = []
        widened: list[Value] = []
        a = [self.load(step.a(row), I16 * 4) for row in range(step.height)]
        for index, (k, column) in enumerate(order):
            loaded += [self.load(step.b(c, later), b_type) for later, c in order[len(loaded) : index + ahead + 2]]
            widened += [
                pinned((b if self.lowered else pinned(b)).to(I16)) for b in loaded[len(widened) : index + ahead + 1]
            ]
            for row in range(step.height):
                factor = a[row].shuffle([k % 4] * 4)
                for half in (0, 1):
                    at = row * vectors + column // 4 + half
                    sums[at] = pinned(pinned(sums[at]) + self._multiply(widened[index].part(4 * half, 4), factor))
                if column == step.width - 8 and k % 4 == 3 and k + 1 < step.layout.k_step:
                    a[row] = self.load(step.a(row, k + 1), I16 * 4)
        return sums


def describe(cpu: Cpu) -> Isa:
    methods: tuple[Method, ...]
    if cpu.in_order:
        layout = Layout(width=16, depth=1, k_step=8)  # a longer step gains 2%, and doubles the time to compile
        tiles = ((5, 16), (4, 16), (2, 32), (1, 32))
        plain = Widening(name="widening", tiles=tiles, lanes=4, speed=0.5, b_cost=0.5, chains=4)
        # The cost model's price for forming operands is an out-of-order core's, so it is shown less of the gain.
        methods = (plain, strassen(replace(plain, tiles=((5, 16),), b_cost=0.85), levels=1))
    else:
        layout = Layout(width=16, depth=4)
        methods = (Pairwise(name="pairwise", tiles=((3, 16), (2, 16), (1, 32)), lanes=2, a_cost=0.5, b_cost=0.05),)
    return Isa(
        name="neon",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS),
        layout=layout,
        methods=methods,
        macs_per_cycle=macs_per_cycle(cpu, "neon", 8),
    )

"""Pieces that the instruction sets share."""

from collections.abc import Callable
from dataclasses import dataclass

from gemm.ir import I8, I32, Value

from .description import Method, Step

_REGISTER_CLASS = {"x86_64": "v", "aarch64": "w"}


def plain_dot(sums: Value | None, a: Value, b: Value, depth: int, a_signed: bool = True) -> Value:
    """sums[i] + Σ a[i·depth + j] · b[i·depth + j], in plain IR: what every dot-product instruction computes."""
    if a.type.element == I8 and depth % 4 == 0:  # by shifts, since LLVM takes many seconds over long shuffles
        x, y = a.view(I32), b.view(I32)
        first, *others = (
            ((x << up) >> 24 if a_signed else (x << up).lshr(24)) * ((y << up) >> 24) for up in (0, 8, 16, 24)
        )
        products, depth = sum(others, first), depth // 4
    else:
        products = a.to(I32, a_signed) * b.to(I32)
    total = products.shuffle(range(0, products.type.lanes, depth))
    for j in range(1, depth):
        total = total + products.shuffle(range(j, products.type.lanes, depth))
    return total if sums is None else sums + total


def pinned(value: Value) -> Value:
    """The value, in a register at this point of the code.

    Otherwise LLVM regroups the unrolled integer sums and starts every load early, and then spills.
    """
    target = value.f.target
    register_bits = target.vector_bits if target.arch == "x86_64" else 128
    if target.arch not in _REGISTER_CLASS or 8 * value.type.nbytes > register_bits:
        return value
    return value.f.assembly(value.type, "", f"={_REGISTER_CLASS[target.arch]},0", value)


@dataclass(frozen=True, kw_only=True)
class BroadcastDot(Method):
    """For an instruction that adds four products to each lane: A's four bytes are loaded into every lane."""

    def instruction(self, sums: Value, a: Value, b: Value) -> Value:
        raise NotImplementedError

    def dot(self, sums: Value, a: Value, b: Value) -> Value:
        return plain_dot(sums, a, b, 4, self.a_signed) if self.lowered else self.instruction(sums, a, b)

    def arithmetic_alone(self, sums: Value, operand: Callable[[int], Value]) -> Value | None:
        return pinned(self.dot(sums, operand(0).view(I8), operand(1).view(I8)))

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors = list(sums), step.width // self.lanes
        for k in range(0, step.layout.k_step, 4):
            b = [step.b(v * self.lanes, k).load(I8 * (4 * self.lanes)) for v in range(vectors)]
            for row in range(step.height):
                a = step.a(row, k).load(I32).splat(self.lanes).view(I8)
                for v in range(vectors):
                    sums[row * vectors + v] = pinned(self.dot(sums[row * vectors + v], a, b[v]))
        return sums

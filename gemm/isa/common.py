"""Pieces that the instruction sets share."""

from dataclasses import dataclass

from gemm.ir import I8, I32, Function, Type, Value

from .description import Method, Step

_REGISTER_CLASS = {"x86_64": "v", "aarch64": "w"}


def plain_dot(sums: Value | None, a: Value, b: Value, depth: int, a_signed: bool = True) -> Value:
    """sums[i] + Σ a[i·depth + j] · b[i·depth + j], in plain IR: what every dot-product instruction computes."""
    products = a.to(I32, a_signed) * b.to(I32)
    total = products.shuffle(range(0, products.type.lanes, depth))
    for j in range(1, depth):
        total = total + products.shuffle(range(j, products.type.lanes, depth))
    return total if sums is None else sums + total


def pinned(value: Value) -> Value:
    """The value, in a register at this point of the code.

    Otherwise LLVM regroups the unrolled integer sums and starts every load early, and then spills.
    """
    register = _register_class(value.f, value.type)
    return value.f.assembly(value.type, "", f"={register},0", value) if register else value


def any_register(f: Function, kind: Type) -> Value | None:
    """Whatever some register holds: a value that costs nothing, and that LLVM cannot reason about."""
    register = _register_class(f, kind)
    return f.assembly(kind, "", f"={register}") if register else None


def _register_class(f: Function, kind: Type) -> str | None:
    register_bits = f.target.vector_bits if f.target.arch == "x86_64" else 128
    return _REGISTER_CLASS.get(f.target.arch) if 8 * kind.nbytes <= register_bits else None


@dataclass(frozen=True, kw_only=True)
class BroadcastDot(Method):
    """For an instruction that adds four products to each lane: A's four bytes are loaded into every lane."""

    def instruction(self, sums: Value, a: Value, b: Value) -> Value:
        raise NotImplementedError

    def dot(self, sums: Value, a: Value, b: Value) -> Value:
        return plain_dot(sums, a, b, 4, self.a_signed) if self.lowered else self.instruction(sums, a, b)

    def arithmetic_alone(self, sums: Value) -> Value | None:
        a, b = (any_register(sums.f, I8 * (4 * self.lanes)) for _ in range(2))
        return None if a is None or b is None else pinned(self.dot(sums, a, b))

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors = list(sums), step.width // self.lanes
        for k in range(0, step.layout.k_step, 4):
            b = [step.b(v * self.lanes, k).load(I8 * (4 * self.lanes)) for v in range(vectors)]
            for row in range(step.height):
                a = step.a(row, k).load(I32).splat(self.lanes).view(I8)
                for v in range(vectors):
                    sums[row * vectors + v] = pinned(self.dot(sums[row * vectors + v], a, b[v]))
        return sums

"""Hexagon HVX: thirty-two 1024-bit registers, and `vrmpy`, which adds four products to each lane.

Its cheap form multiplies a vector of unsigned bytes by the four signed bytes of a scalar register. So B is raised by
128 as it is loaded, and one more accumulator for each row collects the 128 · Σa that this adds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import I8, I32, Function, Target, Value

from .common import plain_dot
from .description import Isa, Layout, Method, Step

NEEDS = frozenset({"hvx"})
_LANES = 32
_TOP_BITS = 0x80808080


@dataclass(frozen=True, kw_only=True)
class Vrmpy(Method):
    """The accumulators are the tile's, and then one for each row."""

    def _load_aligned(self, address: Value) -> Value:
        kind = I32 * _LANES
        return address.load(kind) if self.lowered else address.f.emit(kind, f"load {kind}, {address}")

    def _dot(self, sums: Value, a: Value, b: Value) -> Value:
        if self.lowered:
            return plain_dot(sums, b.view(I8), a.splat(_LANES).view(I8), 4, a_signed=False)
        return sums.f.call(sums.type, "llvm.hexagon.V6.vrmpybus.acc.128B", sums, b, a)

    def zeros(self, f: Function, height: int, width: int) -> list[Value]:
        return super().zeros(f, height, width + _LANES)

    def step(self, step: Step, sums: list[Value]) -> list[Value]:
        sums, vectors, top_bits = list(sums), step.width // _LANES, step.f.constant(I32 * _LANES, _TOP_BITS)
        for k in range(0, step.layout.k_step, 4):
            b = [self._load_aligned(step.b(v * _LANES, k)) ^ top_bits for v in range(vectors)]
            for row in range(step.height):
                a = step.a(row, k).load(I32)
                places = [*range(row * vectors, (row + 1) * vectors), step.height * vectors + row]
                for place, operand in zip(places, [*b, top_bits], strict=True):
                    sums[place] = self._dot(sums[place], a, operand)
        return sums

    def results(self, f: Function, height: int, width: int, sums: list[Value]) -> Iterator[tuple[int, int, Value]]:
        for row, column, vector in super().results(f, height, width, sums[:-height]):
            yield row, column, vector - sums[row - height]


def float_target(cpu: Cpu, scalar: bool) -> Target:
    """For code with float steps. The usual target has no vector floats, so that every output stage stays exact.

    LLVM takes a vector of scalar floats lane by lane, so a long one would only make more code.
    """
    usual = Target.of(cpu, NEEDS, 1024)
    if scalar:
        return replace(usual, vector_bits=128)
    return replace(usual, cpu="hexagonv68", features=("hvx-length128b", "hvx-qfloat", "hvxv68"))


def describe(cpu: Cpu) -> Isa:
    tiles = ((4, 128), (6, 64), (2, 192), (1, 256))
    # Chunks shorter than a k step make the nest pack A, whose words Hexagon can load only when they are aligned.
    vrmpy = Vrmpy(name="vrmpy", tiles=tiles, lanes=_LANES, a_chunk=8, a_cost=1, b_cost=0.5, chains=4)
    return Isa(
        name="hvx",
        needs=NEEDS,
        target=Target.of(cpu, NEEDS, 1024),
        layout=Layout(width=_LANES, depth=4),
        methods=(vrmpy,),
        macs_per_cycle=128,
    )

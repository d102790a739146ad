"""`smmla`, in NEON or SVE registers. Each 128 bits of an accumulator are two rows by two columns, floats too.

An operand has eight values of K for each column, so two quads are zipped. One row is multiplied by `sdot`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import F32, I8, I16, I32, I64, Type, Value
from gemm.spec.encoding import Encoding

from ..arm import Neon, Plain, Sve, opaque, scalable, scalable_attributes
from ..common import pinned
from ..sve import lanes_of
from .arm import ArmMethod, load_anew
from .layout import QUAD, WIDTH, PackedStep, joined_bits
from .method import A_MINUS_SUM, A_START, GroupedMethod, Start, Step
from .neon_dot import by_element

_SVE_FEATURES = "+neon,+sve,+i8mm,+dotprod"


@dataclass(frozen=True, kw_only=True)
class Squares(ArmMethod):
    name: str = "i8mm"
    a_chunk: int = 8
    row_step: int = 2
    sve_lanes: int = 0  # of a whole SVE register, of which `lanes` are used; 0 for NEON

    @property
    def function_attributes(self) -> str:
        return scalable_attributes(_SVE_FEATURES, self.sve_lanes) if self._uses_sve else ""

    @property
    def _uses_sve(self) -> bool:
        return bool(self.sve_lanes) and not self.lowered

    @property
    def _is_wide(self) -> bool:
        """Whether a vector is longer than NEON's, so that LLVM would shuffle it through the stack."""
        return self._uses_sve and self.lanes > 4

    def operand(self, b: PackedStep, column: int, index: int) -> Value:
        first, which = column & -self.lanes, column // self.columns % 2
        if self.encoding.bits == 4:  # zipping lines takes half the instructions; see `ordered`
            x, y = (b.line(index // 2 * 2 + each, first, self.lanes) for each in (0, 1))
            zipped = b.once(("zipped", column, index // 2), lambda: pinned(self._zip(x, y, I32, which)))
            return self.values_of(joined_bits([(zipped, index % 2 * 4, 4)]), b, column)
        x, y = (self._quad(b, 2 * index + each, first) for each in (0, 1))
        return self._zip(x, y, I32, which)

    def _quad(self, b: PackedStep, quad: int, column: int) -> Value:
        return b.once(("quad", column, quad), lambda: b.codes(quad, column, self.lanes))

    def ordered(self, codes: Value) -> Value:
        """The low nibbles of two lines are the first and the third of their quads."""
        if self.encoding.bits != 4:
            return codes
        quads = range(codes.type.lanes // QUAD)
        return codes.view(I32).shuffle(quad & -4 | (0, 2, 1, 3)[quad % 4] for quad in quads).view(I8)

    def centres(self, b: PackedStep, column: int) -> Value:
        first = column & -self.lanes
        quads = b.once(("centred quads", first), lambda: ArmMethod.centres(self, b, first))
        return self._zip(quads, quads, I32, column // self.columns % 2)

    def look_up(self, table: tuple[int, ...], codes: Value) -> Value:
        if not self._is_wide:
            return super().look_up(table, codes)
        entries = _as_scalable(codes.f.vector(I8, table))
        return _as_fixed(entries.intrinsic("aarch64.sve.tbl", _as_scalable(codes)), codes.type)

    def in_lanes(self, by_column: Value, which: int) -> Value:
        return self._zip(by_column, by_column, I32 if by_column.type.bits == 16 else I64, which)

    def copies(self, name: str) -> int:
        return 1 if name == A_MINUS_SUM and self.has_smlal else 2

    def minus_sums(self, last: Step, row: int) -> Value:
        return last.once((A_MINUS_SUM, row), lambda: last.a_word(A_MINUS_SUM, row).load(I16 * 4))

    def row_word(self, step: Step, name: str, row: int) -> Value:
        address, element = step.a_word(name, row), I32 if name in self.terms else F32
        if name == A_START:
            return self._repeated_anew(address).view(I32)
        return step.once((name, row), lambda: self._repeated(address).view(element))

    def to_rows(self, accumulators: list[Value]) -> list[Value]:
        pairs = list(zip(accumulators[::2], accumulators[1::2], strict=True))
        return [self._permuted("uzp", x, y, I64, row) for row in (0, 1) for x, y in pairs]

    def from_rows(self, vectors: list[Value]) -> list[Value]:
        half = len(vectors) // 2
        return [
            self._zip(x, y, I64, which) for x, y in zip(vectors[:half], vectors[half:], strict=True) for which in (0, 1)
        ]

    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        """A stays in registers if B is unpacked. Otherwise both halves of a line are used at once, and A comes anew."""
        rows, at_once = range(0, step.height, 2), 1 if self.unpacks else 2
        for first in range(0, step.vectors, at_once):
            sums = {(row, vector): start(row, vector) for vector in range(first, first + at_once) for row in rows}
            for index in range(self.operand_count):
                a = {row: self._two_rows(step, row, index) for row in rows}
                for (row, vector), total in sums.items():
                    assert total is not None
                    sums[row, vector] = pinned(self._multiply(total, a[row], step.b(vector, index)))
            yield from ((*at, total) for at, total in sums.items() if total is not None)

    def _two_rows(self, step: Step, row: int, index: int) -> Value:
        address = step.a(row, 8 * index)
        if not self.unpacks and step.height > 2:
            return self._repeated_anew(address)
        return step.once(("a", row, index), lambda: self._repeated(address))

    def _multiply(self, sums: Value, a: Value, b: Value) -> Value:
        if not self._uses_sve:
            return (Plain if self.lowered else Neon)(self.lanes).smmla(sums, a, b)
        total = Sve(self.sve_lanes).smmla(*map(_as_scalable, (sums, a, b)))
        return _as_fixed(pinned(total), sums.type)

    def _repeated(self, address: Value) -> Value:
        """Sixteen bytes, in each 128 bits."""
        if self._is_wide:
            return _as_fixed(Sve(self.lanes).repeat(address, 16), I8 * (4 * self.lanes))
        return Plain(self.lanes).repeat(address, 16)

    def _repeated_anew(self, address: Value) -> Value:
        return load_anew(address, I8 * 16) if self.lanes == 4 else self._repeated(opaque(address))

    def _zip(self, x: Value, y: Value, unit: Type, half: int) -> Value:
        return self._permuted("zip", x, y, unit, half)

    def _permuted(self, kind: str, x: Value, y: Value, unit: Type, half: int) -> Value:
        """`zip1`, `zip2`, `uzp1` or `uzp2`."""
        left, right = x.view(unit), y.view(unit)
        count = left.type.lanes
        if self._is_wide:
            whole = _as_scalable(left).intrinsic(f"aarch64.sve.{kind}{half + 1}", _as_scalable(right))
            return _as_fixed(whole, left.type).bitcast(x.type)
        zipped = (half * count // 2 + lane // 2 + lane % 2 * count for lane in range(count))
        return left.shuffle(zipped if kind == "zip" else range(half, 2 * count, 2), right).bitcast(x.type)


def _as_scalable(vector: Value) -> Value:
    f, kind = vector.f, scalable(vector.type.element)
    return f.call(kind, "llvm.vector.insert", Value(f, kind, "poison"), vector, f.integer(0))


def _as_fixed(vector: Value, kind: Type) -> Value:
    return vector.f.call(kind, "llvm.vector.extract", vector, vector.f.integer(0))


def _methods(squares: Squares, features: str = "") -> tuple[GroupedMethod, ...]:
    encoding, tiles = squares.encoding, ((4, 4 * squares.lanes),)
    one_row = by_element(encoding, ((1, 32),), peak_share=0.5, features=features)
    direct = replace(squares, tiles=tiles).rated(0.5, rearranging=0.5 if encoding.bits == 4 else 1)
    return one_row, direct, replace(squares, name="unpacked", tiles=tiles, unpacks=True).rated(0.5)


def methods(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    return _methods(Squares(encoding=encoding, tiles=()))


def sve_methods(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    """Of a register that is longer than a line of a panel, only 128 bits are used."""
    lanes = lanes_of(cpu)
    squares = Squares(encoding=encoding, tiles=(), lanes=lanes if lanes <= WIDTH else 4, sve_lanes=lanes)
    return _methods(squares, "+neon,+dotprod")

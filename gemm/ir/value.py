"""An LLVM value with Python's operators. Each operator writes one instruction.

Integers are signed and wrap; unsigned forms are methods. Floats are plain IEEE: nothing is reordered or contracted.
The one exception is a target with `qfloat`.
A number or a scalar beside a vector is broadcast. A pointer plus an integer moves by bytes.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Union

from . import qfloat
from .types import F32, I1, I8, I16, I32, I64, PTR, Type

if TYPE_CHECKING:
    from .function import Function

Operand = Union["Value", int, float]


class Value:
    __slots__ = ("f", "text", "type")

    def __init__(self, f: "Function", kind: Type, text: str) -> None:
        self.f, self.type, self.text = f, kind, text

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("a generated value is known only at run time: use Function.when or Value.select")

    def like(self, other: Operand) -> "Value":
        """`other`, with this value's shape."""
        if not isinstance(other, Value):
            return self.f.constant(self.type, other)
        return other.splat(self.type.lanes) if self.type.lanes and not other.type.lanes else other

    def _pair(self, other: Operand) -> tuple["Value", "Value"]:
        right = self.like(other)
        return right.like(self), right

    def binary(self, on_integers: str, other: Operand, on_floats: str = "") -> "Value":
        left, right = self._pair(other)
        return self.f.emit(left.type, f"{on_floats if left.type.is_float else on_integers} {left}, {right.text}")

    def compare(self, on_integers: str, other: Operand, on_floats: str = "") -> "Value":
        left, right = self._pair(other)
        test = f"fcmp {on_floats}" if left.type.is_float else f"icmp {on_integers}"
        return self.f.emit(left.type.of(I1), f"{test} {left}, {right.text}")

    def __add__(self, other: Operand) -> "Value":
        if isinstance(other, int) and other == 0 and not self.type.is_float:
            return self
        if self.type == PTR:
            offset = other if isinstance(other, Value) else self.f.constant(I64, other)
            return self.f.emit(PTR, f"getelementptr i8, {self}, {offset}")
        return self.binary("add", other, "fadd")

    def __sub__(self, other: Operand) -> "Value":
        return self.binary("sub", other, "fsub")

    def __rsub__(self, other: Operand) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return self.binary("mul", other, "fmul")

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Operand) -> "Value":
        left, right = self._pair(other)
        if left.type.is_float and left.type.lanes and self.f.target.has_qfloat:
            return left * qfloat.reciprocal(right)
        return left.binary("sdiv", right, "fdiv")

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.like(other) / self

    def __floordiv__(self, other: Operand) -> "Value":
        """For counts and indices, which are never negative."""
        return self.binary("udiv", other)

    def __mod__(self, other: Operand) -> "Value":
        return self.binary("urem", other)

    def __neg__(self) -> "Value":
        return self.f.emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __and__(self, other: Operand) -> "Value":
        return self.binary("and", other)

    def __or__(self, other: Operand) -> "Value":
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> "Value":
        return self.binary("xor", other)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __lshift__(self, other: Operand) -> "Value":
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> "Value":
        return self.binary("ashr", other)

    def lshr(self, other: Operand) -> "Value":
        return self.binary("lshr", other)

    def __lt__(self, other: Operand) -> "Value":
        return self.compare("slt", other, "olt")

    def __le__(self, other: Operand) -> "Value":
        return self.compare("sle", other, "ole")

    def __gt__(self, other: Operand) -> "Value":
        return self.compare("sgt", other, "ogt")

    def __ge__(self, other: Operand) -> "Value":
        return self.compare("sge", other, "oge")

    def eq(self, other: Operand) -> "Value":
        return self.compare("eq", other, "oeq")

    def ne(self, other: Operand) -> "Value":
        return self.compare("ne", other, "une")

    def select(self, if_true: "Value", if_false: Operand) -> "Value":
        left, right = Value._pair(if_true, if_false)
        if left.type.element == F32 and self.f.target.arch == "hexagon" and not self.f.target.has_qfloat:
            # Between floats, LLVM would make it sfmin or sfmax, which drop a NaN.
            return self.select(left.bitcast(left.type.of(I32)), right.bitcast(left.type.of(I32))).bitcast(left.type)
        return self.f.emit(left.type, f"select {self}, {left}, {right}")

    def intrinsic(self, name: str, *others: Operand) -> "Value":
        """`llvm.<name>`, whose operands and result all have this value's type."""
        return self.f.call(self.type, f"llvm.{name}", self, *map(self.like, others))

    def min(self, other: Operand) -> "Value":
        """The smaller; `other` if either is NaN."""
        return (self < other).select(self, other) if self.type.is_float else self.intrinsic("smin", other)

    def max(self, other: Operand) -> "Value":
        """The larger; `other` if either is NaN."""
        return (self > other).select(self, other) if self.type.is_float else self.intrinsic("smax", other)

    def clamp(self, low: Operand, high: Operand) -> "Value":
        """Of a computed value, between bounds that are numbers. NaN gives `low`, and a zero may change its sign."""
        if self.type.is_float and self.f.target.arch == "aarch64":  # one instruction each, not a compare and a select
            return self.intrinsic("maxnum", low).intrinsic("minnum", high)
        return self.max(low).min(high)

    def to(self, element: Type, signed: bool = True) -> "Value":
        """Convert each element. Floats are cut toward zero, and must be in range."""
        old, new = self.type, self.type.of(element)
        if old == new:
            return self
        if old.element == I32 and element == I8 and old.lanes and self.f.target.arch == "aarch64":
            return self.to(I16).to(I8)  # in one step LLVM takes a `tbl` of four registers, which is slower than `uzp1`
        if old.is_float and element == I32 and signed and old.lanes and self.f.target.arch == "riscv64":
            return self._cut_by_rounding()
        if old.is_float and new.is_float:
            cast = "fpext" if new.bits > old.bits else "fptrunc"
        elif old.is_float:
            cast = "fptosi" if signed else "fptoui"
        elif new.is_float:
            cast = "sitofp" if signed else "uitofp"
        else:
            cast = "trunc" if new.bits < old.bits else "sext" if signed else "zext"
        return self.f.emit(new, f"{cast} {self} to {new}")

    def _cut_by_rounding(self) -> "Value":
        """RISC-V V's truncating conversion crashes qemu 7.2. So round, and step back where that went outwards."""
        near = self.f.call(self.type.of(I32), "llvm.lrint", self)
        went_out = near.to(self.type.element).intrinsic("fabs") > self.intrinsic("fabs")
        return went_out.select(near - (near >> 31 | 1), near)

    def bitcast(self, kind: Type) -> "Value":
        return self if kind == self.type else self.f.emit(kind, f"bitcast {self} to {kind}")

    def view(self, element: Type) -> "Value":
        """The same bits, as a vector of other elements."""
        return self.bitcast(element * (self.type.nbytes * 8 // element.bits))

    def load(self, kind: Type) -> "Value":
        """Read exactly `kind.nbytes` bytes, at any alignment."""
        return self.f.emit(kind, f"load {kind}, {self}, align {self.f.target.alignment(kind)}")

    def store(self, value: "Value") -> None:
        self.f.write(f"store {value}, {self}, align {self.f.target.alignment(value.type)}")

    def splat(self, lanes: int) -> "Value":
        vector = self.type * lanes
        first = self.f.emit(vector, f"insertelement {vector} poison, {self}, i32 0")
        return self.f.emit(vector, f"shufflevector {first}, {vector} poison, {I32 * lanes} zeroinitializer")

    def shuffle(self, indices: Iterable[int], other: "Value | None" = None) -> "Value":
        """Lanes of this vector followed by `other`'s, which are zeros if it is left out."""
        mask = self.f.vector(I32, list(indices))
        second = self.like(0) if other is None else other
        return self.f.emit(self.type * mask.type.lanes, f"shufflevector {self}, {second}, {mask}")

    def part(self, start: int, lanes: int) -> "Value":
        """`lanes` lanes from `start` on, with zeros past the end."""
        if start == 0 and lanes == self.type.lanes:
            return self
        return self.shuffle(min(lane, self.type.lanes) for lane in range(start, start + lanes))

    def lane(self, index: int) -> "Value":
        return self.f.emit(self.type.element, f"extractelement {self}, i32 {index}")

    def reduce(self, operation: str) -> "Value":
        """One value from all lanes: add, smin, smax, fmin, fmax and the like."""
        return self.f.call(self.type.element, f"llvm.vector.reduce.{operation}", self)


def join(vectors: Sequence[Value]) -> Value:
    """Vectors of one type, end to end."""
    lanes = vectors[0].type.lanes
    if len(vectors) == 1:
        return vectors[0]
    half = (len(vectors) + 1) // 2
    front, back = join(vectors[:half]), join(vectors[half:])
    return front.shuffle(range(len(vectors) * lanes), back.part(0, half * lanes))

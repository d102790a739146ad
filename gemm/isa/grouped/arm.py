"""What the Arm methods share. Their vector pipes are the limit, so work is moved from those to the load pipes."""

from dataclasses import dataclass, replace
from typing import Self

from gemm.ir import F32, I8, I16, I32, Type, Value
from gemm.spec.encoding import IQ4_NL_TABLE

from ..common import pinned
from .layout import QUAD, PackedStep
from .method import A_MINUS_SUM, A_START, B_ZERO_POINT, GroupedMethod, Step

_BIAS, _BIAS_BITS = 1.5 * 2**23, 0x4B400000  # an integer that is added to the bits is added to the float
_DECODING = {4: 1.0, 5: 1.9, 6: 1.5, 8: 0.0}  # instructions for a quad of codes, by their bits


@dataclass(frozen=True, kw_only=True)
class ArmMethod(GroupedMethod):
    """A run's sum starts as one load of A_START.

    That holds the bits of a large float too, so the sum becomes a float by one subtraction. `scvtf` would take two
    turns of half the pipes.
    """

    lanes: int = 4
    chains: int = 4
    features: str = ""  # that its function needs beyond the instruction set's target

    @property
    def function_attributes(self) -> str:
        return "" if self.lowered or not self.features else f'"target-features"="{self.features}"'

    @property
    def is_biased(self) -> bool:
        most_code = 128 if self.encoding.table else 1 << self.encoding.bits
        return self.encoding.run * 127 * most_code < 1 << 22

    @property
    def centres_codes(self) -> bool:
        """Whether each group's zero point is taken off its codes as they are unpacked."""
        return self.unpacks and self.encoding.zero_points == "group" and self.encoding.bits < 8

    @property
    def terms(self) -> tuple[str, ...]:
        return (A_START, *[A_MINUS_SUM] * (self.encoding.zero_points == "group" and not self.centres_codes))

    def term(self, name: str, codes: Value, total: Value) -> Value:
        if name == A_MINUS_SUM:
            return (-total & 0xFFFF) * 0x10001 if self.has_smlal else -total
        bias = _BIAS_BITS * self.is_biased
        return total * -self.encoding.zero + bias if self.encoding.zero else total.like(bias)

    def copies(self, name: str) -> int:
        return 4 if name == A_START else 1

    @property
    def has_smlal(self) -> bool:
        """It is twice as fast as `mla`, and a run's sum of A fits in 16 bits. A_MINUS_SUM then holds that twice."""
        return self.lanes == 4

    def zero_points(self, stored: Value) -> Value:
        return stored.to(I16 if self.has_smlal else I32)

    def word_type(self, name: str) -> Type:
        return I16 * 4 if name == B_ZERO_POINT and self.has_smlal else super().word_type(name)

    def zero_point_term(self, last: Step, row: int, vector: int) -> Value:
        if not self.has_smlal:
            return super().zero_point_term(last, row, vector)
        zero_points, minus_sums = last.b_word(B_ZERO_POINT, vector), self.minus_sums(last, row)
        if self.lowered:
            return zero_points.to(I32) * minus_sums.to(I32)
        return last.f.call(I32 * 4, "llvm.aarch64.neon.smull", zero_points, minus_sums)

    def minus_sums(self, last: Step, row: int) -> Value:
        """As int16, for each lane."""
        four = last.once((A_MINUS_SUM, row // 4), lambda: pinned(last.a_word(A_MINUS_SUM, row & -4).load(I16 * 8)))
        return four.shuffle([row % 4 * 2] * 4)

    def to_float(self, sums: Value) -> Value:
        return sums.view(F32) - _BIAS if self.is_biased else sums.to(F32)

    def row_word(self, step: Step, name: str, row: int) -> Value:
        """Four rows' words share a register, which instructions take by element."""
        if name == A_START:
            return load_anew(step.a_word(name, row), I32 * 4)
        four = step.once((name, row // 4), lambda: pinned(step.a_word(name, row & -4).load(F32 * 4)))
        return four.shuffle([row % 4] * 4)

    def operand(self, b: PackedStep, column: int, index: int) -> Value:
        return self.values_of(b.codes(index, column, self.lanes), b, column)

    def values_of(self, codes: Value, b: PackedStep, column: int) -> Value:
        if self.encoding.table:
            return self.look_up(IQ4_NL_TABLE, codes)
        if not self.centres_codes:
            return codes
        return codes - b.once(("centres", column), lambda: self.centres(b, column))

    def centres(self, b: PackedStep, column: int) -> Value:
        """Each column's zero point, in the bytes of an operand."""
        return (b.part("zero_points", column, I8 * self.lanes).to(I32, signed=False) * 0x01010101).view(I8)

    def look_up(self, table: tuple[int, ...], codes: Value) -> Value:
        if self.lowered:
            return super().look_up(table, codes)
        return codes.f.call(codes.type, "llvm.aarch64.neon.tbl1", codes.f.vector(I8, table), codes)

    def rated(self, multiplies: float, peak_share: float = 1, rearranging: float = 0) -> Self:
        """With its costs, given the instructions that multiply one quad in one accumulator.

        `peak_share` is of the instruction set's peak that they reach, and `rearranging` is what an operand takes.
        """
        encoding, quads = self.encoding, self.encoding.run // QUAD
        scaled_twice = encoding.span == encoding.run or bool(encoding.sub_group)
        scaling = 2 + scaled_twice + encoding.has_offsets + (A_MINUS_SUM in self.terms)
        instructions = quads * multiplies + scaling
        decoding = quads / self.row_step * (_DECODING[encoding.bits] + encoding.table + rearranging)
        decoding += len(self.b_words) * (1 + bool(encoding.sub_group))
        speed = 0.95 * peak_share * quads * multiplies / instructions
        return replace(self, speed=speed, b_cost=0.05 if self.unpacks else decoding / instructions)


def load_anew(address: Value, kind: Type) -> Value:
    """LLVM would keep one such load, and copy it in a vector pipe."""
    return address.f.emit(kind, f"load volatile {kind}, {address}, align 1")

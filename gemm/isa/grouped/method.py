"""How an instruction set multiplies grouped weights.

A method gives the exact integer sums of one step. gemm/codegen/grouped scales them and adds them up in the order of
the reference, so no method can change a bit of the result.
"""

import functools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Protocol

from gemm.ir import F32, I32, Function, Type, Value
from gemm.spec.encoding import IQ4_NL_TABLE, Encoding

from ..description import Costs, Kernel, Limits, Method
from .layout import QUAD, GroupedLayout, PackedStep

# The 32-bit words that packed A has for each row and step, after the codes.
A_SCALE = "scale"
A_START = "start"  # int32: what a run's sum starts at, which takes off a constant zero point
A_MINUS_SUM = "minus sum"  # int32: −Σ a, for a zero point that each group has
A_TOTAL = "total"  # what multiplies an offset
# What B has for each column and run, besides its codes.
B_FACTOR, B_OFFSET, B_ZERO_POINT = "factor", "offset", "zero_point"


class Step(Protocol):
    """`height` rows by `vectors` accumulators by `layout.step` values of K. Accumulators are numbered row by row."""

    f: Function
    height: int
    vectors: int

    def a(self, row: int, k: int = 0) -> Value:
        """The address of a code of A. The rest of the row's chunk follows it, and then the next row's."""

    def a_word(self, name: str, row: int) -> Value:
        """The address of a row's word. It is there `copies` times, and the next row's follows."""

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` gave when this step was first asked for `key`."""

    def b(self, vector: int, index: int) -> Value:
        """What the method's `operand` gives, or gave when the strip was unpacked."""

    def b_word(self, name: str, vector: int) -> Value:
        """One of the method's `b_words`, with a lane for each of an accumulator's."""


Tiles = tuple[tuple[int, int], ...]
Start = Callable[[int, int], Value | None]  # for a row and a vector, what its integer sum is added to


@dataclass(frozen=True, kw_only=True)
class GroupedMethod(Method):
    encoding: Encoding
    unpacks: bool = False  # decodes each strip of B into scratch once, for all the rows of a block
    ahead: int = 0  # bytes of B to prefetch where the plan names no distance

    @functools.cached_property
    def layout(self) -> GroupedLayout:
        return GroupedLayout.of(self.encoding)

    @property
    def columns(self) -> int:
        """Of one accumulator."""
        return self.lanes // self.row_step

    # The integer sums, which each instruction set writes.

    @property
    def operand_count(self) -> int:
        """Registers of B for one accumulator and step."""
        return self.layout.step // QUAD * self.columns // self.lanes

    def operand(self, b: PackedStep, column: int, index: int) -> Value:
        """One of those registers, as int8."""
        codes = b.codes(index, column, self.columns)
        return self.look_up(IQ4_NL_TABLE, codes) if self.encoding.table else codes

    def look_up(self, table: tuple[int, ...], codes: Value) -> Value:
        """Each code's entry among sixteen bytes. Plain IR has no such instruction, so the table is halved by bits."""
        entries = [codes.like(entry) for entry in table]
        for bit in (1, 2, 4, 8):
            is_set = (codes & bit).ne(0)
            entries = [is_set.select(odd, even) for even, odd in zip(entries[::2], entries[1::2], strict=True)]
        return entries[0]

    def ordered(self, codes: Value) -> Value:
        """A step's codes of A, in the order of the operands' values of K."""
        return codes

    @property
    def terms(self) -> tuple[str, ...]:
        """Which of A_START and A_MINUS_SUM the sums need."""
        return (A_MINUS_SUM,) if self.encoding.zero_points == "group" else (A_START,) * (self.encoding.zero != 0)

    def term(self, name: str, codes: Value, total: Value) -> Value:
        """One of them, from a step's codes and the sum of its run up to the end of this step."""
        return -total if name == A_MINUS_SUM else total * -self.encoding.zero

    def zero_points(self, stored: Value) -> Value:
        """B_ZERO_POINT for some columns, from an int8 for each."""
        return stored.to(I32)

    def start(self, last: Step, row: int, vector: int) -> Value | None:
        """What a run's sum starts at, which is −zero point × Σ a. `last` is its last step, and None is zero."""
        start = self.row_word(last, A_START, row) if A_START in self.terms else None
        if A_MINUS_SUM in self.terms:
            return plus(self.zero_point_term(last, row, vector), start)
        return start

    def zero_point_term(self, last: Step, row: int, vector: int) -> Value:
        return self.row_word(last, A_MINUS_SUM, row) * last.b_word(B_ZERO_POINT, vector)

    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        """(row, vector, start + Σ a × code) for each accumulator. One that is given early frees its register."""
        raise NotImplementedError

    @property
    def applies_multipliers(self) -> bool:
        """Whether `sums` includes B_FACTOR where that is an integer multiplier, as `multipliers` made it."""
        return False

    def multipliers(self, stored: Value) -> Value:
        return stored.to(F32)

    # How an accumulator's lanes stand to rows and columns. Here they are the columns of one row.

    def to_float(self, sums: Value) -> Value:
        return sums.to(F32)

    def in_lanes(self, by_column: Value, which: int) -> Value:
        """From a value for each of `lanes` columns to one for each lane, for one of the `row_step` accumulators."""
        return by_column

    def copies(self, name: str) -> int:
        """How often a row's word is stored."""
        return 1

    def row_word(self, step: Step, name: str, row: int) -> Value:
        """One of A's words, for each lane of the accumulators that start at `row`."""
        return step.a_word(name, row).load(I32 if name in self.terms else F32).splat(self.lanes)

    def to_rows(self, accumulators: list[Value]) -> list[Value]:
        """From the float accumulators of one `row_step` to vectors of `lanes` columns, row after row."""
        return accumulators

    def from_rows(self, vectors: list[Value]) -> list[Value]:
        return vectors

    # What follows from the above.

    @property
    def a_words(self) -> tuple[str, ...]:
        return (A_SCALE, *self.terms, *[A_TOTAL] * self.encoding.has_offsets)

    @property
    def b_words(self) -> tuple[str, ...]:
        """B_FACTOR is what multiplies a run's sum before A's scale does: the multiplier, or that times the scale."""
        encoding = self.encoding
        has_factor = bool(encoding.sub_group) or encoding.group <= encoding.a_group
        has_zero_point = A_MINUS_SUM in self.terms
        return (*[B_FACTOR] * has_factor, *[B_OFFSET] * encoding.has_offsets, *[B_ZERO_POINT] * has_zero_point)

    @functools.cached_property
    def a_step_bytes(self) -> int:
        """Of one row in packed A."""
        return self.layout.step + 4 * sum(map(self.copies, self.a_words))

    def word_type(self, name: str) -> Type:
        """Of one of `b_words`."""
        is_integer = name == B_ZERO_POINT or (name == B_FACTOR and self.applies_multipliers)
        return (I32 if is_integer else F32) * self.lanes

    def unpacked_step_bytes(self, width: int) -> int:
        return width // self.columns * (self.operand_count + len(self.b_words)) * 4 * self.lanes

    @property
    def converts_a(self) -> bool:
        return True

    def packed_a_bytes(self, kernel: Kernel, rows: int, depth: int) -> int:
        return rows * -(-depth // self.layout.step) * self.a_step_bytes

    def spare_bytes(self, kernel: Kernel, rows: int, depth: int) -> int:
        return -(-depth // self.layout.step) * self.unpacked_step_bytes(kernel.out_width) * self.unpacks

    def operand_bytes(self, kernel: Kernel, depth: int) -> tuple[int, int]:
        a_bytes, packed = super().operand_bytes(kernel, depth)
        return a_bytes, self.spare_bytes(kernel, kernel.out_height, depth) or packed

    @property
    def costs(self) -> Costs:
        formed = 1.5 * self.operand_count / (self.layout.step * self.columns) * self.unpacks
        return Costs(
            packed_value=2.5 / self.lanes + 0.4,
            packed_row=40,
            formed_value=formed,
            tile=25,
            stored_vector=2,
            decodes_b=True,
        )

    @property
    def limits(self) -> Limits:
        return Limits(forms_b=self.unpacks)


def plus(value: Value, other: Value | None) -> Value:
    return value if other is None else value + other

"""x86 multiplies unsigned bytes by signed ones. The codes are the unsigned side, and each lane is a column."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gemm.cpu import Cpu
from gemm.ir import I1, I8, I16, I32, Value
from gemm.spec.encoding import IQ4_NL_TABLE, Encoding

from ..common import pinned, plain_dot
from ..description import Costs
from ..pairs import multiply_pairs
from .layout import QUAD, PackedStep
from .method import A_MINUS_SUM, A_START, B_FACTOR, B_ZERO_POINT, GroupedMethod, Start, Step, Tiles, plus

_PSHUFB = {8: "llvm.x86.avx2.pshuf.b", 16: "llvm.x86.avx512.pshuf.b.512"}
_PMADDUBSW = {8: "llvm.x86.avx2.pmadd.ub.sw", 16: "llvm.x86.avx512.pmaddubs.w.512"}
_AHEAD = 3072
_DECODING = {4: 1.5, 5: 2.4, 6: 2.3, 8: 1.0}  # instructions for a quad of codes, by their bits
_TILES_OF_32_REGISTERS = ((1, 32), (4, 32), (12, 16), (6, 32))
_TILES_OF_16_REGISTERS = ((1, 32), (2, 32), (4, 16))


def _has_signed_codes(encoding: Encoding) -> bool:
    return encoding.bits == 8 or encoding.table


@dataclass(frozen=True, kw_only=True)
class X86Method(GroupedMethod):
    def look_up(self, table: tuple[int, ...], codes: Value) -> Value:
        if self.lowered:
            return super().look_up(table, codes)
        return codes.f.call(codes.type, _PSHUFB[self.lanes], codes.f.vector(I8, table * (self.lanes // 4)), codes)

    def zero_points(self, stored: Value) -> Value:
        return stored.to(I32) & 0xFFFF if self.encoding.bits == 8 else stored.to(I32)

    def zero_point_term(self, last: Step, row: int, vector: int) -> Value:
        """A run's sum of A fits in 16 bits, and the high halves of the zero points are 0."""
        minus_sum, zero_points = self.row_word(last, A_MINUS_SUM, row), last.b_word(B_ZERO_POINT, vector)
        return multiply_pairs(minus_sum.view(I16), zero_points.view(I16), self.lowered)

    def quad_of_a(self, step: Step, row: int, quad: int) -> Value:
        return step.a(row, QUAD * quad).load(I32).splat(self.lanes).view(I8)

    def multiply_bytes(self, codes: Value, a: Value) -> Value:
        """`vpmaddubsw`: the int16 sums of two products."""
        if self.lowered:
            return plain_dot(None, codes, a, 2, a_signed=False).to(I16)
        return a.f.call(I16 * (2 * self.lanes), _PMADDUBSW[self.lanes], codes, a)

    def float_instructions(self) -> int:
        """For one accumulator and run, on the pipes that multiply."""
        encoding = self.encoding
        scaled_twice = encoding.span == encoding.run or (bool(encoding.sub_group) and not self.applies_multipliers)
        return 1 + scaled_twice + encoding.has_offsets + (encoding.zero_points == "group")

    def arithmetic_speed(self) -> float:
        quads = self.encoding.run // QUAD
        return 0.9 * quads / (quads + self.float_instructions())

    def decoding_cost(self) -> float:
        return 0.3 * (_DECODING[self.encoding.bits] + self.encoding.table + bool(self.encoding.sub_group) / 2)


@dataclass(frozen=True, kw_only=True)
class Dots(X86Method):
    """Each quad is added to the 32-bit sums as it is multiplied."""

    def dot(self, sums: Value | None, codes: Value, a: Value, step: Step) -> Value:
        raise NotImplementedError

    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        vectors = range(step.vectors)
        sums = {at: start(*at) for at in itertools.product(range(step.height), vectors)}
        for quad in range(self.operand_count):
            b = [pinned(step.b(vector, quad)) for vector in vectors]
            for row in range(step.height):
                a = self.quad_of_a(step, row, quad)
                for vector in vectors:
                    sums[row, vector] = total = pinned(self.dot(sums[row, vector], b[vector], a, step))
                    if quad == self.operand_count - 1:
                        yield row, vector, total


@dataclass(frozen=True, kw_only=True)
class Vnni(Dots):
    name: str = "vnni"

    @property
    def lift(self) -> int:
        """What is added to signed codes, and so to their zero point."""
        return 128 * _has_signed_codes(self.encoding)

    def operand(self, b: PackedStep, column: int, index: int) -> Value:
        codes = b.codes(index, column, self.lanes)
        if self.encoding.table:
            return self.look_up(tuple(entry + self.lift for entry in IQ4_NL_TABLE), codes)
        return codes ^ self.lift if self.lift else codes

    @property
    def terms(self) -> tuple[str, ...]:
        zero = self.encoding.zero + self.lift
        return (A_MINUS_SUM,) if self.encoding.zero_points == "group" else (A_START,) * (zero != 0)

    def term(self, name: str, codes: Value, total: Value) -> Value:
        return -total if name == A_MINUS_SUM else total * -(self.encoding.zero + self.lift)

    def zero_points(self, stored: Value) -> Value:
        return (stored ^ self.lift).to(I32, signed=False)

    def dot(self, sums: Value | None, codes: Value, a: Value, step: Step) -> Value:
        if self.lowered:
            return plain_dot(sums, codes, a, 4, a_signed=False)
        sums = a.f.constant(I32 * self.lanes, 0) if sums is None else sums
        return a.f.call(sums.type, f"llvm.x86.avx512.vpdpbusd.{32 * self.lanes}", sums, codes, a)


@dataclass(frozen=True, kw_only=True)
class Signs(Dots):
    """For signed codes without VNNI. Each gives its sign to A, and two products are all that 16 bits hold."""

    name: str = "signs"

    def dot(self, sums: Value | None, codes: Value, a: Value, step: Step) -> Value:
        f = step.f
        sizes = step.once(("sizes", codes.text), lambda: f.call(codes.type, "llvm.abs", codes, f.constant(I1, 0)))
        has_psignb = self.lanes == 8 and not self.lowered
        signed = f.call(a.type, "llvm.x86.avx2.psign.b", a, codes) if has_psignb else (codes < 0).select(-a, a)
        pairs = self.multiply_bytes(sizes, signed)
        return plus(multiply_pairs(pairs, pairs.like(1), self.lowered), sums)

    def arithmetic_speed(self) -> float:
        return 0.7 * super().arithmetic_speed()

    def decoding_cost(self) -> float:
        return super().decoding_cost() / 2


@dataclass(frozen=True, kw_only=True)
class Shorts(X86Method):
    """For codes of up to 6 bits without VNNI: sums stay in 16 bits for as long as that is exact.

    With A within ±127 a lane holds 16 products of 4-bit codes. The adds wrap, so only the last sum has to fit: a lane
    that starts at −(the middle code) × its own values of A holds a whole step of 5 or 6 bits too.
    """

    name: str = "shorts"

    @property
    def is_centred(self) -> bool:
        return self.encoding.zero > 0

    def term(self, name: str, codes: Value, total: Value) -> Value:
        if not self.is_centred:
            return super().term(name, codes, total)
        codes = codes.to(I32)
        while (half := codes.type.lanes // 2) >= QUAD:
            codes = codes.part(0, half) + codes.part(half, half)
        first, second = ((codes.lane(at) + codes.lane(at + 1)) * -self.encoding.zero for at in (0, 2))
        return first & 0xFFFF | second << 16

    def start(self, last: Step, row: int, vector: int) -> Value | None:
        return None if self.is_centred else super().start(last, row, vector)

    @property
    def applies_multipliers(self) -> bool:
        return bool(self.encoding.sub_group) and self.encoding.group > self.encoding.a_group

    def multipliers(self, stored: Value) -> Value:
        words = stored.to(I32)
        return words & 0xFFFF | words << 16

    def sums(self, step: Step, start: Start) -> Iterator[tuple[int, int, Value]]:
        quads = self.operand_count
        per_round = quads if self.is_centred or self.encoding.bits == 4 else quads // 2
        sums: dict[tuple[int, int], Value] = {}
        for first in range(0, quads, per_round):
            for row, vector, short in self._round(step, range(first, first + per_round)):
                weight = step.b_word(B_FACTOR, vector).view(I16) if self.applies_multipliers else short.like(1)
                wide = multiply_pairs(short, weight, self.lowered)
                sums[row, vector] = plus(wide, sums[row, vector] if first else start(row, vector))
                if first + per_round == quads:
                    yield row, vector, sums[row, vector]

    def _round(self, step: Step, quads: range) -> Iterator[tuple[int, int, Value]]:
        shorts: dict[tuple[int, int], Value] = {}
        for quad in quads:
            b = [pinned(step.b(vector, quad)) for vector in range(step.vectors)]
            for row in range(step.height):
                a = self.quad_of_a(step, row, quad)
                for vector, codes in enumerate(b):
                    if self.is_centred and quad == 0:
                        shorts[row, vector] = self.row_word(step, A_START, row).view(I16)
                    shorts[row, vector] = pinned(plus(self.multiply_bytes(codes, a), shorts.get((row, vector))))
                    if quad == quads[-1]:
                        yield row, vector, shorts[row, vector]

    @property
    def costs(self) -> Costs:
        """The instruction set's peak is that of 16-bit multiplies, and one of bytes does twice as many."""
        return super().costs._replace(multiplies=0.5)

    def arithmetic_speed(self) -> float:
        instructions = 2 * self.encoding.run // QUAD
        return 1.4 * instructions / (instructions + self.float_instructions() + 2)


def _methods(encoding: Encoding, lanes: int, has_vnni: bool) -> tuple[GroupedMethod, ...]:
    """The last tile also comes with B unpacked.

    A few rows read B so fast that the hardware prefetcher keeps ahead, best with two panels. Taller tiles pause
    between their reads, and prefetch for themselves.
    """
    kind = Vnni if has_vnni else Signs if _has_signed_codes(encoding) else Shorts
    tiles: Tiles = _TILES_OF_32_REGISTERS if lanes == 16 else _TILES_OF_16_REGISTERS
    short = kind(encoding=encoding, lanes=lanes, tiles=tuple(tile for tile in tiles if tile[0] * 4 <= lanes), chains=2)
    short = replace(short, speed=short.arithmetic_speed(), a_cost=0.05, b_cost=short.decoding_cost())
    tall = replace(short, tiles=tuple(tile for tile in tiles if tile not in short.tiles), ahead=_AHEAD)
    return short, tall, replace(tall, name="unpacked", unpacks=True, tiles=tiles[-1:], b_cost=0.15)


def avx512_vnni(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    return _methods(encoding, 16, has_vnni=True)


def avx_vnni(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    return _methods(encoding, 8, has_vnni=True)


def avx512bw(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    return _methods(encoding, 16, has_vnni=False)


def avx2(cpu: Cpu, encoding: Encoding) -> tuple[GroupedMethod, ...]:
    return _methods(encoding, 8, has_vnni=False)

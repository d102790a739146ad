"""Quantizing a block of A into scratch, as [row tile][step][codes, then each of the method's words].

A step's codes are [step / chunk][row][chunk], and each kind of word is [row][row_step]. The words of a run that has
several steps are complete in its last.
"""

import contextlib
import functools
from dataclasses import dataclass

from gemm.ir import F32, I8, I16, I32, Args, Function, Module, Value, join
from gemm.ir.vector_math import from_half
from gemm.isa import Kernel
from gemm.isa.grouped import GroupedMethod
from gemm.isa.grouped.method import A_SCALE, A_TOTAL
from gemm.plan.scratch import RECORD_BYTES
from gemm.spec.encoding import A_GROUP, LEAST_PEAK, WHOLE_ROW

from ..prepare import PREPARE_PARAMETERS, InputSpec
from ..quantize import ROUNDER
from ..rows import Tensor, each_row

# Byte offsets in a row's record: the power of two that the row is divided by, its inverse, and the row's peak.
ROW_POWER, _ROW_INVERSE, _ROW_PEAK = 0, 4, 8
_MAGNITUDE, _INFINITY, _NAN = 0x7FFFFFFF, 0x7F800000, 0x7FC00000


def method_of(kernel: Kernel) -> GroupedMethod:
    assert isinstance(kernel.method, GroupedMethod)
    return kernel.method


@dataclass(frozen=True)
class Places:
    """Of things in one step of a tile of packed A, in bytes."""

    method: GroupedMethod
    height: int

    @property
    def chunk(self) -> int:
        return self.method.a_chunk or self.method.layout.step

    @property
    def step_bytes(self) -> int:
        return self.height * self.method.a_step_bytes

    def row_word_bytes(self, name: str) -> int:
        return 4 * self.method.copies(name)

    def code(self, k: int) -> int:
        return k // self.chunk * self.chunk * self.height + k % self.chunk

    def word(self, name: str) -> int:
        earlier = self.method.a_words[: self.method.a_words.index(name)]
        return self.height * (self.method.layout.step + sum(map(self.row_word_bytes, earlier)))


def prepare_function(module: Module, kernel: Kernel, spec: InputSpec) -> str:
    f = module.function("prepare", PREPARE_PARAMETERS)
    block, packed, records, multi, first_row, rows, first_k, depth, _ = f.parameters
    args, method = Args(block), method_of(kernel)
    places, group = Places(method, kernel.out_height), method.encoding.group
    a, k = Tensor(args, "a", multi, spec.strided), args.integer("k")
    padded_depth = (depth + (group - 1)) & -group
    tile_bytes = padded_depth // method.layout.step * places.step_bytes
    with each_row(f, args, first_row, rows) as row:
        source = _Source(f, spec, a, a.row(row), k)
        record = records + row.index * RECORD_BYTES
        with f.when(first_k.eq(0)):
            _note_power(source, record)
        tile = packed + row.index // places.height * tile_bytes
        _pack_row(source, record, places, tile, row.index % places.height, first_k, first_k + padded_depth)
    return f.name


@dataclass(frozen=True)
class _Source:
    """One row of A, with zeros past its end."""

    f: Function
    spec: InputSpec
    a: Tensor
    row: Value
    k: Value

    def load(self, at: Value) -> list[Value]:
        """32 values as float32, in registers."""
        f, lanes = self.f, min(self.f.target.lanes, 16)
        element = I16 if self.spec.dtype == "float16" else F32
        piece = element * lanes
        copy, count = f.stack(A_GROUP * 4, 64, "gathered"), (self.k - at).min(A_GROUP)
        is_awkward = count < A_GROUP + self.spec.strided
        with f.when(is_awkward):
            for first in range(0, A_GROUP * element.nbytes, piece.nbytes):
                (copy + first).store(f.constant(piece, 0))
            with f.loop(0, count) as each:
                (copy + each.index * element.nbytes).store(self.a.load(self.row, at + each.index, element * 1))
        start = is_awkward.select(copy, self.row + at * element.nbytes)
        pieces = [(start + first).load(piece) for first in range(0, A_GROUP * element.nbytes, piece.nbytes)]
        return pieces if element == F32 else list(map(from_half, pieces))

    def peak(self, start: Value, stop: Value) -> Value:
        """The bits of the largest magnitude in a range that is not empty."""
        zeros = self.f.constant(I32 * min(self.f.target.lanes, 16), 0)
        with self.f.loop(start, stop, A_GROUP, carry=[zeros], nonempty=True) as loop:
            loop.carry(loop.carried[0].max(_magnitudes(self.load(loop.index))))
        return loop.results[0].reduce("smax")


def _magnitudes(vectors: list[Value]) -> Value:
    """Compared as integers, a NaN is the largest."""
    return functools.reduce(Value.max, (vector.view(I32) & _MAGNITUDE for vector in vectors))


def _note_power(source: _Source, record: Value) -> None:
    peak = source.peak(source.f.integer(0), source.k)
    exponent = (peak >> 23).max(1).min(253)
    (record + ROW_POWER).store((peak < _INFINITY).select(exponent << 23, _NAN))
    (record + _ROW_INVERSE).store(254 - exponent << 23)
    (record + _ROW_PEAK).store(peak)


def _pack_row(
    source: _Source, record: Value, places: Places, tile: Value, row: Value, start: Value, stop: Value
) -> None:
    f, method = source.f, places.method
    encoding, step, a_group = method.encoding, method.layout.step, method.encoding.a_group
    inverse_power = (record + _ROW_INVERSE).load(F32)

    def scale_and_inverse(peak_bits: Value) -> tuple[Value, Value]:
        peak = (peak_bits.bitcast(F32) * inverse_power).max(LEAST_PEAK)
        return peak / 127, 127 / peak

    def pack(at: Value, values: list[Value], scale: Value, inverse: Value, total: Value) -> Value:
        """32 values. `total` is the sum of the run's codes before them, and the one after them is returned."""
        rounded = [x * inverse_power * inverse + ROUNDER for x in values]
        codes = join([x.view(I32) for x in rounded]).to(I8)
        for first in range(0, A_GROUP, step):
            here = codes.part(first, step)
            total = here.to(I16).reduce("add").to(I32) + ((at & (encoding.run - 1)).eq(0).select(total.like(0), total)
                                          if encoding.run > step else 0)  # fmt: skip
            words = {A_SCALE: scale} | {name: method.term(name, here, total) for name in method.terms}
            if encoding.has_offsets:
                words[A_TOTAL] = total.to(F32) * scale if encoding.group > a_group else total.to(F32)
            with f.when(at + first < stop) if first and encoding.group < A_GROUP else contextlib.nullcontext():
                _store_step(
                    places, tile + (at + first - start) // step * places.step_bytes, row, method.ordered(here), words
                )
        return total

    no_total = f.constant(I32, 0)
    if a_group == A_GROUP:
        with f.loop(start, stop, A_GROUP, nonempty=True) as each:
            values = source.load(each.index)
            pack(each.index, values, *scale_and_inverse(_magnitudes(values).reduce("smax")), no_total)
        return
    with f.loop(start & -a_group, stop, a_group, nonempty=True) as wide:
        end = wide.index + a_group
        is_whole_row = a_group == WHOLE_ROW
        peak = (record + _ROW_PEAK).load(I32) if is_whole_row else source.peak(wide.index, end.min(source.k))
        scale, inverse = scale_and_inverse(peak)
        with f.loop(wide.index.max(start), end.min(stop), A_GROUP, carry=[no_total], nonempty=True) as each:
            each.carry(pack(each.index, source.load(each.index), scale, inverse, each.carried[0]))


def _store_step(places: Places, step: Value, row: Value, codes: Value, words: dict[str, Value]) -> None:
    row_codes = step + row * places.chunk
    for first in range(0, codes.type.lanes, places.chunk):
        piece = codes.view(I32).lane(first // 4) if places.chunk == 4 else codes.part(first, places.chunk)
        (row_codes + places.code(first)).store(piece)
    for name, word in words.items():
        copies = places.method.copies(name)
        (step + row * places.row_word_bytes(name) + places.word(name)).store(word.splat(copies) if copies > 1 else word)

"""Packing grouped weights from the bytes of a GGUF tensor or the arrays of MatMulNBits, as their files hold them.

A work item is one panel. The arguments are `b`, `k`, `n`, `panels` and `not_finite`, an int32 that is set to 1 if a
scale, offset or float zero point is not finite. MatMulNBits adds `block_size`, `scales` and maybe `zero_points`.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from gemm.ir import I8, I16, I32, Args, Module, Target, Value, entry_point
from gemm.isa.grouped.layout import LINE_BYTES, QUAD, WIDTH, GroupedLayout, quad_bits
from gemm.spec.encoding import Encoding
from gemm.spec.formats import GGUF_FORMATS, NBITS_DECODERS, Decoder

_EXPONENTS = {"float16": (I16, 0x7C00), "float32": (I32, 0x7F800000)}


@dataclass(frozen=True)
class _Group:
    """One group of one column."""

    parts: dict[str, list[Value]]  # floats as their bits
    codes: Iterator[Value]  # int8, a stretch at a time


@dataclass(frozen=True)
class GroupedPackSpec:
    target: Target
    encoding: Encoding

    def build(self) -> Module:
        module, encoding, layout = Module(self.target), self.encoding, GroupedLayout.of(self.encoding)
        f, args, _, begin, end, _ = entry_point(module)
        groups, n = (args.integer("k") + (encoding.group - 1)) // encoding.group, args.integer("n")
        read = self._gguf if encoding.dtype in GGUF_FORMATS else self._nbits
        with f.loop(begin * WIDTH, end * WIDTH) as column, f.loop(0, groups) as each:
            # The last column is repeated to fill its panel.
            group, lane = read(args, column.index.min(n - 1), each.index, groups), column.index % WIDTH
            block = args.pointer("panels") + (column.index // WIDTH * groups + each.index) * layout.block.itemsize
            for name, values in group.parts.items():
                self._store_part(args, block + layout.start_of(name), lane, values, encoding.parts[name][0])
            lines = block + (lane * QUAD + layout.start_of("lines"))
            words = (word for codes in group.codes for word in self._lines(codes))
            for index, word in enumerate(words):
                (lines + index * LINE_BYTES).store(word)
        return module

    def _store_part(self, args: Args, start: Value, lane: Value, values: list[Value], dtype: str) -> None:
        for index, value in enumerate(values):
            (start + (lane + index * WIDTH) * value.type.nbytes).store(value)
            if dtype in _EXPONENTS:
                with value.f.when((value & _EXPONENTS[dtype][1]).eq(_EXPONENTS[dtype][1])):
                    args.pointer("not_finite").store(value.f.constant(I32, 1))

    def _lines(self, codes: Value) -> list[Value]:
        """One column's word of each line."""
        quads = codes.view(I32)
        pieces: list[list[Value]] = [[] for _ in range(codes.type.lanes * self.encoding.bits // 8 // QUAD)]
        for quad in range(quads.type.lanes):
            word, low = quads.lane(quad), 0
            for line, shift, width in quad_bits(self.encoding.bits, quad):
                pieces[line].append((word.lshr(low) & ((1 << width) - 1) * 0x01010101) << shift)
                low += width
        return [functools.reduce(Value.__or__, line) for line in pieces]

    def _codes(self, start: Value, decoder: Decoder) -> Iterator[Value]:
        count = min(self.encoding.group, 32)
        return (_decode(start, decoder, range(first, first + count)) for first in range(0, self.encoding.group, count))

    def _gguf(self, args: Args, column: Value, group: Value, groups: Value) -> _Group:
        form = GGUF_FORMATS[self.encoding.dtype]
        start = args.pointer("b") + (column * groups + group) * form.nbytes
        parts = {name: [(start + at).load(I16)] for name, at in form.halves.items()}
        for name, decoder in form.multipliers.items():
            numbers = _decode(start, decoder, range(self.encoding.parts[name][1]))
            numbers = -numbers if name == "offset_multipliers" else numbers
            parts[name] = [numbers.lane(index) for index in range(numbers.type.lanes)]
        return _Group(parts, self._codes(start, form.codes))

    def _nbits(self, args: Args, column: Value, group: Value, groups: Value) -> _Group:
        encoding, size = self.encoding, args.integer("block_size")
        bits, real, flip = encoding.bits, _EXPONENTS[encoding.scale_dtype][0], 128 * (encoding.bits == 8)
        blocks, block = (args.integer("k") + size - 1) // size, group * encoding.group // size
        at = (column * blocks + block) * real.nbytes
        parts = {"scales": [(args.pointer("scales") + at).load(real)]}
        if encoding.zero_points == "float":
            parts["zero_points"] = [(args.pointer("zero_points") + at).load(real)]
        elif encoding.zero_points == "group":  # each column's start on a byte of their own
            byte = (args.pointer("zero_points") + (column * ((blocks * bits + 7) // 8) + block * bits // 8)).load(I8)
            parts["zero_points"] = [byte.lshr((block * bits % 8).to(I8)) & (1 << bits) - 1 ^ flip]
        start = args.pointer("b") + (column * blocks * size + group * encoding.group) * bits // 8
        return _Group(parts, (codes ^ flip for codes in self._codes(start, NBITS_DECODERS[bits])))


def _decode(start: Value, decoder: Decoder, indices: range) -> Value:
    """Some numbers of a group, as bytes. It reads only the bytes that hold them, and those between."""
    f, found, low = start.f, [], 0
    for pieces in zip(*map(decoder, indices), strict=True):
        first, last, width = min(piece.at for piece in pieces), max(piece.at for piece in pieces), pieces[0].width
        held = (start + first).load(I8 * (last + 1 - first)).shuffle(piece.at - first for piece in pieces)
        found.append((held.lshr(f.vector(I8, [piece.shift for piece in pieces])) & (1 << width) - 1) << low)
        low += width
    return functools.reduce(Value.__or__, found)

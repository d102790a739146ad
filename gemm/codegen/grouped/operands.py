"""Where a tile finds one step of A and of B. B is read as it is packed, or from a strip that was unpacked."""

from dataclasses import dataclass

from gemm.ir import CACHE_LINE, F32, I8, I16, I32, Type, Value
from gemm.isa.grouped import GroupedMethod
from gemm.isa.grouped.layout import PackedStep
from gemm.isa.grouped.method import B_FACTOR, B_OFFSET, B_ZERO_POINT

from ..vector_math import from_half
from .prepare import Places


@dataclass(frozen=True)
class Strip:
    """A tile's columns of B, over one k block."""

    method: GroupedMethod
    width: int
    panels: list[Value]
    unpacked: Value  # scratch
    ahead: int  # bytes to prefetch

    @property
    def vectors(self) -> int:
        return self.width // self.method.columns

    def packed(self, k: Value) -> PackedStep:
        return PackedStep(self.method.layout, self.panels, k)

    def prefetch(self, k: Value) -> None:
        layout = self.method.layout
        if self.ahead:
            at = k * layout.block.itemsize // layout.k_step + self.ahead
            for panel in self.panels:
                for line in range(0, layout.block.itemsize * layout.step // layout.k_step, CACHE_LINE):
                    k.f.prefetch(panel + at + line)

    def unpacked_step(self, k: Value) -> Value:
        """[vector][each operand, then each word]"""
        return self.unpacked + k // self.method.layout.step * self.method.unpacked_step_bytes(self.width)

    def slot(self, vector: int, item: int | str) -> int:
        method = self.method
        index = item if isinstance(item, int) else method.operand_count + method.b_words.index(item)
        return (vector * (method.operand_count + len(method.b_words)) + index) * 4 * method.lanes

    def unpack(self, depth: Value) -> None:
        method = self.method
        with depth.f.loop(0, depth, method.layout.step, nonempty=True) as each:
            self.prefetch(each.index)
            b, target = self.packed(each.index), self.unpacked_step(each.index)
            for vector in range(self.vectors):
                items: list[int | str] = [*range(method.operand_count), *method.b_words]
                for item in items:
                    (target + self.slot(vector, item)).store(decoded(method, b, vector * method.columns, item))


def decoded(method: GroupedMethod, b: PackedStep, column: int, item: int | str) -> Value:
    """An operand by its index, or a word by its name."""
    encoding, count = method.encoding, method.columns
    if isinstance(item, int):
        return method.operand(b, column, item)
    if item == B_ZERO_POINT:
        return method.zero_point(b.part("zero_points", column, I8 * count))
    if item == B_FACTOR and encoding.group > encoding.a_group:
        return method.multiplier(b.part("multipliers", column, I8 * count))
    if item == B_OFFSET and encoding.zero_points == "float":
        return method.spread(-(real_part(b, "scales", column, count) * real_part(b, "zero_points", column, count)))
    name, multipliers = ("offsets", "offset_multipliers") if item == B_OFFSET else ("scales", "multipliers")
    value = real_part(b, name, column, count)
    return method.spread(value * b.part(multipliers, column, I8 * count).to(F32) if encoding.sub_group else value)


def real_part(b: PackedStep, name: str, column: int, count: int) -> Value:
    if b.encoding.scale_dtype == "float16":
        return from_half(b.part(name, column, I16 * count))
    return b.part(name, column, F32 * count)


@dataclass(frozen=True)
class Rows:
    """A tile's rows of packed A."""

    places: Places
    tile: Value
    first: Value | int  # in the tile as it was packed, which may be taller
    height: int


class TileStep:
    """What `gemm.isa.grouped.method.Step` describes. Each thing of B is read once."""

    def __init__(self, rows: Rows, strip: Strip, k: Value) -> None:
        self.f, self.height, self.vectors = k.f, rows.height, strip.vectors
        self._places, self._strip, self._method = rows.places, strip, strip.method
        step = rows.tile + k // strip.method.layout.step * rows.places.step_bytes
        self._codes, self._words = step + rows.first * rows.places.chunk, step + rows.first * rows.places.row_word_bytes
        self._b = strip.unpacked_step(k) if strip.method.unpacks else strip.packed(k)
        self._read: dict[tuple[int, int | str], Value] = {}

    def a(self, row: int, k: int = 0) -> Value:
        return self._codes + (row * self._places.chunk + self._places.code(k))

    def a_word(self, name: str, row: int) -> Value:
        return self._words + (row * self._places.row_word_bytes + self._places.word(name))

    def b(self, vector: int, index: int) -> Value:
        return self._item(vector, index, I8 * (4 * self._method.lanes))

    def b_word(self, name: str, vector: int) -> Value:
        is_integer = name == B_ZERO_POINT or (name == B_FACTOR and self._method.applies_multipliers)
        return self._item(vector, name, (I32 if is_integer else F32) * self._method.lanes)

    def _item(self, vector: int, item: int | str, kind: Type) -> Value:
        if (vector, item) not in self._read:
            if isinstance(self._b, PackedStep):
                self._read[vector, item] = decoded(self._method, self._b, vector * self._method.columns, item)
            else:
                self._read[vector, item] = (self._b + self._strip.slot(vector, item)).load(kind)
        return self._read[vector, item]

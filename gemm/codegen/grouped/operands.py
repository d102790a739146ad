"""Where a tile finds one step of A and of B. B is read as it is packed, or from a strip that was unpacked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from gemm.ir import CACHE_LINE, F32, I8, I16, Loop, Type, Value
from gemm.ir.vector_math import from_half
from gemm.isa.grouped import GroupedMethod
from gemm.isa.grouped.layout import Memory, PackedStep
from gemm.isa.grouped.method import B_FACTOR, B_OFFSET, B_ZERO_POINT

from .prepare import Places

B_SCALE = "scale"  # of a group that has several runs; it is never unpacked


class Place(NamedTuple):
    """In K. What follows from the first number is worked out once for all the steps of a group."""

    group: Value  # where a group starts
    within: Value | int = 0
    shared: Memory | None = None  # by steps that follow each other with no loop between them

    def after(self, values: int) -> "Place":
        return Place(self.group, self.within + values, self.shared)

    def scaled(self, step: int, nbytes: int, start: Value) -> Value:
        """The address of this place in something that has `nbytes` for each `step` values."""
        return start + self.group // step * nbytes + self.within // step * nbytes


@contextmanager
def each_place(start: Place, count: int, step: int, carry: Sequence[Value] = ()) -> Iterator[tuple[Loop, Place]]:
    """A loop over some values of one group, unless it would turn only once."""
    if count == step:
        once = Loop(start.group, list(carry))
        yield once, start
        once.results = once.following
        return
    with start.group.f.loop(start.within, start.within + count, step, carry, nonempty=True) as loop:
        yield loop, Place(start.group, loop.index)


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

    def packed(self, at: Place) -> PackedStep:
        layout = self.method.layout
        block = at.group // layout.k_step * layout.block.itemsize
        return PackedStep(layout, [panel + block for panel in self.panels], at.within, at.shared or Memory())

    def prefetch(self, at: Place) -> None:
        layout = self.method.layout
        step_bytes = layout.block.itemsize * layout.step // layout.k_step
        for panel in self.panels if self.ahead else ():
            here = at.scaled(layout.step, step_bytes, panel)
            for line in range(0, step_bytes, CACHE_LINE):
                panel.f.prefetch(here + (self.ahead + line))

    def unpacked_step(self, at: Place) -> Value:
        """[vector][each operand, then each word]"""
        return at.scaled(self.method.layout.step, self.method.unpacked_step_bytes(self.width), self.unpacked)

    def slot(self, vector: int, item: int | str) -> int:
        method = self.method
        index = item if isinstance(item, int) else method.operand_count + method.b_words.index(item)
        return (vector * (method.operand_count + len(method.b_words)) + index) * 4 * method.lanes

    def unpack(self, depth: Value) -> None:
        method = self.method
        with (
            depth.f.loop(0, depth, method.encoding.group, nonempty=True) as groups,
            each_place(Place(groups.index), method.encoding.group, method.layout.step) as (_, at),
        ):
            self.prefetch(at)
            b, target = self.packed(at), self.unpacked_step(at)
            for vector in range(self.vectors):
                items: list[int | str] = [*range(method.operand_count), *method.b_words]
                for item in items:
                    (target + self.slot(vector, item)).store(decoded(method, b, vector, item))


def decoded(method: GroupedMethod, b: PackedStep, vector: int, item: int | str) -> Value:
    """An operand by its index, or a word by its name."""
    if isinstance(item, int):
        return method.operand(b, vector * method.columns, item)
    first, which = vector // method.row_step * method.lanes, vector % method.row_step
    return method.in_lanes(b.once((item, first), lambda: _by_column(method, b, first, item)), which)


def _by_column(method: GroupedMethod, b: PackedStep, column: int, name: str) -> Value:
    encoding, count = method.encoding, method.lanes
    if name == B_SCALE:
        return _real_part(b, "scales", column, count)
    if name == B_ZERO_POINT:
        return method.zero_points(b.part("zero_points", column, I8 * count))
    if name == B_FACTOR and encoding.group > encoding.a_group:
        return method.multipliers(b.part("multipliers", column, I8 * count))
    if name == B_OFFSET and encoding.zero_points == "float":
        return -(_real_part(b, "scales", column, count) * _real_part(b, "zero_points", column, count))
    part, multipliers = ("offsets", "offset_multipliers") if name == B_OFFSET else ("scales", "multipliers")
    value = _real_part(b, part, column, count)
    return value * b.part(multipliers, column, I8 * count).to(F32) if encoding.sub_group else value


def _real_part(b: PackedStep, name: str, column: int, count: int) -> Value:
    if b.encoding.scale_dtype == "float16":
        return b.of_group.once((name, column), lambda: from_half(b.part(name, column, I16 * count)))
    return b.part(name, column, F32 * count)


@dataclass(frozen=True)
class Rows:
    """A tile's rows of packed A."""

    places: Places
    tile: Value
    first: Value | int  # in the tile as it was packed, which may be taller
    height: int


class TileStep(Memory):
    """What `gemm.isa.grouped.method.Step` describes. Each thing of B is read once."""

    def __init__(self, rows: Rows, strip: Strip, at: Place) -> None:
        super().__init__()
        self.f, self.height, self.vectors = at.group.f, rows.height, strip.vectors
        self._places, self._strip, self._method = rows.places, strip, strip.method
        step = at.scaled(strip.method.layout.step, rows.places.step_bytes, rows.tile)
        self._codes = step + rows.first * rows.places.chunk
        self._words = {name: step + rows.first * rows.places.row_word_bytes(name) for name in strip.method.a_words}
        self._b = strip.unpacked_step(at) if strip.method.unpacks else strip.packed(at)

    def a(self, row: int, k: int = 0) -> Value:
        return self._codes + (row * self._places.chunk + self._places.code(k))

    def a_word(self, name: str, row: int) -> Value:
        return self._words[name] + (row * self._places.row_word_bytes(name) + self._places.word(name))

    def b(self, vector: int, index: int) -> Value:
        return self._item(vector, index, I8 * (4 * self._method.lanes))

    def b_word(self, name: str, vector: int) -> Value:
        return self._item(vector, name, self._method.word_type(name))

    def _item(self, vector: int, item: int | str, kind: Type) -> Value:
        b = self._b
        if isinstance(b, PackedStep):
            return self.once((vector, item), lambda: decoded(self._method, b, vector, item))
        return self.once((vector, item), lambda: (b + self._strip.slot(vector, item)).load(kind))

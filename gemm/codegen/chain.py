"""A chain of steps over a stretch of one row: the body of every elementwise loop and of every GEMM epilogue.

Values stay in registers from the loads to the stores, and all loads of a vector come before its stores, so an output
may be an input. With RoPE, both channels of a pair go through the chain side by side.

An array `x` has the arguments `x` (its address) and, in bytes, `x_row0`, `x_row1`, ... for the axes that number the
rows, `x_head` (with RoPE) and `x_column`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gemm.ir import F32, I8, I16, I32, I64, Args, Function, Value
from gemm.ir.vector_math import as_float
from gemm.spec.rope import SECTIONS
from gemm.steps import Step, head_step

from .rope import Angles

DENSE, UNIFORM, STRIDED = "dense", "uniform", "strided"
SOURCE = "source"  # the value that the surrounding kernel computes

_LINE_BYTES = 64
WORTH_ALIGNING = 512  # columns
_STORED = {"float32": F32, "float16": I16, "int32": I32, "uint32": I32, "int8": I8, "uint8": I8}

Source = Callable[[Value, int], Value]  # from a column and a number of lanes
Turn = tuple[Value, Value]  # cosines and sines


@dataclass(frozen=True)
class Slot:
    """An array that the chain reads or writes."""

    name: str  # of its arguments
    value: str  # of the chain
    dtype: str
    access: str  # along a row: DENSE, UNIFORM (one value) or STRIDED


@dataclass(frozen=True)
class Chain:
    """All that decides the code. Sizes, strides, constants and frequencies are arguments."""

    steps: tuple[Step, ...]  # a RoPE step has its head_dim
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    streams: bool = False  # the output is written past the cache; only if `aligns`, and it is aligned to its type

    @property
    def aligns(self) -> bool:
        """Whether the loads and stores take the time, so that it pays to keep stores within cache lines."""
        return self.widths[0] == 4 and len(self.outputs) == 1 and _STORED[self.outputs[0].dtype].nbytes == 4

    @property
    def widths(self) -> tuple[int, ...]:
        """Vectors in one turn of the main loop, then of the loop after it."""
        if self.is_strided or len(self.steps) > 8:
            return (1,)
        return (4, 1) if self.cost <= 2 else (2, 1)

    @property
    def is_strided(self) -> bool:
        return any(slot.access == STRIDED for slot in (*self.inputs, *self.outputs))

    @property
    def cost(self) -> int:
        """Roughly, in additions."""
        return sum(step.definition.cost for step in self.steps)


class _Cursor:
    """An array within one row, or one head of it."""

    def __init__(self, slot: Slot, args: Args, start: Value) -> None:
        self.slot, self._start, self._element = slot, start, _STORED[slot.dtype]
        self._stride = args.integer(f"{slot.name}_column") if slot.access == STRIDED else self._element.nbytes
        self._uniform = self._widen(start.load(self._element)) if slot.access == UNIFORM else None

    def _widen(self, stored: Value) -> Value:
        return stored.to(I32, signed=self.slot.dtype == "int8") if self._element == I8 else stored

    def _lanes_from(self, column: Value, lanes: int) -> Iterator[Value]:
        address = self._start + column * self._stride
        for _ in range(lanes):
            yield address
            address += self._stride

    def load(self, column: Value, lanes: int) -> Value:
        if self._uniform is not None:
            return self._uniform.splat(lanes)
        f, kind = column.f, self._element * lanes
        if self.slot.access == DENSE:
            return self._widen((self._start + column * self._stride).load(kind))
        vector = Value(f, kind, "poison")
        for lane, address in enumerate(self._lanes_from(column, lanes)):
            vector = f.emit(kind, f"insertelement {vector}, {address.load(self._element)}, i32 {lane}")
        return self._widen(vector)

    def columns_to_line(self, column: Value) -> Value:
        address = column.f.emit(I64, f"ptrtoint {self._start + column * self._stride} to i64")
        return (-address & _LINE_BYTES - 1) // self._stride

    def store(self, column: Value, value: Value, streams: bool) -> None:
        value = value.to(self._element)
        if self.slot.access == DENSE:
            _store_in_order(self._start + column * self._stride, value, streams)
        else:
            for lane, address in enumerate(self._lanes_from(column, value.type.lanes)):
                address.store(value.lane(lane))


def _store_in_order(address: Value, value: Value, streams: bool) -> None:
    """Volatile, since LLVM would write the registers in any order, and memory is slower unless it is ascending."""
    f = address.f
    lanes = min(value.type.lanes, f.target.vector_bits // value.type.bits)
    manner = "align 1"
    if streams:
        f.module.declarations["nontemporal"] = "!0 = !{i32 1}"
        manner = f"align {f.target.vector_bits // 8}, !nontemporal !0"
    for first in range(0, value.type.lanes, lanes):
        f.write(f"store volatile {value.part(first, lanes)}, {address + first * value.type.bits // 8}, {manner}")


class _Stretch:
    """The chain on consecutive columns, which count from the start of the row or, with RoPE, of the head."""

    def __init__(self, chain: Chain, cursors: dict[Slot, _Cursor], source: Source | None) -> None:
        self._chain, self._cursors, self._source = chain, cursors, source

    def run(self, columns: Sequence[Value], lanes: int, turn: Turn | None = None, streams: bool = False) -> None:
        """One vector at each of `columns`. Without the cosines and sines of `turn`, RoPE copies."""
        sides = [self._load(column, lanes) for column in columns]
        for step in self._chain.steps:
            if not step.table:
                results = [step.generate(*(side[name] for name in step.inputs)) for side in sides]
            else:
                results = [side[step.inputs[0]] for side in sides]
                results = step.generate(results, *turn) if turn else results
            for side, result in zip(sides, results, strict=True):
                side[step.result] = result
        for column, side in zip(columns, sides, strict=True):
            for slot in self._chain.outputs:
                self._cursors[slot].store(column, side[slot.value], streams)

    def _load(self, column: Value, lanes: int) -> dict[str, Value]:
        slots = (slot for slot in self._chain.inputs if slot in self._cursors)
        values = {slot.value: self._cursors[slot].load(column, lanes) for slot in slots}
        return values | {SOURCE: self._source(column, lanes)} if self._source else values


def run_chain(
    chain: Chain, args: Args, row: Sequence[Value], begin: Value, end: Value, source: Source | None = None
) -> None:
    """Write the code for the columns from `begin` up to `end` of the row with these indices.

    With RoPE, `begin` and `end` are multiples of head_dim.
    """
    starts = _starts(chain, args, row)
    if rope := head_step(chain.steps):
        _run_heads(chain, rope, args, starts, begin, end, source)
        return
    f, lanes = begin.f, begin.f.target.lanes
    cursors = {slot: _Cursor(slot, args, start) for slot, start in starts.items()}
    stretch = _Stretch(chain, cursors, source)
    if chain.aligns and source is None:
        stop = (begin + cursors[chain.outputs[0]].columns_to_line(begin)).min(end)
        if not chain.streams:
            stop = (end - begin >= WORTH_ALIGNING).select(stop, begin)
        with f.loop(begin, stop) as loop:
            stretch.run([loop.index], 1)
        begin = stop
    widths = (*(vectors * lanes for vectors in chain.widths), *([4] if lanes > 8 else []), 1)
    for width in widths:
        stop = end - (end - begin) % width
        with f.loop(begin, stop, width) as loop:
            stretch.run([loop.index], width, streams=chain.streams and width == widths[0])
        begin = stop


def chain_on_rows(
    chain: Chain, args: Args, outer: Sequence[Value]
) -> Callable[[Value], Callable[[Value, Value], None]]:
    """For a chain without RoPE, on values that are at hand: from the index on the row axis after those of `outer`, to
    something that takes a column and the values from there on."""
    starts = _starts(chain, args, outer)
    strides = {slot: args.integer(f"{slot.name}_row{len(outer)}") for slot in starts}

    def on_row(row: Value) -> Callable[[Value, Value], None]:
        cursors = {slot: _Cursor(slot, args, start + row * strides[slot]) for slot, start in starts.items()}
        return lambda column, values: _Stretch(chain, cursors, lambda *_: values).run([column], values.type.lanes)

    return on_row


def _starts(chain: Chain, args: Args, row: Sequence[Value]) -> dict[Slot, Value]:
    starts = {}
    for slot in (*chain.inputs, *chain.outputs):
        starts[slot] = args.pointer(slot.name)
        for axis, index in enumerate(row):
            starts[slot] += index * args.integer(f"{slot.name}_row{axis}")
    return starts


def _run_heads(
    chain: Chain, rope: Step, args: Args, starts: dict[Slot, Value], begin: Value, end: Value, source: Source | None
) -> None:
    f, head_dim = begin.f, rope.head_dim
    assert head_dim is not None
    pairs = rope.rotation.pairs(head_dim) if rope.rotation else head_dim // 2
    adjacent = rope.rotation is not None and rope.rotation.mode == "normal"
    (turns,) = (slot for slot in chain.inputs if slot.value == rope.inputs[1])
    turn_at = _turns(rope, args, turns, starts.pop(turns), pairs, adjacent)
    with f.loop(begin // head_dim, end // head_dim) as heads:
        head = heads.index
        cursors = {
            slot: _Cursor(slot, args, start + head * args.integer(f"{slot.name}_head"))
            for slot, start in starts.items()
        }
        first = head * head_dim
        stretch = _Stretch(chain, cursors, (lambda column, lanes: source(first + column, lanes)) if source else None)
        for channel, lanes in _vectors(f, 0, 2 * pairs if adjacent else pairs):
            stretch.run([channel] if adjacent else [channel, channel + pairs], lanes, turn_at(channel, lanes))
        for channel, lanes in _vectors(f, 2 * pairs, head_dim):
            stretch.run([channel], lanes)


def _turns(
    rope: Step, args: Args, slot: Slot, start: Value, pairs: int, adjacent: bool
) -> Callable[[Value, int], Turn]:
    """How to get a row's cosines and sines, from its positions or its weights."""
    if rope.rotation:
        sections = range(SECTIONS if rope.rotation.sections else 1)
        positions = [(start + args.integer(f"{slot.name}_column") * section).load(I32) for section in sections]
        return Angles(args, positions, pairs, adjacent).at
    weights = _Cursor(slot, args, start)
    return lambda channel, lanes: (
        as_float(weights.load(channel, lanes)),
        as_float(weights.load(channel + pairs, lanes)),
    )


def _vectors(f: Function, begin: int, end: int) -> Iterator[tuple[Value, int]]:
    """Covers the columns with a loop of whole vectors, then with ever shorter ones. Yields from within the loop."""
    lanes = f.target.lanes
    stop = end - (end - begin) % lanes
    if stop > begin:
        with f.loop(begin, stop, lanes, nonempty=True) as loop:
            yield loop.index, lanes
    while stop < end:
        lanes = 1 << (end - stop).bit_length() - 1
        yield f.integer(stop), lanes
        stop += lanes

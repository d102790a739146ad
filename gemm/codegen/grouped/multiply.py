"""One block of A times one block of grouped weights, tile by tile, into the float32 sums in scratch.

The order of the float operations here is the reference's, and the method supplies the exact integer sums.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gemm.ir import F32, I32, Module, Value
from gemm.ir.vector_math import fma
from gemm.isa import Kernel
from gemm.isa.common import pinned
from gemm.isa.grouped.layout import WIDTH, Memory
from gemm.isa.grouped.method import A_SCALE, A_TOTAL, B_FACTOR, B_OFFSET

from ..multiply import MULTIPLY_PARAMETERS
from .operands import B_SCALE, Place, Rows, Strip, TileStep, decoded, each_place
from .prepare import Places, method_of

Accumulators = dict[tuple[int, int], Value]  # by first row and vector


def multiply_function(module: Module, kernel: Kernel, prefetch: int) -> str:
    """It has the parameters of the int8 `multiply_function`. `depth` is whole groups, and starts a span."""
    method, height, width = method_of(kernel), kernel.out_height, kernel.out_width
    f = module.function("multiply", MULTIPLY_PARAMETERS, attributes=method.function_attributes)
    a, _, b, panel_stride, sums, sums_stride, rows, columns, depth, adds, spare = f.parameters
    layout, places = method.layout, Places(method, height)
    row_bytes, last_panel = depth // layout.step * method.a_step_bytes, (columns - 1) // layout.width
    padded_rows = (rows + (method.row_step - 1)) & -method.row_step
    whole_rows = padded_rows // height * height
    strips = (columns + (width - 1)) // width

    # A strip's panels lie far apart, so that each goes on where the last strip's ended, as the prefetcher expects.
    with f.loop(0, strips, nonempty=True) as across:
        indices = [across.index + strips * p for p in range(width // layout.width)]
        # A strip that hangs over the last panel reads that one again, and its extra sums are never used.
        panels = [b + index.min(last_panel) * panel_stride for index in indices]
        strip = Strip(method, width, panels, spare, prefetch or method.ahead)
        if method.unpacks:
            strip.unpack(depth)

        def tile(tile_row: Value, first: Value | int, tile_height: int) -> None:
            corner = sums + ((tile_row + first) * sums_stride + across.index * (4 * layout.width))
            targets = _Targets(corner, sums_stride, strips * (4 * layout.width))
            _Tile(Rows(places, a + tile_row * row_bytes, first, tile_height), strip, targets).emit(depth, adds.ne(0))

        with f.loop(0, whole_rows, height) as down:
            tile(down.index, 0, height)
        rest = padded_rows - whole_rows
        for tail in kernel.tail_heights:
            with f.when((rest & tail).ne(0)):
                tile(whole_rows, rest & -(2 * tail), tail)
    return f.name


class _Targets(NamedTuple):
    """Where a tile's sums are."""

    corner: Value
    row_stride: Value
    panel_stride: Value


@dataclass(frozen=True)
class _Tile:
    rows: Rows
    strip: Strip
    targets: _Targets

    @functools.cached_property
    def _places(self) -> list[tuple[int, int]]:
        rows = range(0, self.rows.height, self.strip.method.row_step)
        return list(itertools.product(rows, range(self.strip.vectors)))

    def emit(self, depth: Value, adds: Value) -> None:
        """Where a span is one run, the sums stay in registers. Otherwise the span's part does."""
        f, method = depth.f, self.strip.method
        encoding, zero = method.encoding, f.constant(F32 * method.lanes, 0)
        zeros = dict.fromkeys(self._addresses, zero)
        with f.when(~adds):
            self._store(zeros)
        if encoding.span == encoding.run:
            sums = self._rearranged(self._load(), method.from_rows)
            with f.loop(0, depth, encoding.run, carry=list(sums.values()), nonempty=True) as runs:
                sums = self._named(runs.carried)
                for last, (row, vector), part in self._run(Place(runs.index), {}):
                    sums[row, vector] = pinned(fma(part, method.row_word(last, A_SCALE, row), sums[row, vector]))
                runs.carry(*sums.values())
            self._store(self._rearranged(self._named(runs.results), method.to_rows))
            return
        if method.row_step > 1:
            with f.when(adds):
                self._store(self._rearranged(self._load(), method.from_rows))
        with f.loop(0, depth, encoding.span, nonempty=True) as spans:
            start, parts = spans.index, zeros
            if encoding.span == encoding.group:
                parts = self._group(Place(start), parts)
            else:
                stop = (start + encoding.span).min(depth)
                with f.loop(start, stop, encoding.group, carry=list(parts.values()), nonempty=True) as groups:
                    groups.carry(*self._group(Place(groups.index), self._named(groups.carried)).values())
                parts = self._named(groups.results)
            self._end_span(Place(start, shared=Memory()), parts)
        if method.row_step > 1:
            self._store(self._rearranged(self._load(), method.to_rows))

    def _group(self, start: Place, parts: Accumulators) -> Accumulators:
        """`parts`, with each run of a group added. A kernel of one row has no time to spare for a loop."""
        encoding = self.strip.method.encoding
        turn = encoding.group if self.rows.places.height == 1 else encoding.run
        with each_place(start, encoding.group, turn, list(parts.values())) as (turns, first):
            parts, first = self._named(turns.carried), first._replace(shared=Memory())
            for k in range(0, turn, encoding.run):
                parts = parts | {at: pinned(part) for _, at, part in self._run(first.after(k), parts)}
            turns.carry(*parts.values())
        return self._named(turns.results)

    def _named(self, values: list[Value]) -> Accumulators:
        return dict(zip(self._places, values, strict=True))

    def _run(self, k: Place, parts: Accumulators) -> Iterator[tuple[TileStep, tuple[int, int], Value]]:
        """The run's last step, and each of `parts` with the run added to it."""
        method = self.strip.method
        encoding = method.encoding
        for last, row, vector, exact in self._integer_sums(k):
            x, part = method.to_float(exact), parts.get((row, vector))
            if encoding.group > encoding.a_group:
                if encoding.sub_group and not method.applies_multipliers:
                    x = x * last.b_word(B_FACTOR, vector)
                part = fma(x, method.row_word(last, A_SCALE, row), part)
            else:
                part = fma(x, last.b_word(B_FACTOR, vector), part)
                if encoding.has_offsets:
                    part = fma(last.b_word(B_OFFSET, vector), method.row_word(last, A_TOTAL, row), part)
            yield last, (row, vector), part

    def _integer_sums(self, k: Place) -> Iterator[tuple[TileStep, int, int, Value]]:
        f, method = k.group.f, self.strip.method
        run, step = method.encoding.run, method.layout.step
        last = TileStep(self.rows, self.strip, k.after(run - step))
        if run == step:
            self._prefetch(k)
            yield from ((last, *each) for each in method.sums(last, functools.partial(method.start, last)))
            return
        zero = f.constant(I32 * method.lanes, 0)
        starts = [zero if (start := method.start(last, *at)) is None else start for at in self._places]
        with each_place(k, run, step, starts) as (steps, here):
            self._prefetch(here)
            sums = self._named(steps.carried)
            added = method.sums(TileStep(self.rows, self.strip, here), lambda row, vector: sums[row, vector])
            steps.carry(*(sums | {(row, vector): total for row, vector, total in added}).values())
        yield from ((last, *at, total) for at, total in self._named(steps.results).items())

    def _prefetch(self, k: Place) -> None:
        if not self.strip.method.unpacks:
            self.strip.prefetch(k)

    def _end_span(self, start: Place, parts: Accumulators) -> None:
        method, encoding = self.strip.method, self.strip.method.encoding
        first, b = TileStep(self.rows, self.strip, start), self.strip.packed(start)
        is_b_wider = encoding.group > encoding.a_group
        ends = range(encoding.run, encoding.group + 1, encoding.run) if is_b_wider and encoding.has_offsets else ()
        sums = {}
        for vector in range(self.strip.vectors):
            b_scale = decoded(method, b, vector, B_SCALE) if is_b_wider else None
            for row in range(0, self.rows.height, method.row_step):
                scale = method.row_word(first, A_SCALE, row) if b_scale is None else b_scale
                address = self._addresses[row, vector]
                sums[row, vector] = fma(parts[row, vector], scale, address.load(scale.type))
                if not ends:
                    address.store(sums.pop((row, vector)))
        for end in ends:
            last = TileStep(self.rows, self.strip, start.after(end - method.layout.step))
            for (row, vector), total in sums.items():
                added = fma(last.b_word(B_OFFSET, vector), method.row_word(last, A_TOTAL, row), total)
                sums[row, vector] = added if self.rows.height == 1 else pinned(added)
        self._store(sums)

    @functools.cached_property
    def _addresses(self) -> Accumulators:
        """Of the tile's vectors of sums, row after row. Between spans they hold the accumulators as they are."""
        corner, row_stride, panel_stride = self.targets
        return self._named([
            corner + row_stride * row + panel_stride * (column // WIDTH) + 4 * (column % WIDTH)
            for row in range(self.rows.height)
            for column in range(0, self.strip.width, self.strip.method.lanes)
        ])  # fmt: skip

    def _load(self) -> Accumulators:
        return {at: address.load(F32 * self.strip.method.lanes) for at, address in self._addresses.items()}

    def _store(self, sums: Accumulators) -> None:
        for at, total in sums.items():
            self._addresses[at].store(total)

    def _rearranged(self, sums: Accumulators, how: Callable[[list[Value]], list[Value]]) -> Accumulators:
        vectors, count = list(sums.values()), self.strip.vectors
        return self._named([x for first in range(0, len(vectors), count) for x in how(vectors[first : first + count])])

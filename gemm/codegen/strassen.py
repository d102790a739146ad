"""Strassen's seven products in place of eight, for kernels whose operands are 16 bits wide.

Sums of a few bytes still fit 16 bits, and the int32 arithmetic wraps consistently, so it is exact for every input.
A tile is cut in halves by rows and by columns, and the k block by depth; with two levels, in quarters. The sums of
A's parts are formed when A is packed. Those of B's parts are formed for one strip at a time, into L1, so packed B
is the same as for every other kernel.
"""

import dataclasses
import itertools
from typing import NamedTuple

from gemm.ir import CACHE_LINE, I8, I16, I32, I64, PTR, VOID, Args, Function, Module, Value
from gemm.isa import Kernel
from gemm.isa.description import Step
from gemm.isa.pairs import RunningWinograd, cross_products, multiply_pairs
from gemm.isa.strassen import PIECE_HEADER_BYTES, Strassen
from gemm.plan.values import round_up

from .multiply import MULTIPLY_PARAMETERS
from .prepare import PREPARE_PARAMETERS, InputSpec
from .scheme import Scheme

Terms = tuple[tuple[int, int, int], ...]  # (row part, column part, sign)


class _Product(NamedTuple):
    a: Terms
    b: Terms
    c: Terms


# Every first term is positive, and so is the first product to reach each part of C.
_SEVEN = (
    _Product(((0, 0, 1), (1, 1, 1)), ((0, 0, 1), (1, 1, 1)), ((0, 0, 1), (1, 1, 1))),
    _Product(((1, 0, 1), (1, 1, 1)), ((0, 0, 1),), ((1, 0, 1), (1, 1, -1))),
    _Product(((0, 0, 1),), ((0, 1, 1), (1, 1, -1)), ((0, 1, 1), (1, 1, 1))),
    _Product(((1, 1, 1),), ((1, 0, 1), (0, 0, -1)), ((0, 0, 1), (1, 0, 1))),
    _Product(((0, 0, 1), (0, 1, 1)), ((1, 1, 1),), ((0, 0, -1), (0, 1, 1))),
    _Product(((1, 0, 1), (0, 0, -1)), ((0, 0, 1), (0, 1, 1)), ((1, 1, 1),)),
    _Product(((0, 1, 1), (1, 1, -1)), ((1, 0, 1), (1, 1, 1)), ((0, 0, 1),)),
)
_STORE, _ADD, _SUBTRACT = 0, 1, 2


def _products(levels: int) -> list[_Product]:
    if levels == 1:
        return list(_SEVEN)

    def nested(outer: Terms, inner: Terms) -> Terms:
        return tuple((2 * i + p, 2 * j + q, s * t) for i, j, s in inner for p, q, t in outer)

    return [_Product(*map(nested, outer, inner)) for inner in _products(levels - 1) for outer in _SEVEN]


def _signed_sum(values: list[Value], signs: tuple[int, ...]) -> Value:
    total = values[0]
    for value, sign in zip(values[1:], signs[1:], strict=True):
        total = total + value if sign > 0 else total - value
    return total


def _signs(terms: Terms) -> tuple[int, ...]:
    return tuple(sign for _, _, sign in terms)


class StrassenScheme(Scheme):
    inner_names = ("multiply", "combine")

    def add_inner(self, module: Module, a_in_place: bool, prefetch: int) -> None:
        pieces = _Pieces(module, self.kernel, prefetch > 0)
        pieces.combine_function()
        pieces.multiply_function()

    def add_prepare(self, module: Module, a: InputSpec) -> str:
        plain, k_step = super().add_prepare(module, a), self.kernel.isa.layout.k_step
        f = module.function("prepare_pieces", PREPARE_PARAMETERS)
        block, pieces, records, multi, first_row, rows, first_k, depth, spare = f.parameters
        f.call(VOID, plain, block, spare, records, multi, first_row, rows, first_k, depth, spare)
        f.call(VOID, self.inner(Args(block), "combine"), pieces, spare, rows, (depth + (k_step - 1)) & -k_step)
        return f.name


class _Pieces:
    """A piece is one product's operand for one small tile: its negated cross sums, then its values as int16."""

    def __init__(self, module: Module, kernel: Kernel, prefetches: bool) -> None:
        assert isinstance(kernel.method, Strassen)
        self._module, self._layout, self._kernel, self._prefetches = module, kernel.isa.layout, kernel, prefetches
        self._parts, self._products = 1 << kernel.method.levels, _products(kernel.method.levels)
        self._inner = kernel.method.inner
        self._height, self._width = kernel.out_height // self._parts, kernel.out_width // self._parts
        self._vector_columns = 2 * self._inner.lanes // self._layout.depth  # in one vector of widened B
        self._vectors = self._width // self._vector_columns
        self._b_header_bytes = round_up(4 * self._width, PIECE_HEADER_BYTES)

    def _part_depth(self, depth: Value) -> Value:
        whole = self._layout.k_step * self._parts
        return ((depth + (whole - 1)) & -whole) // self._parts

    def _piece_bytes(self, part_depth: Value) -> Value:
        return part_depth * (2 * self._height) + PIECE_HEADER_BYTES

    def combine_function(self) -> str:
        """combine(pieces, packed, rows, depth): from packed A to its pieces, as [product][row tile]."""
        f = self._module.function("combine", [PTR, PTR, I64, I64])
        pieces, packed, rows, depth = f.parameters
        k_step, height, full_height = self._layout.k_step, self._height, self._kernel.out_height
        part_depth, chunk = self._part_depth(depth), I16 * k_step
        tiles, piece_bytes = (rows + (full_height - 1)) // full_height, self._piece_bytes(part_depth)
        with f.loop(0, tiles, nonempty=True) as tile, f.loop(0, height, nonempty=True) as upwards:
            row = height - 1 - upwards.index
            # The last row has none below, and what it takes from itself is overwritten.
            to_row_below = upwards.index.min(1) * chunk.nbytes
            # Rows past the last repeat it: any bytes would cancel, but stale scratch could overflow 16 bits.
            last_row = rows - 1 - tile.index * full_height
            source = packed + tile.index * depth * (2 * full_height)
            sources = [source + (row + i * height).min(last_row) * chunk.nbytes for i in range(self._parts)]
            for first in range(0, len(self._products), len(_SEVEN)):  # seven cross sums stay in registers
                products = self._products[first : first + len(_SEVEN)]
                targets = [pieces + (tiles * (first + p) + tile.index) * piece_bytes for p in range(len(products))]
                zeros = [f.constant(I32 * (k_step // 2), 0)] * len(products) * self._inner.crossed
                with f.loop(0, part_depth, k_step, zeros, nonempty=True) as loop:
                    parts = {}
                    for i, j in sorted({term[:2] for product in products for term in product.a}):
                        k = loop.index + part_depth * j
                        values = (sources[i] + k.min(depth - k_step) * (2 * full_height)).load(chunk)
                        parts[i, j] = (k < depth).select(values, 0) if j else values
                    at = loop.index * (2 * height) + row * chunk.nbytes + PIECE_HEADER_BYTES
                    sums = [_signed_sum([parts[i, j] for i, j, _ in p.a], _signs(p.a)) for p in products]
                    for target, values in zip(targets, sums, strict=True):
                        if isinstance(self._inner, RunningWinograd):
                            below = target + (at + to_row_below)
                            below.store(below.load(chunk) - values)
                        (target + at).store(values)
                    loop.carry(*(old - cross_products(new) for old, new in zip(loop.carried, sums, strict=False)))
                for target, total in zip(targets, loop.results, strict=False):
                    (target + row * 4).store(total.shuffle(range(0, k_step // 2, 2)).reduce("add"))
        return f.name

    def multiply_function(self) -> str:
        """As `multiply`, with the pieces of A for `a`, and one piece of B at a time in `spare`."""
        f = self._module.function("multiply", MULTIPLY_PARAMETERS)
        pieces, _, b, panel_stride, sums, sums_stride, rows, columns, depth, adds, b_piece = f.parameters
        layout, full_height = self._layout, self._kernel.out_height
        formers = {signs: self._former(signs) for signs in sorted({_signs(p.b) for p in self._products})}
        tiles_function = self._tiles_function()
        part_depth, tiles = self._part_depth(depth), (rows + (full_height - 1)) // full_height
        product_bytes, last_panel = tiles * self._piece_bytes(part_depth), (columns - 1) // layout.width
        terms, targets = f.stack(8 * (1 + self._vectors) * self._parts**2), f.stack(16 * self._parts**2)
        panels = self._kernel.out_width // layout.width
        first_mode = adds.ne(0).select(f.integer(_ADD), _STORE)

        with f.loop(0, columns, self._kernel.out_width, nonempty=True) as strip:
            first_panel = strip.index // layout.width
            vectors = [
                b + ((first_panel + panel).min(last_panel) * panel_stride + column * layout.depth)
                for panel in range(self._kernel.out_width // layout.width)
                for column in range(0, layout.width, self._vector_columns)
            ]
            reached: set[tuple[int, int]] = set()
            for index, product in enumerate(self._products):
                words = [
                    word
                    for j, c, _ in product.b
                    for word in (part_depth * j, *vectors[c * self._vectors : (c + 1) * self._vectors])
                ]
                for slot, word in enumerate(words):
                    (terms + 8 * slot).store(word)
                f.call(VOID, formers[_signs(product.b)], b_piece, terms, part_depth, depth)
                for slot, (i, c, sign) in enumerate(product.c):
                    corner = sums + (sums_stride * (i * self._height) + (strip.index + c * self._width) * 4)
                    (targets + 16 * slot).store(corner)
                    mode = f.integer(_ADD if sign > 0 else _SUBTRACT) if (i, c) in reached else first_mode
                    (targets + (16 * slot + 8)).store(mode)
                    reached.add((i, c))
                a, count = pieces + product_bytes * index, f.integer(len(product.c))
                ahead = b_piece  # each of the first products fetches one panel of the next strip
                if self._prefetches and index < panels:
                    ahead = b + (first_panel + (panels + index)) * panel_stride
                f.call(VOID, tiles_function, a, b_piece, part_depth, tiles, targets, count, sums_stride, ahead)
        return f.name

    def _former(self, signs: tuple[int, ...]) -> str:
        """former(piece, terms, part_depth, depth), each term its first k and its vectors. Past `depth` A is zero."""
        f = self._module.function("form_" + "".join("pm"[sign < 0] for sign in signs), [PTR, PTR, I64, I64])
        piece, terms, part_depth, depth = f.parameters
        width, group, lanes = self._layout.width, self._layout.depth, self._inner.lanes
        records = [terms + 8 * (1 + self._vectors) * t for t in range(len(signs))]
        firsts = [record.load(I64) for record in records]
        starts = [[(record + 8 * (1 + v)).load(PTR) for record in records] for v in range(self._vectors)]
        zeros = [f.constant(I32 * lanes, 0)] * self._vectors * self._inner.crossed
        step = self._layout.k_step // 2
        with f.loop(0, part_depth, step, zeros, nonempty=True) as loop:
            offsets = [(loop.index + first).min(depth - step) * width for first in firsts]
            target, crosses = piece + (loop.index * (2 * self._width) + self._b_header_bytes), list(loop.carried)
            for first_k, v in itertools.product(range(0, step, 2 * group), range(self._vectors)):
                sources, pair = [start + offset for start, offset in zip(starts[v], offsets, strict=True)], []
                for k in (first_k, first_k + group):
                    values = [(source + k * width).load(I8 * (2 * lanes)).to(I16) for source in sources]
                    pair.append(_signed_sum(values, signs))
                    (target + (2 * k * self._width + 4 * lanes * v)).store(pair[-1])
                if crosses:
                    crosses[v] = crosses[v] - multiply_pairs(pair[0], pair[1])
            loop.carry(*crosses)
        for v, total in enumerate(loop.results):
            (piece + 4 * lanes * v).store(total)
        return f.name

    def _tiles_function(self) -> str:
        """tiles(a, b, part_depth, tiles, targets, count, sums_stride, ahead), each target an address and a mode."""
        f = self._module.function("tiles", [PTR, PTR, I64, I64, PTR, I64, I64, PTR])
        a, b, part_depth, tiles, targets, count, sums_stride, ahead = f.parameters
        height, width, method = self._height, self._width, self._inner
        layout, piece_bytes = dataclasses.replace(self._layout, width=width), self._piece_bytes(part_depth)
        with f.loop(0, tiles, nonempty=True) as tile:
            piece = a + tile.index * piece_bytes
            per_k = CACHE_LINE // layout.k_step  # a line in each turn, until the panel ends
            stretch = ahead + tile.index.min(self._parts * self._layout.width // per_k - 1) * part_depth * per_k
            with f.loop(0, part_depth, layout.k_step, self._starting_sums(f, piece, b), nonempty=True) as loop:
                if self._prefetches:
                    f.prefetch(stretch + loop.index * per_k)
                row_bytes = 2 * layout.k_step
                a_now = piece + (loop.index * (2 * height) + PIECE_HEADER_BYTES)
                step = Step(
                    f, layout, height, width, [a_now + row_bytes * row for row in range(height)], f.integer(row_bytes),
                    a_chunk=layout.k_step, a_chunk_stride=0, a_itemsize=2, b_itemsize=2,
                    b_panels=[b + (loop.index * (2 * width) + self._b_header_bytes)],
                )  # fmt: skip
                loop.carry(*method.step(step, loop.carried))
            down = tile.index * sums_stride * self._kernel.out_height
            with f.loop(0, count, nonempty=True) as each:
                corner, mode = (targets + each.index * 16).load(PTR) + down, (targets + (each.index * 16 + 8)).load(I64)
                for wanted in (_STORE, _ADD, _SUBTRACT):
                    with f.when(mode.eq(wanted)):
                        for row, column, vector in method.results(f, height, width, loop.results):
                            address = corner + sums_stride * row + 4 * column
                            if wanted != _STORE:
                                vector = _signed_sum(
                                    [address.load(vector.type), vector], (1, 1 if wanted == _ADD else -1)
                                )
                            address.store(vector)
        return f.name

    def _starting_sums(self, f: Function, a: Value, b: Value) -> list[Value]:
        if not self._inner.crossed:
            return self._inner.zeros(f, self._height, self._width)
        vector = I32 * self._inner.lanes
        columns = [(b + v * vector.nbytes).load(vector) for v in range(self._vectors)]
        return [column + (a + 4 * row).load(I32) for row in range(self._height) for column in columns]

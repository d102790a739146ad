"""Packing B: its panels, its column sums and, where the layout keeps them, its cross sums.

A work item is a strip of `strip` columns of one multi, done in squares of one k step by one panel. A square at an
edge, or in a B with no adjacent values, is first gathered byte by byte.
"""

from dataclasses import dataclass

from gemm.ir import CACHE_LINE, I8, I16, I32, Args, Function, Module, Target, Value, entry_point, join
from gemm.isa import Layout
from gemm.isa.arm import add_pairs, neon_registers
from gemm.isa.common import pinned
from gemm.isa.pairs import multiply_pairs


@dataclass(frozen=True)
class PackSpec:
    target: Target
    layout: Layout
    transposed: bool  # B's columns lie along memory, as in a [N, K] weight matrix

    def build(self) -> Module:
        module, width, k_step = Module(self.target), self.layout.width, self.layout.k_step
        f, args, _, begin, end, _ = entry_point(module)
        k, n, n_padded, strip, strips = (args.integer(name) for name in ("k", "n", "n_padded", "strip", "strips"))
        k_padded = (k + (k_step - 1)) & -k_step
        names = ["column_sums"] + ["cross_sums"] * self.layout.cross_sums
        with f.loop(begin, end) as item:
            multi, left = item.index // strips, item.index % strips * strip
            b = args.pointer("b") + multi * args.integer("b.multi")
            with f.loop(0, k, k_step) as down, f.loop(left, (left + strip).min(n), width) as across:
                groups = self._groups(f, args, b, down.index, across.index)
                column = multi * n_padded + across.index
                square = args.pointer("panels") + (column * k_padded + down.index * width)
                for index, group in enumerate(groups):
                    (square + index * group.type.nbytes).store(group)
                if self.transposed:  # a square's worth of the next panel: the hardware follows short streams badly
                    ahead = b + ((across.index + width) * args.integer("b.column") + down.index * width)
                    for line in range(0, width * k_step, CACHE_LINE):
                        f.prefetch(ahead + line)
                for name, more in zip(names, self._sums(groups), strict=True):
                    total = args.pointer(name) + column * 4
                    total.store(total.load(more.type) + more)
        return module

    def _groups(self, f: Function, args: Args, b: Value, top: Value, left: Value) -> list[Value]:
        """The square as int8, in groups of [width][depth]."""
        width, depth, k_step = self.layout.width, self.layout.depth, self.layout.k_step
        row_stride, column_stride = args.integer("b.row"), args.integer("b.column")
        rows, columns = (args.integer("k") - top).min(k_step), (args.integer("n") - left).min(width)
        flip = args.integer("flip", I8)
        corner = b + (top * row_stride + left * column_stride)
        lines, length, line_stride, value_stride = k_step, width, row_stride, column_stride
        real_lines, real_length = rows, columns
        if self.transposed:
            lines, length, line_stride, value_stride = width, k_step, column_stride, row_stride
            real_lines, real_length = columns, rows

        copy = f.stack(lines * length, 16)
        is_awkward = (real_lines < lines) | (real_length < length) | value_stride.ne(1)
        with f.when(is_awkward):
            with f.loop(0, lines * length, length) as line:
                (copy + line.index).store(flip.splat(length))  # which the flip below turns into zeros
            with f.loop(0, real_lines) as line, f.loop(0, real_length) as value:
                byte = (corner + (line.index * line_stride + value.index * value_stride)).load(I8)
                (copy + (line.index * length + value.index)).store(byte)
        corner, line_stride = is_awkward.select(copy, corner), is_awkward.select(f.integer(length), line_stride)
        flips = flip.splat(length)
        loaded = [(corner + line_stride * line).load(I8 * length) ^ flips for line in range(lines)]

        if not self.transposed:
            return [_interleave(loaded[first : first + depth], 1) for first in range(0, k_step, depth)]
        if self.target.arch == "x86_64" and k_step == 16 and width * depth % 16 == 0:
            return _transpose_in_lanes(loaded, depth)
        square = _interleave(loaded, depth)
        return [square.part(first, width * depth) for first in range(0, width * k_step, width * depth)]

    def _sums(self, groups: list[Value]) -> list[Value]:
        depth = self.layout.depth
        lanes = min(self.target.vector_bits // 16, groups[0].type.lanes)
        if self.target.arch == "x86_64":
            starts = range(0, groups[0].type.lanes, lanes)
            wide = [[group.part(start, lanes).to(I16) for group in groups] for start in starts]
        else:
            wide = [[group.to(I16) for group in groups]]
        totals = [sum(others, first) for first, *others in wide]  # at most 64 bytes to a lane, which 16 bits hold
        if self.target.arch == "aarch64" and depth >= 4:
            first, *others = map(add_pairs, groups)
            total, depth = add_pairs(sum(others, first)), depth // 4
        elif self.target.arch == "x86_64" and depth >= 2:
            total, depth = join([multiply_pairs(part, part.like(1)) for part in totals]), depth // 2
        else:
            total = join(totals).to(I32)
        parts = [total.shuffle(range(j, total.type.lanes, depth)) for j in range(depth)]
        sums = [sum(parts[1:], parts[0])]
        if self.layout.cross_sums:
            products = [list(map(multiply_pairs, part[::2], part[1::2])) for part in wide]
            sums.append(join([sum(others, first) for first, *others in products]))
        return sums


def _interleave(vectors: list[Value], unit: int) -> Value:
    """`unit` bytes of each vector in turn, by rounds of zips, which every instruction set has."""
    if len(vectors) == 1:
        return vectors[0]
    x, y = _interleave(vectors[::2], unit), _interleave(vectors[1::2], unit)
    if x.f.target.arch != "aarch64" or x.type.nbytes < 16:
        return _zip(x, y, unit)
    # Register by register, and pinned: otherwise LLVM merges the rounds into table look-ups, and spills the tables.
    zipped = [_zip(left, right, unit) for left, right in zip(neon_registers(x), neon_registers(y), strict=True)]
    return join([pinned(half) for pair in zipped for half in neon_registers(pair)])


def _transpose_in_lanes(columns: list[Value], unit: int) -> list[Value]:
    """From columns of 16 bytes to groups. x86 zips each 128-bit lane by itself, so each lane takes its own columns."""
    count = 16 // unit
    vectors = [pinned(join(columns[first::count])) for first in range(count)]
    size = vectors[0].type.lanes
    halves = [
        [lane + half + start + side + j for lane in range(0, size, 16) for start in range(0, 8, unit)
         for side in (0, size) for j in range(unit)]
        for half in (0, 8)
    ]  # fmt: skip
    for _ in range(count.bit_length() - 1):
        pairs = zip(vectors[: count // 2], vectors[count // 2 :], strict=True)
        vectors = [pinned(x.shuffle(half, y)) for x, y in pairs for half in halves]
    return vectors


def _zip(x: Value, y: Value, unit: int) -> Value:
    lanes = x.type.lanes
    return x.shuffle(
        (start + side + j for start in range(0, lanes, unit) for side in (0, lanes) for j in range(unit)), y
    )

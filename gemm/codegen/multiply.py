"""One block of A times one block of B, tile by tile, into the int32 sums in scratch."""

from gemm.ir import CACHE_LINE, I64, PTR, Function, Module, Value
from gemm.isa import Kernel
from gemm.isa.description import Destination, Step

MULTIPLY_PARAMETERS = (PTR, I64, PTR, I64, PTR, *[I64] * 5, PTR)


def multiply_function(module: Module, kernel: Kernel, a_in_place: bool, prefetch: int) -> str:
    """multiply(a, a_row_stride, b, panel_stride, sums, sums_stride, rows, columns, depth, adds, spare)

    `depth` is a multiple of the layout's k_step. `sums` has room for whole tiles, and so has a packed `a`.
    `adds` is 0 in the first k block. `spare` has the method's `spare_bytes`.
    """
    method, layout, height, width = kernel.method, kernel.isa.layout, kernel.out_height, kernel.out_width
    f = module.function("multiply", MULTIPLY_PARAMETERS, attributes=method.function_attributes)
    a, a_row_stride, b, panel_stride, sums, sums_stride, rows, columns, depth, adds, _ = f.parameters
    last_panel = (columns - 1) // layout.width
    tiles = Tiles(f, kernel, a_row_stride if a_in_place else None, depth, prefetch)

    def strip(column: Value, width: int) -> None:
        first_panel = column // layout.width
        # A tile that hangs over the last panel reads that one again, and its extra sums are never used.
        panels = [b + (first_panel + p).min(last_panel) * panel_stride for p in range(width // layout.width)]

        def tile(tile_height: int, start: Value, row: Value) -> None:
            to = Destination(sums + (row * sums_stride + column * 4), sums_stride, adds.ne(0))
            totals = tiles.add_products(tile_height, start, panels, method.zeros(f, tile_height, width))
            method.store(f, tile_height, width, totals, to)

        padded_rows = (rows + (method.row_step - 1)) & -method.row_step
        whole_rows = padded_rows // height * height
        with f.loop(0, whole_rows, height) as each:
            tile(height, a + each.index * tiles.bytes_per_row, each.index)
        rest, last_tile = padded_rows - whole_rows, a + whole_rows * tiles.bytes_per_row
        for tail in kernel.tail_heights:
            with f.when((rest & tail).ne(0)):
                done = rest & -(2 * tail)
                tile(tail, last_tile + done * tiles.row_stride, whole_rows + done)

    # A tile of one row is short code. Where one panel keeps the pipes busy, the last ones are taken singly.
    ends_narrow = height == 1 and width > layout.width >= method.chains * method.lanes
    wide_columns = (last_panel + 1) * layout.width // width * width if ends_narrow else columns
    method.enter(f)
    # A strip of B stays in L1 while the rows of A pass by it.
    with f.loop(0, wide_columns, width, nonempty=not ends_narrow) as each:
        strip(each.index, width)
    if ends_narrow:
        with f.loop(wide_columns, columns, layout.width) as each:
            strip(each.index, layout.width)
    method.leave(f)
    return f.name


class Tiles:
    def __init__(self, f: Function, kernel: Kernel, a_row_stride: Value | None, depth: Value, prefetch: int) -> None:
        self._f, self._kernel, self._depth, self._prefetch = f, kernel, depth, prefetch
        itemsize = kernel.method.a_type.nbytes
        self._bytes_per_k = itemsize * (kernel.out_height if a_row_stride is None else 1)
        self.bytes_per_row = depth * itemsize if a_row_stride is None else a_row_stride
        self.row_stride = f.integer(kernel.a_chunk * itemsize if a_row_stride is None else a_row_stride)

    def add_products(
        self, height: int, a: Value, panels: list[Value], sums: list[Value], wanted: Value | None = None
    ) -> list[Value]:
        """Each turn also fetches one more line from `wanted` on, into L2."""
        f, kernel = self._f, self._kernel
        method, layout, width = kernel.method, kernel.isa.layout, len(panels) * kernel.isa.layout.width
        with f.loop(0, self._depth, layout.k_step, carry=sums, nonempty=True) as loop:
            a_now = a + loop.index * self._bytes_per_k
            b_now = [panel + loop.index * layout.width for panel in panels]
            for panel in b_now if self._prefetch else ():
                for line in range(0, layout.k_step * layout.width, CACHE_LINE):
                    f.prefetch(panel + (self._prefetch + line))
            if wanted is not None:
                f.prefetch(wanted + loop.index * (CACHE_LINE // layout.k_step), level=2)
            a_rows = [a_now + self.row_stride * row for row in range(height)]
            chunk_stride = kernel.a_chunk * self._bytes_per_k
            step = Step(
                f,
                layout,
                height,
                width,
                a_rows,
                self.row_stride,
                kernel.a_chunk,
                chunk_stride,
                method.a_type.nbytes,
                b_now,
            )
            loop.carry(*method.step(step, loop.carried))
        return loop.results

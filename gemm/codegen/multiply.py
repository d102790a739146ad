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
    method, layout, height = kernel.method, kernel.isa.layout, kernel.out_height
    f = module.function("multiply", MULTIPLY_PARAMETERS, attributes=method.function_attributes)
    a, a_row_stride, b, panel_stride, sums, sums_stride, rows, columns, depth, adds, _ = f.parameters
    itemsize = method.a_type.nbytes
    bytes_per_row = a_row_stride if a_in_place else depth * itemsize
    last_panel = (columns - 1) // layout.width
    tiles = _Tiles(f, kernel, a_row_stride if a_in_place else None, depth, prefetch)

    method.enter(f)
    # A strip of B stays in L1 while the rows of A pass by it.
    with f.loop(0, columns, kernel.out_width, nonempty=True) as strip:
        first_panel = strip.index // layout.width
        # A tile that hangs over the last panel reads that one again, and its extra sums are never used.
        panels = [b + (first_panel + p).min(last_panel) * panel_stride for p in range(kernel.out_width // layout.width)]

        def tile(tile_height: int, start: Value, row: Value) -> None:
            to = Destination(sums + (row * sums_stride + strip.index * 4), sums_stride, adds.ne(0))
            tiles.emit(tile_height, start, panels, to)

        padded_rows = (rows + (method.row_step - 1)) & -method.row_step
        whole_rows = padded_rows // height * height
        with f.loop(0, whole_rows, height) as each:
            tile(height, a + each.index * bytes_per_row, each.index)
        rest, last_tile = padded_rows - whole_rows, a + whole_rows * bytes_per_row
        for tail in kernel.tail_heights:
            with f.when((rest & tail).ne(0)):
                done = rest & -(2 * tail)
                tile(tail, last_tile + done * tiles.row_stride, whole_rows + done)
    method.leave(f)
    return f.name


class _Tiles:
    def __init__(self, f: Function, kernel: Kernel, a_row_stride: Value | None, depth: Value, prefetch: int) -> None:
        self._f, self._kernel, self._depth, self._prefetch = f, kernel, depth, prefetch
        itemsize = kernel.method.a_type.nbytes
        self._bytes_per_k = itemsize * (kernel.out_height if a_row_stride is None else 1)
        self.row_stride = f.integer(kernel.a_chunk * itemsize if a_row_stride is None else a_row_stride)

    def emit(self, height: int, a: Value, panels: list[Value], to: Destination) -> None:
        f, kernel = self._f, self._kernel
        method, layout, width = kernel.method, kernel.isa.layout, kernel.out_width
        with f.loop(0, self._depth, layout.k_step, carry=method.zeros(f, height, width), nonempty=True) as loop:
            a_now = a + loop.index * self._bytes_per_k
            b_now = [panel + loop.index * layout.width for panel in panels]
            for panel in b_now if self._prefetch else ():
                for line in range(0, layout.k_step * layout.width, CACHE_LINE):
                    f.prefetch(panel + (self._prefetch + line))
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
        method.store(f, height, width, loop.results, to)

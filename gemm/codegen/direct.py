"""Where K is one block, whole tiles go from their registers to C, and start from the column terms in place of zero.

This code depends on the output stage, so it is compiled with the nest and not with the shared inner loops. To keep it
short it has only the whole tile. The last rows and columns go through scratch.
"""

from collections.abc import Callable

from gemm.ir import CACHE_LINE, I32, I64, PTR, Args, Module, Value, join
from gemm.isa import Kernel
from gemm.isa.common import pinned
from gemm.plan.scratch import RECORD_BYTES

from .chain import chain_on_rows
from .finish import CHAIN_PREFIX, OutputSpec, output_stage
from .multiply import Tiles
from .prepare import InputSpec
from .rows import Tensor

Store = Callable[[Value, Value], None]  # some values of one row, from a column on


def rows_are_even(block: Args, prefix: str, spec: OutputSpec) -> Value:
    """Whether the rows of all batch entries are evenly spaced, in each array that this output reads or writes."""
    m, args, names = block.integer("m"), block.within(prefix), [("c.batch", "c.row")]
    if spec.chain:
        args = args.within(CHAIN_PREFIX)
        names = [(f"{slot.name}_row1", f"{slot.name}_row2") for slot in (*spec.chain.inputs, *spec.chain.outputs)]
    even, *others = (args.integer(batch).eq(m * args.integer(row)) for batch, row in names)
    for other in others:
        even &= other
    return even | m.eq(block.integer("rows"))


def direct_function(
    module: Module, prefix: str, kernel: Kernel, a_spec: InputSpec, spec: OutputSpec, prefetch: int
) -> str:
    """direct(args, a, a_row_stride, b, panel_stride, records, multi, first_row, rows, first_column, columns, depth)

    `rows` and `columns` are whole tiles, at least one of each, and `rows_are_even` holds.
    """
    method, panel, height, width = kernel.method, kernel.isa.layout.width, kernel.out_height, kernel.out_width
    parameters = [PTR, PTR, I64, PTR, I64, PTR, *[I64] * 6]
    f = module.function(f"{prefix}direct", parameters, attributes=method.function_attributes)
    block, a, a_row_stride, b, panel_stride, records, multi, first_row, rows, first_column, columns, depth = (
        f.parameters
    )
    args = Args(block).within(prefix)
    first = multi * args.integer("n_padded") + first_column
    stage = output_stage(args, first, kernel, a_spec, spec, adds_column_terms=False)
    store_in_row, column_terms = _stores(args, spec, multi), args.pointer("column_terms") + first * 4
    tiles = Tiles(f, kernel, a_row_stride if a_spec.in_place else None, depth, prefetch)
    fetched_columns = CACHE_LINE // kernel.isa.layout.k_step  # by one tile, which fetches a line in each turn

    with f.loop(0, columns, width, nonempty=True) as strip:
        panels = [b + (strip.index * depth + panel_stride * index) for index in range(width // panel)]
        starting_sums = _starting_sums(kernel, (column_terms + strip.index * 4).load(I32 * width))
        with f.loop(0, rows, height, nonempty=True) as tile:
            # The first tiles each fetch a part of the next strip, which follows this one.
            part = (tile.index // height).min(width // fetched_columns - 1)
            wanted = panels[0] + (part * fetched_columns + width) * depth
            sums = tiles.add_products(height, a + tile.index * tiles.bytes_per_row, panels, starting_sums(), wanted)
            for row, row_sums in enumerate(_by_row_and_panel(kernel, sums)):
                finish = stage(records + (tile.index + row) * RECORD_BYTES)
                store = store_in_row(first_row + tile.index + row)
                for index, panel_sums in enumerate(row_sums):
                    at = strip.index + index * panel
                    store(first_column + at, finish(panel_sums, at))
    return f.name


def _starting_sums(kernel: Kernel, column_terms: Value) -> Callable[[], list[Value]]:
    """Keeps a strip's terms as accumulators hold them, for each tile to load."""
    f, method, spread = column_terms.f, kernel.method, kernel.method.spread(column_terms)
    kept = f.stack(spread.type.nbytes, 16)
    for first in range(0, spread.type.lanes, method.lanes):
        (kept + 4 * first).store(pinned(spread.part(first, method.lanes)))

    def load() -> list[Value]:
        """Volatile, or LLVM would load each once and copy it, which takes the pipes that multiply."""
        zeros = method.zeros(f, kernel.out_height, kernel.out_width)
        places = (kept + 4 * method.lanes * index % spread.type.nbytes for index in range(len(zeros)))
        return [f.emit(zeros[0].type, f"load volatile {zeros[0].type}, {place}, align 16") for place in places]

    return load


def _by_row_and_panel(kernel: Kernel, sums: list[Value]) -> list[list[Value]]:
    height, width, panel = kernel.out_height, kernel.out_width, kernel.isa.layout.width
    vectors: list[list[list[Value]]] = [[[] for _ in range(width // panel)] for _ in range(height)]
    for row, column, vector in kernel.method.results(sums[0].f, height, width, sums):
        vectors[row][column // panel].append(vector)
    return [[join(parts) for parts in row] for row in vectors]


def _stores(args: Args, spec: OutputSpec, multi: Value) -> Callable[[Value], Store]:
    if spec.chain:
        return chain_on_rows(spec.chain, args.within(CHAIN_PREFIX), (multi, multi.like(0)))
    c = Tensor(args, "c", multi)

    def in_row(index: Value) -> Store:
        start = c.nth_row(index)
        return lambda column, values: c.store(start, column, values)

    return in_row

"""Where K is one block, whole tiles go from their registers to C, and start from the column terms in place of zero.

This code depends on the output stage, so it is compiled with the nest and not with the shared inner loops. To keep it
short it has only the whole tile. The last rows and columns go through scratch.
"""

from collections.abc import Callable

from gemm.ir import CACHE_LINE, I32, I64, PTR, Args, Module, Value, join
from gemm.isa import Kernel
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
    """direct(args, a, a_row_stride, b, panel_stride, records, multi, first_row, rows, first_column, depth)

    It does one strip of columns. `rows` is whole tiles, at least one, and `rows_are_even` holds.
    """
    method, panel, height, width = kernel.method, kernel.isa.layout.width, kernel.out_height, kernel.out_width
    f = module.function(
        f"{prefix}direct", [PTR, PTR, I64, PTR, I64, PTR, *[I64] * 5], attributes=method.function_attributes
    )
    block, a, a_row_stride, b, panel_stride, records, multi, first_row, rows, first_column, depth = f.parameters
    args = Args(block).within(prefix)
    first = multi * args.integer("n_padded") + first_column
    stage = output_stage(args, first, kernel, a_spec, spec, adds_column_terms=False)
    store_in_row = _stores(args, spec, multi)
    tiles = Tiles(f, kernel, a_row_stride if a_spec.in_place else None, depth, prefetch)
    panels = [b + panel_stride * index for index in range(width // panel)]

    line_share = CACHE_LINE // kernel.isa.layout.k_step
    terms = method.spread((args.pointer("column_terms") + first * 4).load(I32 * width))
    starts = f.stack(terms.type.nbytes, 16)
    starts.store(terms)

    with f.loop(0, rows, height, nonempty=True) as each:
        sums = []
        for index, zero in enumerate(method.zeros(f, height, width)):
            # Volatile, or LLVM would load each once and copy it, which takes the pipes that multiply.
            address = starts + 4 * method.lanes * index % terms.type.nbytes
            sums.append(f.emit(zero.type, f"load volatile {zero.type}, {address}, align 16"))
        # The first tiles each fetch a part of the next strip, which follows this one.
        part = (each.index // height).min(width // line_share - 1)
        wanted = b + (part * line_share + width) * depth
        sums = tiles.add_products(height, a + each.index * tiles.bytes_per_row, panels, sums, wanted)
        vectors: dict[int, list[Value]] = {row: [] for row in range(height)}
        for row, _, vector in method.results(f, height, width, sums):
            vectors[row].append(vector)
        for row, parts in vectors.items():
            finish = stage(records + (each.index + row) * RECORD_BYTES)
            store, per_panel = store_in_row(first_row + each.index + row), len(parts) * panel // width
            for index in range(width // panel):
                values = finish(join(parts[index * per_panel :][:per_panel]), f.integer(index * panel))
                store(first_column + index * panel, values)
    return f.name


def _stores(args: Args, spec: OutputSpec, multi: Value) -> Callable[[Value], Store]:
    if spec.chain:
        return chain_on_rows(spec.chain, args.within(CHAIN_PREFIX), (multi, multi.like(0)))
    c = Tensor(args, "c", multi)

    def in_row(index: Value) -> Store:
        start = c.nth_row(index)
        return lambda column, values: c.store(start, column, values)

    return in_row

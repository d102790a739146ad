"""From a block's int32 sums to C, while they are still in cache.

With a and b as they are packed, and za and zb moved with them,

    Σ(a − za)(b − zb) + bias = Σab − zb·Σa − za·Σ(b − zb) + bias.

All of it may wrap on the way; the op has made sure that the true value fits. Per-column arrays are [multi][n_padded].
"""

from collections.abc import Callable
from dataclasses import dataclass

from gemm.ir import F32, I32, I64, PTR, Args, Module, Type, Value, join
from gemm.isa import Kernel
from gemm.plan.scratch import RECORD_BYTES

from .chain import Chain, Source, run_chain
from .prepare import InputSpec
from .rounding import COLUMN_ARRAYS, Column, requantizer
from .rows import ROW_CROSS_SUM, ROW_SCALE, ROW_SUM, ROW_ZERO_POINT, Tensor, each_row

ACCUMULATE, DEQUANTIZE = "accumulate", "dequantize"
CHAIN_PREFIX = "chain."

Finisher = Callable[[Value, Value], Value]  # from some sums of one row, and the column of the first
RowReader = Callable[[Value, Value], Source]  # from a row's sums and its record; columns count from the block's first


@dataclass(frozen=True)
class OutputSpec:
    stage: str  # ACCUMULATE, DEQUANTIZE or a rounding rule
    n_tail: int  # N % the panel's width
    b_zero_point: str = "none"  # of packed B: none, layer or column
    strided: bool = False  # the values of a row of C are not adjacent
    chain: Chain | None = None  # an epilogue: it takes the dequantized values, and does all the storing
    # int8 or uint8, if the clamp is all of that type, no column shifts left, and no value passes SATURATOR_REACH
    saturates: str = ""


def finish_function(
    module: Module, prefix: str, lanes: int, spec: OutputSpec, stage: Callable[[Args, Value], RowReader]
) -> str:
    """finish(args, sums, sums_stride, records, multi, first_row, rows, first_column, columns)

    This output's own arguments are named with `prefix`. Sums and per-column arrays are padded to `lanes` columns.
    """
    f = module.function(f"{prefix}finish", [PTR, PTR, I64, PTR, *[I64] * 5])
    block, sums, sums_stride, records, multi, first_row, rows, first_column, columns = f.parameters
    args = Args(block).within(prefix)
    reader = stage(args, multi * args.integer("n_padded") + first_column)
    c = None if spec.chain else Tensor(args, "c", multi, spec.strided)
    whole = columns & -lanes
    with each_row(f, Args(block), first_row, rows) as row:
        values = reader(sums + row.index * sums_stride, records + row.index * RECORD_BYTES)
        if spec.chain:
            run_chain(
                spec.chain, args.within(CHAIN_PREFIX), (multi, row.batch, row.m), first_column, first_column + columns,
                lambda column, count: values(column - first_column, count),
            )  # fmt: skip
        if c:
            target = c.row(row)
            with f.loop(0, whole, lanes) as each:
                c.store(target, first_column + each.index, values(each.index, lanes))
            if spec.n_tail:
                with f.when(whole < columns):
                    c.store(target, first_column + whole, values(whole, lanes).part(0, spec.n_tail))
    return f.name


def integer_stage(args: Args, first: Value, kernel: Kernel, a: InputSpec, spec: OutputSpec) -> RowReader:
    stage = output_stage(args, first, kernel, a, spec)

    def read_row(sums: Value, record: Value) -> Source:
        finish = stage(record)
        return lambda at, count: finish((sums + at * 4).load(I32 * count), at)

    return read_row


def output_stage(
    args: Args, first: Value, kernel: Kernel, a: InputSpec, spec: OutputSpec, adds_column_terms: bool = True
) -> Callable[[Value], Finisher]:
    """From a row's record to its finisher. `first` is where its columns begin in the per-column arrays."""
    arrays = {name: args.pointer(name) + first * kind.nbytes for name, kind in _column_arrays(a, spec).items()}
    lanes = first.f.target.lanes if spec.chain else kernel.isa.layout.width
    requantize = requantizer(args, spec.stage, lanes, spec.saturates) if spec.stage in COLUMN_ARRAYS else None

    def for_row(record: Value) -> Finisher:
        correct = _corrector(args, kernel, a, spec, record, lanes)
        a_scale = (record + ROW_SCALE).load(F32).splat(lanes)

        def finish(sums: Value, at: Value) -> Value:
            column = _column_reader(arrays, at, sums.type.lanes)
            x = correct(sums + column("column_terms", I32) if adds_column_terms else sums, column)
            if spec.stage == DEQUANTIZE:
                return x.to(F32) * _as_long_as(x, a_scale) * column("scale", F32)
            return requantize(x, column) if requantize else x

        return finish

    return for_row


def _as_long_as(x: Value, splat: Value) -> Value:
    """A vector of one value, which was made outside the loop, repeated or cut to x's length."""
    return join([splat] * max(x.type.lanes // splat.type.lanes, 1)).part(0, x.type.lanes)


def _column_reader(arrays: dict[str, Value], at: Value, lanes: int) -> Column:
    return lambda name, kind: (arrays[name] + at * kind.nbytes).load(kind * lanes)


def _column_arrays(a: InputSpec, spec: OutputSpec) -> dict[str, Type]:
    arrays = {"column_terms": I32, **COLUMN_ARRAYS.get(spec.stage, {})}
    if a.per_row:
        arrays["column_sums"] = I32
    if spec.b_zero_point == "column":
        arrays["b_zero_points"] = I32
    if spec.stage == DEQUANTIZE:
        arrays["scale"] = F32
    return arrays


def _corrector(
    args: Args, kernel: Kernel, a: InputSpec, spec: OutputSpec, record: Value, lanes: int
) -> Callable[[Value, Column], Value]:
    """From one row's Σab and column terms to its true sums."""
    row_sum = (record + ROW_SUM).load(I32)
    row_terms = [(record + ROW_CROSS_SUM).load(I32)] if kernel.method.crossed else []
    if spec.b_zero_point == "layer":
        row_terms.append(row_sum * args.integer("b_zero_point", I32))
    row_term = sum(row_terms[1:], row_terms[0]).splat(lanes) if row_terms else None
    row_sums, zero_point = row_sum.splat(lanes), (record + ROW_ZERO_POINT).load(I32).splat(lanes)

    def correct(x: Value, column: Column) -> Value:
        if row_term is not None:
            x = x - _as_long_as(x, row_term)
        if spec.b_zero_point == "column":
            x = x - _as_long_as(x, row_sums) * column("b_zero_points", I32)
        if a.per_row:
            x = x - _as_long_as(x, zero_point) * column("column_sums", I32)
        return x

    return correct

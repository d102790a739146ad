"""Packing a block of A into scratch, as [row tile][K / chunk][row][chunk], and noting what each row needs later."""

import functools
from dataclasses import dataclass

from gemm.ir import F32, I8, I16, I32, I64, PTR, Args, Function, Module, Value
from gemm.ir.vector_math import from_half
from gemm.isa import Kernel
from gemm.isa.arm import add_pairs
from gemm.isa.pairs import cross_products, multiply_pairs
from gemm.plan.scratch import RECORD_BYTES

from . import quantize
from .rows import ROW_CROSS_SUM, ROW_SCALE, ROW_SUM, ROW_ZERO_POINT, Tensor, each_row

PREPARE_PARAMETERS = (PTR, PTR, PTR, *[I64] * 5, PTR)
_HOT_VALUES = 4096  # of a float A, read for their range and again to be quantized: as many as stay in any L1


@dataclass(frozen=True)
class InputSpec:
    dtype: str  # int8, uint8, float32 or float16
    k_tail: int  # K % k_step
    strided: bool = False  # the values of a row are not adjacent
    row_sums: bool = False  # some zero point of packed B is not 0
    per_row: bool = False  # the scale and zero point are read from arrays, not folded into the column terms
    finds_scale: bool = False  # of a float A, from each row's range
    in_place: bool = False  # the kernel reads A where it lies

    @property
    def is_float(self) -> bool:
        return self.dtype in ("float32", "float16")

    def load(self, a: Tensor, row: Value, column: Value, count: int) -> Value:
        """Exactly `count` values of a row, as bytes or as float32."""
        if self.dtype == "float16":
            return from_half(a.load(row, column, I16 * count))
        return a.load(row, column, (F32 if self.is_float else I8) * count)


def stored_shift(kernel: Kernel, dtype: str) -> int:
    """What packing adds to every value of A. A float A is quantized to int8."""
    if kernel.method.a_type == I16 or kernel.method.a_signed == (dtype != "uint8"):
        return 0
    return -128 if dtype == "uint8" else 128


def prepare_function(module: Module, kernel: Kernel, spec: InputSpec) -> str:
    """prepare(args, packed, records, multi, first_row, rows, first_k, depth, spare)"""
    f = module.function("prepare", PREPARE_PARAMETERS)
    block, packed, records, multi, first_row, rows, first_k, depth, _ = f.parameters
    args = Args(block)
    a = Tensor(args, "a", multi, spec.strided)
    k_step, itemsize, height = kernel.isa.layout.k_step, kernel.method.a_type.nbytes, kernel.out_height
    tile_bytes = ((depth + (k_step - 1)) & -k_step) * (height * itemsize)
    group = (f.integer(_HOT_VALUES) // args.integer("k")).max(2) & -2 if spec.is_float else rows
    ahead = group * args.integer("a.row") if spec.is_float and not spec.strided else None
    with f.loop(0, rows, group, nonempty=True) as each:
        count, own_records = (rows - each.index).min(group), records + each.index * RECORD_BYTES
        if spec.per_row:
            with f.when(first_k.eq(0)):
                _note_quantization(args, kernel, spec, a, own_records, multi, first_row + each.index, count)
        if _only_copies(kernel, spec):
            _copy_rows(args, kernel, spec, a, packed, tile_bytes, first_row, rows, first_k, depth)
        elif not spec.in_place:
            with each_row(f, args, first_row + each.index, count) as row:
                index, record = each.index + row.index, own_records + row.index * RECORD_BYTES
                target = packed + (index // height * tile_bytes + index % height * (kernel.a_chunk * itemsize))
                _pack_row(f, kernel, spec, a, a.row(row), target, record, first_k, depth, ahead)
    return f.name


def _only_copies(kernel: Kernel, spec: InputSpec) -> bool:
    is_plain = not (spec.is_float or spec.in_place or spec.strided or spec.row_sums or kernel.method.converts_a)
    return is_plain and kernel.a_chunk == 8 and kernel.method.row_step == 2


def _copy_rows(
    args: Args, kernel: Kernel, spec: InputSpec, a: Tensor, packed: Value, tile_bytes: Value, first_row: Value,
    rows: Value, first_k: Value, depth: Value,
) -> None:  # fmt: skip
    """Two rows at a time, so that each store is a whole register. A last row on its own is taken twice."""
    f, height, k_step, m = packed.f, kernel.out_height, kernel.isa.layout.k_step, args.integer("m")
    shift, whole = stored_shift(kernel, spec.dtype), depth & -k_step
    with each_row(f, args, first_row, rows, step=2) as row:
        first = a.row(row)
        sources = first, (row.index + 1 < rows).select(a.row(row.following(m)), first)
        target = packed + (row.index // height * tile_bytes + row.index % height * 8)

        def copy(k: Value, count: int) -> None:
            raw = (spec.load(a, source, first_k + k, count) for source in sources)
            upper, lower = ((values ^ -128 if shift else values).part(0, k_step).view(I64) for values in raw)
            for chunk in range(k_step // 8):
                (target + (k + 8 * chunk) * height).store(upper.shuffle([chunk, chunk + k_step // 8], lower))

        with f.loop(0, whole, k_step) as loop:
            copy(loop.index, k_step)
        if spec.k_tail:
            with f.when(whole < depth):
                copy(whole, spec.k_tail)


def _pack_row(
    f: Function, kernel: Kernel, spec: InputSpec, a: Tensor, source: Value, target: Value, record: Value,
    first_k: Value, depth: Value, ahead: Value | None,
) -> None:  # fmt: skip
    """`ahead` is the distance to the row that is fetched meanwhile."""
    method, k_step, chunk = kernel.method, kernel.isa.layout.k_step, kernel.a_chunk
    stride, shift = kernel.out_height * method.a_type.nbytes, stored_shift(kernel, spec.dtype)
    signed = spec.dtype != "uint8" if method.a_type == I16 else method.a_signed
    fields = [ROW_SUM] * spec.row_sums + [ROW_CROSS_SUM] * method.crossed

    def pack(k: Value, values: Value) -> list[Value]:
        encoded, wide = method.encode_a(values, signed), values.to(I16, signed)
        for start in range(0, k_step, chunk):
            (target + (k + start) * stride).store(_piece(encoded, start, chunk))
        if f.target.arch == "aarch64" and fields == [ROW_SUM]:
            return [add_pairs(add_pairs(values, signed)).part(0, k_step // 2)]
        return [multiply_pairs(wide, wide.like(1)) if field == ROW_SUM else cross_products(wide) for field in fields]

    def note(totals: list[Value], keeps: Value | None) -> None:
        for field, total in zip(fields, totals, strict=True):
            if field == ROW_CROSS_SUM:  # each product is there twice
                total = total.shuffle(range(0, total.type.lanes, 2))
            old = (record + field).load(I32)
            (record + field).store(total.reduce("add") + (old if keeps is None else keeps.select(old, 0)))

    def pack_all(convert: quantize.Converter) -> None:
        whole = depth & -k_step
        with f.loop(0, whole, k_step, carry=[f.constant(I32 * (k_step // 2), 0)] * len(fields)) as loop:
            if ahead is not None:  # finding a range has no arithmetic to hide a fetch behind
                f.prefetch(source + ahead + (first_k + loop.index) * (2 if spec.dtype == "float16" else 4))
            more = pack(loop.index, convert(spec.load(a, source, first_k + loop.index, k_step)))
            loop.carry(*(total + part for total, part in zip(loop.carried, more, strict=True)))
        note(loop.results, keeps=first_k.ne(0))
        if spec.k_tail:
            with f.when(whole < depth):
                values = convert(spec.load(a, source, first_k + whole, spec.k_tail).part(0, k_step))
                mask = f.vector(I8, [-(lane < spec.k_tail) for lane in range(k_step)])
                note(pack(whole, values & mask), keeps=None)

    if not spec.is_float:
        pack_all(lambda raw: raw ^ -128 if shift else raw)
    elif not quantize.has_fma(f.target):
        pack_all(quantize.dividing(record, shift))
    else:
        with f.when(~(divides := quantize.must_divide(record))):
            pack_all(quantize.multiplying(record, shift, k_step))
        with f.when(divides):
            pack_all(quantize.dividing(record, shift))


def _piece(values: Value, start: int, lanes: int) -> Value:
    """Four bytes are taken as one word: as a vector, LLVM would move them one by one on Arm."""
    if (values.type.element * lanes).nbytes == 4:
        return values.view(I32).lane(start // lanes)
    return values.part(start, lanes)


def _note_quantization(
    args: Args, kernel: Kernel, spec: InputSpec, a: Tensor, records: Value, multi: Value, first_row: Value, rows: Value
) -> None:
    f, shift = records.f, stored_shift(kernel, spec.dtype)
    given = [] if spec.finds_scale else [Tensor(args, name, multi) for name in ("a_scale", "a_zero_point")]
    whole = args.integer("k") - spec.k_tail
    with each_row(f, args, first_row, rows) as row:
        record = records + row.index * RECORD_BYTES
        if given:
            (record + ROW_SCALE).store(given[0].row(row).load(F32))
            (record + ROW_ZERO_POINT).store(given[1].row(row).load(I32) + shift)
        if spec.is_float:
            load = functools.partial(spec.load, a, a.row(row))
            quantize.note_range(record, load, whole, kernel.isa.layout.k_step, spec.k_tail)
    if spec.is_float:
        quantize.note_scales(records, rows, spec.finds_scale, shift)

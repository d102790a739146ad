"""Packing a block of A into scratch, as [row tile][K / chunk][row][chunk], and noting what each row needs later."""

from collections.abc import Callable
from dataclasses import dataclass

from gemm.ir import F32, I8, I16, I32, I64, PTR, Args, Function, Module, Value
from gemm.isa import Kernel
from gemm.isa.arm import add_pairs
from gemm.isa.pairs import cross_products, multiply_pairs
from gemm.plan.scratch import RECORD_BYTES

from .rows import Row, Tensor, each_row
from .vector_math import from_half

# Byte offsets in the record that each row of a block has in scratch.
ROW_SUM, ROW_CROSS_SUM, ROW_ZERO_POINT, ROW_SCALE = range(0, RECORD_BYTES, 4)
PREPARE_PARAMETERS = (PTR, PTR, PTR, *[I64] * 5, PTR)

ROUNDER = 1.5 * 2**23  # adding it leaves a small float's nearest integer, ties to even, in the low bits
_SMALLEST_NORMAL = 2.0**-126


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
    if spec.per_row:
        with f.when(first_k.eq(0)):
            _note_quantization(f, args, kernel, spec, a, records, multi, first_row, rows)
    if spec.in_place:
        return f.name
    k_step, itemsize, height = kernel.isa.layout.k_step, kernel.method.a_type.nbytes, kernel.out_height
    tile_bytes = ((depth + (k_step - 1)) & -k_step) * (height * itemsize)
    with each_row(f, args, first_row, rows) as row:
        target = packed + (row.index // height * tile_bytes + row.index % height * (kernel.a_chunk * itemsize))
        _pack_row(f, kernel, spec, a, a.row(row), target, records + row.index * RECORD_BYTES, first_k, depth)
    return f.name


def _pack_row(
    f: Function, kernel: Kernel, spec: InputSpec, a: Tensor, source: Value, target: Value, record: Value,
    first_k: Value, depth: Value,
) -> None:  # fmt: skip
    method, k_step, chunk = kernel.method, kernel.isa.layout.k_step, kernel.a_chunk
    stride = kernel.out_height * method.a_type.nbytes
    signed = spec.dtype != "uint8" if method.a_type == I16 else method.a_signed
    convert = _converter(kernel, spec, record)
    fields = [ROW_SUM] * spec.row_sums + [ROW_CROSS_SUM] * method.crossed

    def pack(k: Value, count: int) -> list[Value]:
        raw = spec.load(a, source, first_k + k, count)
        values = convert(raw).part(0, k_step)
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

    whole = depth & -k_step
    with f.loop(0, whole, k_step, carry=[f.constant(I32 * (k_step // 2), 0)] * len(fields)) as loop:
        loop.carry(*(total + more for total, more in zip(loop.carried, pack(loop.index, k_step), strict=True)))
    note(loop.results, keeps=first_k.ne(0))
    if spec.k_tail:
        with f.when(whole < depth):
            note(pack(whole, spec.k_tail), keeps=None)


def _piece(values: Value, start: int, lanes: int) -> Value:
    """Four bytes are taken as one word: as a vector, LLVM would move them one by one on Arm."""
    if (values.type.element * lanes).nbytes == 4:
        return values.view(I32).lane(start // lanes)
    return values.part(start, lanes)


def _converter(kernel: Kernel, spec: InputSpec, record: Value) -> Callable[[Value], Value]:
    """From A's values to the bytes that the kernel multiplies."""
    shift = stored_shift(kernel, spec.dtype)
    if not spec.is_float:
        return lambda raw: raw ^ -128 if shift else raw
    scale, zero_point = (record + ROW_SCALE).load(F32), (record + ROW_ZERO_POINT).load(I32)
    low, high = (shift - 128 - zero_point).to(F32), (shift + 127 - zero_point).to(F32)
    return lambda raw: ((raw / scale).clamp(low, high) + ROUNDER).view(I32).to(I8) + zero_point.to(I8)


def _note_quantization(
    f: Function, args: Args, kernel: Kernel, spec: InputSpec, a: Tensor, records: Value, multi: Value,
    first_row: Value, rows: Value,
) -> None:  # fmt: skip
    given = [] if spec.finds_scale else [Tensor(args, name, multi) for name in ("a_scale", "a_zero_point")]
    with each_row(f, args, first_row, rows) as row:
        if given:
            scale, zero_point = given[0].row(row).load(F32), given[1].row(row).load(I32)
        if spec.is_float:
            low, high, poison = _range_of_row(f, args.integer("k"), kernel.isa.layout.k_step, spec, a, row)
            if spec.finds_scale:
                low = low / 255  # divided first, since high − low can overflow
                scale = (high / 255 - low).max(_SMALLEST_NORMAL)
                steps_below_zero = (-low / scale * 255).max(0).min(255) + ROUNDER
                zero_point = (steps_below_zero.bitcast(I32) & 255) - 128
            scale = scale + poison
        record = records + row.index * RECORD_BYTES
        (record + ROW_SCALE).store(scale)
        (record + ROW_ZERO_POINT).store(zero_point + stored_shift(kernel, spec.dtype))


def _range_of_row(f: Function, k: Value, lanes: int, spec: InputSpec, a: Tensor, row: Row) -> list[Value]:
    """The least and greatest of the row and zero; and zero, or NaN if some value is not finite."""

    def widen(bounds: list[Value], values: Value) -> list[Value]:
        return [values.min(bounds[0]), values.max(bounds[1]), bounds[2] + (values - values)]

    source, whole = a.row(row), k - spec.k_tail
    with f.loop(0, whole, lanes, carry=[f.constant(F32 * lanes, 0)] * 3) as loop:
        loop.carry(*widen(loop.carried, spec.load(a, source, loop.index, lanes)))
    low, high, poison = loop.results
    if spec.k_tail:
        low, high, poison = widen(loop.results, spec.load(a, source, whole, spec.k_tail).part(0, lanes))
    while (half := low.type.lanes // 2) > 0:
        low, high = low.part(0, half).min(low.part(half, half)), high.part(0, half).max(high.part(half, half))
        poison = poison.part(0, half) + poison.part(half, half)
    return [value.lane(0) for value in (low, high, poison)]

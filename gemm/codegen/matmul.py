"""The loop nest.

The window is (row tiles, batch, n blocks, multi). A work item is `m_block` consecutive rows of its first two axes,
so a tile can span batch entries, by one n block. For each k block it packs A and multiplies; then it finishes the
sums. Where K is one block, tiles may be finished as they end: see `direct`. A thread that still holds the right
block of A does not pack it again.

Sizes and blocks are arguments. Only what is left of N and K after whole vectors is compiled in, so most shapes
share their code. Several outputs, each with its own B, can share one A: their n blocks follow each other.
"""

from dataclasses import dataclass
from functools import partial

from gemm.ir import I64, PTR, VOID, Args, Module, Target, Type, Value, entry_point
from gemm.isa import Kernel, Method
from gemm.isa.grouped import GroupedMethod
from gemm.isa.strassen import Strassen
from gemm.plan.scratch import HEADER_BYTES, RECORD_BYTES

from .direct import direct_function, rows_are_even
from .finish import OutputSpec, finish_function
from .grouped import GroupedScheme
from .prepare import InputSpec
from .scheme import Scheme
from .strassen import StrassenScheme

_SCHEMES: dict[type[Method], type[Scheme]] = {Strassen: StrassenScheme, GroupedMethod: GroupedScheme, Method: Scheme}


def _scheme(kernel: Kernel, linked: bool = True) -> Scheme:
    return next(scheme for kind, scheme in _SCHEMES.items() if isinstance(kernel.method, kind))(kernel, linked)


def output_prefix(index: int) -> str:
    return f"out{index}."


@dataclass(frozen=True)
class MultiplySpec:
    """The inner loops. They take longest to compile, and are the same for every tail, stage and epilogue."""

    kernel: Kernel
    a_in_place: bool
    prefetch: int

    @property
    def target(self) -> Target:
        return self.kernel.isa.target

    @property
    def names(self) -> tuple[str, ...]:
        return _scheme(self.kernel).inner_names

    def build(self) -> Module:
        module = Module(self.target)
        _scheme(self.kernel).add_inner(module, self.a_in_place, self.prefetch)
        for function in module.functions:
            function.public = function.name in self.names
        return module


@dataclass(frozen=True)
class MatMulSpec:
    kernel: Kernel
    a: InputSpec
    outputs: tuple[OutputSpec, ...]
    prefetch: int = 0
    whole: bool = True  # false leaves the inner loops out, and takes their addresses as arguments
    direct: bool = False  # also has the code of direct.py, for the one output

    @property
    def inner(self) -> MultiplySpec:
        # A method that forms B fetches a whole strip ahead, whatever the distance.
        prefetch = min(self.prefetch, 1) if self.kernel.method.limits.forms_b else self.prefetch
        return MultiplySpec(self.kernel, self.a.in_place, prefetch)

    @property
    def target(self) -> Target:
        return self.kernel.isa.target

    def build(self) -> Module:
        module = Module(self.target)
        f, args, scratch, begin, end, resumed = entry_point(module)
        with f.when(resumed.eq(0)):
            scratch.store(f.integer(-1))
        with f.loop(begin, end) as item:
            self._work_item(module, args, scratch, item.index)
        return module

    def _work_item(self, module: Module, args: Args, scratch: Value, item: Value) -> None:
        f, kernel, layout = scratch.f, self.kernel, self.kernel.isa.layout
        multi, row_block, column_block = _position(args, item)
        m_block, n_block, k_block, k = (args.integer(name) for name in ("m_block", "n_block", "k_block", "k"))
        first_row = row_block * m_block
        rows = (args.integer("rows") - first_row).min(m_block)

        outputs = [args.within(output_prefix(index)) for index in range(len(self.outputs))]
        reached = [column_block >= output.integer("first_block") for output in outputs]

        def of_output(name: str, kind: Type = I64) -> Value:
            chosen, *later = (o.pointer(name) if kind == PTR else o.integer(name) for o in outputs)
            for is_reached, value in zip(reached[1:], later, strict=True):
                chosen = is_reached.select(value, chosen)
            return chosen

        first_column = (column_block - of_output("first_block")) * n_block
        columns = (of_output("n") - first_column).min(n_block)
        k_padded = (k + (layout.k_step - 1)) & -layout.k_step
        panel_stride = layout.column_bytes(k_padded) * layout.width
        b = of_output("b", PTR) + (multi * of_output("n_padded") + first_column) * layout.column_bytes(k_padded)
        records, sums_stride = scratch + HEADER_BYTES, args.integer("sums_stride")
        sums = scratch + args.integer("sums_at")

        scheme = _scheme(kernel, self.whole)
        prepare, spare = scheme.add_prepare(module, self.a), scratch + args.integer("spare_at")
        if self.whole:
            scheme.add_inner(module, self.a.in_place, self.prefetch)

        finishers = [
            finish_function(module, output_prefix(i), layout.width, spec, partial(scheme.stage, a=self.a, output=spec))
            for i, spec in enumerate(self.outputs)
        ]
        height, width = kernel.out_height, kernel.out_width
        direct_rows, direct_columns = rows // height * height, f.integer(0)
        if self.direct:
            direct = direct_function(module, output_prefix(0), kernel, self.a, self.outputs[0], self.prefetch)
            can = (k_block >= k) & (rows >= height) & rows_are_even(args, output_prefix(0), self.outputs[0])
            direct_columns = can.select(columns // width * width, 0)

        packed_stride, wanted = args.integer("packed_stride"), multi * args.integer("rows") + first_row
        must_pack = scratch.load(I64).ne(wanted) | (packed_stride.eq(0) & (k_block < k))
        scratch.store(wanted)
        with f.loop(0, k, k_block, carry=[scratch + args.integer("packed_at")], nonempty=True) as each:
            first_k, (a,) = each.index, each.carried
            each.carry(a + packed_stride)
            depth, padded_depth = (k - first_k).min(k_block), (k_padded - first_k).min(k_block)
            with f.when(must_pack):
                f.call(VOID, prepare, args.block, a, records, multi, first_row, rows, first_k, depth, spare)
            a_row_stride = padded_depth * kernel.method.a_type.nbytes
            if self.a.in_place:
                a_row_stride = args.integer("a.row")
                a = args.pointer("a") + (multi * args.integer("a.multi") + first_row * a_row_stride + first_k)

            def b_at(column: Value) -> Value:
                return b + (column * layout.column_bytes(k_padded) + layout.column_bytes(first_k) * layout.width)

            def multiply(row: Value, column: Value, count: Value) -> None:
                f.call(
                    VOID, scheme.inner(args, "multiply"), a + row * a_row_stride, a_row_stride, b_at(column),
                    panel_stride, sums + column * 4, sums_stride, rows - row, count, padded_depth, first_k, spare,
                )  # fmt: skip

            if self.direct:
                with f.loop(0, direct_columns, width) as strip:
                    f.call(
                        VOID, direct, args.block, a, a_row_stride, b_at(strip.index), panel_stride, records, multi,
                        first_row, direct_rows, first_column + strip.index, padded_depth,
                    )  # fmt: skip
                    with f.when(direct_rows < rows):
                        multiply(direct_rows, strip.index, f.integer(width))
            with f.when(direct_columns < columns):
                multiply(f.integer(0), direct_columns, columns - direct_columns)

        def finish(name: str, row: Value, column: Value, end: Value) -> None:
            with f.when((row < rows) & (column < end)):
                f.call(
                    VOID, name, args.block, sums + column * 4, sums_stride, records + row * RECORD_BYTES, multi,
                    first_row + row, rows - row, first_column + column, end - column,
                )  # fmt: skip

        if self.direct:
            finish(finishers[0], direct_rows, f.integer(0), direct_columns)
        for index, name in enumerate(finishers):
            is_last = index == len(outputs) - 1
            with f.when(reached[index] if is_last else reached[index] & ~reached[index + 1]):
                finish(name, f.integer(0), direct_columns, columns)


def _position(args: Args, item: Value) -> tuple[Value, Value, Value]:
    """The item's multi, block of rows and block of columns."""
    row_blocks, column_blocks = args.integer("row_blocks"), args.integer("column_blocks")
    rows_first = args.integer("rows_first").ne(0)
    multi = item // (row_blocks * column_blocks)
    rest = item - multi * row_blocks * column_blocks
    inner_count = rows_first.select(row_blocks, column_blocks)
    outer = rest // inner_count
    inner = rest - outer * inner_count
    return multi, rows_first.select(inner, outer), rows_first.select(outer, inner)

"""The loop nest.

The window is (row tiles, batch, n blocks, multi). A work item is `m_block` consecutive rows of its first two axes,
so a tile can span batch entries, by one n block. For each k block it packs A and multiplies; then it finishes the
sums. Where K is one block, tiles may be finished as they end: see `direct`. A thread that still holds the right
block of A does not pack it again.

Sizes and blocks are arguments. Only what is left of N and K after whole vectors is compiled in, so most shapes
share their code. Several outputs, each with its own B, can share one A: their n blocks follow each other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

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
    direct: bool = False  # also has the code of direct.py, for each output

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
            _Item(self, args, scratch, item.index).emit()
        return module


class _KBlock(NamedTuple):
    a: Value
    a_row_stride: Value  # for packed A, a tile's bytes over its rows
    b: Value
    first_k: Value
    depth: Value  # padded


class _Item:
    """One work item: where its operands lie, and the calls that do it. Rows and columns count from its own first."""

    def __init__(self, spec: MatMulSpec, args: Args, scratch: Value, number: Value) -> None:
        self._spec, self._args, self._scratch, self._f = spec, args, scratch, scratch.f
        self._scheme, self._layout = _scheme(spec.kernel, spec.whole), spec.kernel.isa.layout
        self._multi, row_block, column_block = _position(args, number)
        m_block, n_block, self._k = (args.integer(name) for name in ("m_block", "n_block", "k"))
        self._outputs = [args.within(output_prefix(index)) for index in range(len(spec.outputs))]
        self._reached = [column_block >= output.integer("first_block") for output in self._outputs]

        self._first_row = row_block * m_block
        self._rows = (args.integer("rows") - self._first_row).min(m_block)
        self._first_column = (column_block - self._of_output("first_block")) * n_block
        self._columns = (self._of_output("n") - self._first_column).min(n_block)
        self._k_padded = (self._k + (self._layout.k_step - 1)) & -self._layout.k_step
        self._column_bytes = self._layout.column_bytes(self._k_padded)
        first_of_all = self._multi * self._of_output("n_padded") + self._first_column
        self._b = self._of_output("b", PTR) + first_of_all * self._column_bytes
        self._records, self._spare = scratch + HEADER_BYTES, scratch + args.integer("spare_at")
        self._sums, self._sums_stride = scratch + args.integer("sums_at"), args.integer("sums_stride")

    def _of_output(self, name: str, kind: Type = I64) -> Value:
        chosen, *later = (each.pointer(name) if kind == PTR else each.integer(name) for each in self._outputs)
        for is_reached, value in zip(self._reached[1:], later, strict=True):
            chosen = is_reached.select(value, chosen)
        return chosen

    def emit(self) -> None:
        f, spec, scheme, zero = self._f, self._spec, self._scheme, self._f.integer(0)
        if spec.whole:
            scheme.add_inner(f.module, spec.a.in_place, spec.prefetch)
        finishers = [
            finish_function(
                f.module, output_prefix(i), self._layout.width, o, partial(scheme.stage, a=spec.a, output=o)
            )
            for i, o in enumerate(spec.outputs)
        ]
        with self._each_k_block() as block:
            done, *others = [self._direct(block, *each) for each in enumerate(finishers)] if spec.direct else [zero]
            done = sum(others, done)
            with f.when(done < self._columns):
                self._multiply(block, zero, done, self._columns)
        for index, name in enumerate(finishers):
            with f.when(self._is_of_output(index) & (done < self._columns)):
                self._finish(name, zero, done, self._columns)

    def _is_of_output(self, index: int) -> Value:
        is_last = index + 1 == len(self._reached)
        return self._reached[index] if is_last else self._reached[index] & ~self._reached[index + 1]

    @contextmanager
    def _each_k_block(self) -> Iterator[_KBlock]:
        """With its A packed."""
        f, args, scratch, spec = self._f, self._args, self._scratch, self._spec
        prepare, k_block = self._scheme.add_prepare(f.module, spec.a), args.integer("k_block")
        packed_stride, wanted = args.integer("packed_stride"), self._multi * args.integer("rows") + self._first_row
        must_pack = scratch.load(I64).ne(wanted) | (packed_stride.eq(0) & (k_block < self._k))
        scratch.store(wanted)
        with f.loop(0, self._k, k_block, carry=[scratch + args.integer("packed_at")], nonempty=True) as each:
            first_k, (a,) = each.index, each.carried
            each.carry(a + packed_stride)
            depth, padded_depth = (self._k - first_k).min(k_block), (self._k_padded - first_k).min(k_block)
            with f.when(must_pack):
                rows = self._multi, self._first_row, self._rows
                f.call(VOID, prepare, args.block, a, self._records, *rows, first_k, depth, self._spare)
            a_row_stride = padded_depth * spec.kernel.method.a_type.nbytes
            if spec.a.in_place:
                a_row_stride = args.integer("a.row")
                a = args.pointer("a") + (
                    self._multi * args.integer("a.multi") + self._first_row * a_row_stride + first_k
                )
            b = self._b + self._layout.column_bytes(first_k) * self._layout.width
            yield _KBlock(a, a_row_stride, b, first_k, padded_depth)

    def _direct(self, block: _KBlock, index: int, finisher: str) -> Value:
        """Does whole strips of columns to their end, if it can and they are this output's. Returns how many."""
        f, args, spec, output = self._f, self._args, self._spec, self._spec.outputs[index]
        direct = direct_function(f.module, output_prefix(index), spec.kernel, spec.a, output, spec.prefetch)
        height, width = spec.kernel.out_height, spec.kernel.out_width
        can = (
            self._is_of_output(index)
            & (args.integer("k_block") >= self._k)
            & (self._rows >= height)
            & rows_are_even(args, output_prefix(index), output)
        )
        rows, columns = self._rows // height * height, can.select(self._columns // width * width, 0)
        # The last rows meet each strip while it is in cache.
        at_once = (rows < self._rows).select(f.integer(width), columns)
        with f.loop(0, columns, at_once) as strips:
            operands = block.a, block.a_row_stride, *self._panels(block, strips.index), self._records
            where = self._multi, self._first_row, rows, self._first_column + strips.index, at_once
            f.call(VOID, direct, args.block, *operands, *where, block.depth)
            with f.when(rows < self._rows):
                self._multiply(block, rows, strips.index, strips.index + width)
        with f.when((rows < self._rows) & (columns > 0)):
            self._finish(finisher, rows, f.integer(0), columns)
        return columns

    def _panels(self, block: _KBlock, column: Value) -> tuple[Value, Value]:
        """The first one's address, and their stride."""
        return block.b + column * self._column_bytes, self._column_bytes * self._layout.width

    def _multiply(self, block: _KBlock, row: Value, column: Value, end: Value) -> None:
        """The rows from `row` on, whose sums take the first rows of scratch."""
        a, sums = (block.a + row * block.a_row_stride, block.a_row_stride), (self._sums + column * 4, self._sums_stride)
        sizes = self._rows - row, end - column, block.depth
        multiply = self._scheme.inner(self._args, "multiply")
        self._f.call(VOID, multiply, *a, *self._panels(block, column), *sums, *sizes, block.first_k, self._spare)

    def _finish(self, finisher: str, row: Value, column: Value, end: Value) -> None:
        sums = self._sums + column * 4, self._sums_stride, self._records + row * RECORD_BYTES
        rows, columns = (self._first_row + row, self._rows - row), (self._first_column + column, end - column)
        self._f.call(VOID, finisher, self._args.block, *sums, self._multi, *rows, *columns)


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

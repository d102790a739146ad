"""Walking the rows of A and C, which may have any strides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gemm.ir import Args, Function, Type, Value

# Byte offsets in the record that each row of a block has in scratch.
ROW_ZERO_POINT, ROW_SCALE, ROW_RECIPROCAL, ROW_RECIPROCAL_REST, ROW_SUM, ROW_CROSS_SUM = range(0, 24, 4)


@dataclass(frozen=True)
class Row:
    """The rows of all the batch entries of one multi are numbered as one sequence."""

    index: Value  # in the block
    batch: Value
    m: Value  # in its batch entry

    def following(self, m: Value) -> "Row":
        wraps = (self.m + 1).eq(m)
        return Row(self.index + 1, wraps.select(self.batch + 1, self.batch), wraps.select(m.like(0), self.m + 1))


@contextmanager
def each_row(f: Function, args: Args, first: Value, count: Value, step: int = 1) -> Iterator[Row]:
    m = args.integer("m")
    batch = first // m
    with f.loop(0, count, step, carry=[batch, first - batch * m], nonempty=True) as loop:
        row = Row(loop.index, *loop.carried)
        yield row
        for _ in range(step):
            row = row.following(m)
        loop.carry(row.batch, row.m)


class Tensor:
    """The arguments `name`, `name.multi`, `name.batch`, `name.row` and, if `strided`, `name.column`, all in bytes."""

    def __init__(self, args: Args, name: str, multi: Value, strided: bool = False) -> None:
        self._start = args.pointer(name) + multi * args.integer(f"{name}.multi")
        self._batch_stride, self._row_stride = args.integer(f"{name}.batch"), args.integer(f"{name}.row")
        self._column_stride = args.integer(f"{name}.column") if strided else None

    def row(self, row: Row) -> Value:
        return self._start + (row.batch * self._batch_stride + row.m * self._row_stride)

    def nth_row(self, index: Value) -> Value:
        """Where the rows of all batch entries are evenly spaced."""
        return self._start + index * self._row_stride

    def load(self, row: Value, column: Value, kind: Type) -> Value:
        """Exactly `kind.lanes` elements."""
        if self._column_stride is None:
            return (row + column * kind.element.nbytes).load(kind)
        gathered = row.f.stack(kind.nbytes, 16)
        with row.f.loop(0, kind.lanes, nonempty=True) as lane:
            element = (row + (column + lane.index) * self._column_stride).load(kind.element)
            (gathered + lane.index * kind.element.nbytes).store(element)
        return gathered.load(kind)

    def store(self, row: Value, column: Value, values: Value) -> None:
        element = values.type.element
        if self._column_stride is None:
            (row + column * element.nbytes).store(values)
            return
        spread = row.f.stack(values.type.nbytes, 16)
        spread.store(values)
        with row.f.loop(0, values.type.lanes, nonempty=True) as lane:
            value = (spread + lane.index * element.nbytes).load(element)
            (row + (column + lane.index) * self._column_stride).store(value)

"""A kernel that runs a chain over whole arrays.

A work item is `row_block` rows along the last row axis, by `column_block` columns. The other arguments are
`columns`, the sizes `rows0`, `rows1`, ... of the row axes, the counts `row_blocks` and `column_blocks`, and the
chain's own.
"""

from dataclasses import dataclass

from gemm.ir import VOID, Module, Target, Value, entry_point
from gemm.steps.integers import long_division

from .chain import Chain, run_chain


@dataclass(frozen=True)
class LoopSpec:
    target: Target
    chain: Chain
    row_axes: int

    def build(self) -> Module:
        module = Module(self.target)
        f, args, _, begin, end, _ = entry_point(module)
        *outer_sizes, rows = (args.integer(f"rows{axis}") for axis in range(self.row_axes))
        columns, row_block, column_block = map(args.integer, ("columns", "row_block", "column_block"))
        counts = [*outer_sizes, args.integer("row_blocks"), args.integer("column_blocks")]
        with f.loop(begin, end) as items:
            *outer, row_part, column_part = _digits(items.index, counts)
            first_row, first_column = row_part * row_block, column_part * column_block
            end_column = (first_column + column_block).min(columns)
            with f.loop(first_row, (first_row + row_block).min(rows), nonempty=True) as row:
                run_chain(self.chain, args, [*outer, row.index], first_column, end_column)
        if self.chain.streams:
            f.call(VOID, "llvm.x86.sse.sfence")  # such stores are not ordered by the pool's release
        return module


def _digits(number: Value, bases: list[Value]) -> list[Value]:
    digits = []
    for base in reversed(bases[1:]):
        rest = long_division(number, base) if number.f.target.arch == "hexagon" else number // base
        digits.append(number - rest * base)
        number = rest
    return [number, *reversed(digits)]

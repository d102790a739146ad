"""Lowers a chain of steps with no product to one threaded loop."""

import dataclasses
import math

from gemm.codegen.loop import LoopSpec
from gemm.cpu import Cpu
from gemm.isa import best
from gemm.plan.values import ceil_div, round_up

from .fusion import Group
from .layout import Layout, lay_out
from .program import Launch
from .tensors import Types

_ITEM_ELEMENTS = 8192  # a work item's operands fit in L2, and it takes far longer than handing it out
_STRIDED_COLUMNS = 256  # so that the rows of an item share the cache lines of a transposed operand
_THREAD_WORK = 32768  # elements × cost; less than this is done before another thread would have begun
_MACS_PER_ADDITION = 16  # that a product does in the time of one step on one element
_STREAMED_ROW = 1024  # elements; shorter rows would write too many partial cache lines


def loop_launch(group: Group, types: Types, stored: set[str], cpu: Cpu, row_axes: int | None = None) -> Launch:
    (branch,) = group.branches
    outputs = [name for name in branch.results if name in stored]
    layout = lay_out(branch.steps, types, outputs, row_axes=row_axes)
    *outer, rows = layout.rows
    column_block = _STRIDED_COLUMNS if layout.chain.is_strided and rows > 1 else _ITEM_ELEMENTS
    if (n_multiple := max(step.n_multiple for step in layout.chain.steps)) > 1:
        column_block = round_up(_ITEM_ELEMENTS, n_multiple)
    row_block = max(1, _ITEM_ELEMENTS // max(1, min(layout.columns, column_block)))
    sizes = {f"rows{axis}": size for axis, size in enumerate(layout.rows)}
    sizes |= {"columns": layout.columns, "row_block": row_block, "column_block": column_block}
    sizes |= {"row_blocks": ceil_div(rows, row_block), "column_blocks": ceil_div(layout.columns, column_block)}
    items = math.prod(outer) * sizes["row_blocks"] * sizes["column_blocks"]
    work = math.prod(layout.rows) * layout.columns * layout.chain.cost
    threads = max(1, min(branch.threads or cpu.cores, work // _THREAD_WORK, items))
    traffic = sum(types[name].nbytes for name in (outputs[0], *branch.reads))
    streams = types[outputs[0]].streamable and _should_stream(layout, traffic, cpu)
    spec = LoopSpec(best(cpu).target, dataclasses.replace(layout.chain, streams=streams), len(layout.rows))
    return Launch(group, spec, {**layout.arguments, **sizes}, items, threads, work * _MACS_PER_ADDITION)


def _should_stream(layout: Layout, traffic_bytes: int, cpu: Cpu) -> bool:
    """An x86 core reads each line before it writes it, which is wasted on an output that will not stay in cache.

    L3 is shared with other cores and other data, so only half of it is counted on.
    """
    return (
        cpu.arch == "x86_64"
        and layout.chain.aligns
        and layout.columns >= _STREAMED_ROW
        and traffic_bytes > max(cpu.l3_bytes // 2, 8 * cpu.l2_bytes)
    )

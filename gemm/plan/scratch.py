"""One thread's scratch: a header, a record for each row of a block, the packed block of A, and the int32 sums."""

from typing import NamedTuple

from gemm.isa import Kernel

from .values import Plan, ceil_div, round_up

HEADER_BYTES = 128  # its first word says which block of A is packed here
RECORD_BYTES = 16
PIECE_HEADER_BYTES = 64  # before each operand of one of Strassen's products


class Scratch(NamedTuple):
    packed_at: int
    packed_stride: int  # from one k block of A to the next; 0 if each replaces the last
    spare_at: int  # where Strassen's operands are formed
    sums_at: int
    sums_stride: int
    nbytes: int


def scratch_for(kernel: Kernel, plan: Plan, k: int) -> Scratch:
    """In the order `columns`, every k block of A is kept, for the next block of columns."""
    packed_at = round_up(HEADER_BYTES + plan.m_block * RECORD_BYTES, 128)
    block = round_up(packed_a_bytes(kernel, plan.m_block, plan.k_block), 128)
    keeps_all = plan.order == "columns"
    spare_at = sums_at = packed_at + block * (ceil_div(k, plan.k_block) if keeps_all else 1)
    if kernel.method.levels:  # a block of A as others pack it, and later one operand of B
        depth = plan.k_block + (kernel.isa.layout.k_step << kernel.method.levels)
        sums_at += round_up(2 * depth * max(plan.m_block, kernel.out_width) + 4 * kernel.out_width, 128)
    # An odd number of cache lines, so that the rows of a column of tiles don't all fall in the same cache sets.
    sums_stride = round_up(4 * plan.n_block, 64) | 64
    return Scratch(packed_at, block * keeps_all, spare_at, sums_at, sums_stride, sums_at + plan.m_block * sums_stride)


def packed_a_bytes(kernel: Kernel, rows: int, depth: int) -> int:
    itemsize, levels = kernel.method.a_type.nbytes, kernel.method.levels
    if not levels:
        return rows * depth * itemsize
    part_depth = round_up(depth, kernel.isa.layout.k_step << levels) >> levels
    piece = PIECE_HEADER_BYTES + (kernel.out_height >> levels) * part_depth * itemsize
    return 7**levels * ceil_div(rows, kernel.out_height) * piece

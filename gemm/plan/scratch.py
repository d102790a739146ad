"""One thread's scratch: a header, a record for each row of a block, the packed block of A, and the int32 sums."""

from typing import NamedTuple

from gemm.isa import Kernel
from gemm.spec import Workload

from .values import Plan, ceil_div, round_up

HEADER_BYTES = 128  # its first word says which block of A is packed here
RECORD_BYTES = 32
# Beyond these, finishing tiles in their registers does not repay the time to compile it.
_LEAST_DIRECT_WEIGHTS, _MOST_DIRECT_K, _MOST_DIRECT_STEPS = 4096, 4096, 3


class Scratch(NamedTuple):
    packed_at: int
    packed_stride: int  # from one k block of A to the next; 0 if each replaces the last
    spare_at: int  # for the method's own use
    sums_at: int
    sums_stride: int
    nbytes: int


def goes_direct(kernel: Kernel, workload: Workload, k_block: int) -> bool:
    """Whether whole tiles go from their registers to C, so that their sums never pass through scratch."""
    n, k = workload.problem.n, workload.problem.k
    is_able = kernel.method.finishes_tiles and kernel.out_height > 1 and workload.n_multiple == 1 and k_block >= k
    is_large = n >= kernel.out_width and n * k >= _LEAST_DIRECT_WEIGHTS
    return is_able and is_large and k <= _MOST_DIRECT_K and len(workload.steps) <= _MOST_DIRECT_STEPS


def scratch_for(kernel: Kernel, plan: Plan, k: int) -> Scratch:
    """In the order `columns`, every k block of A is kept, for the next block of columns."""
    packed_at = round_up(HEADER_BYTES + plan.m_block * RECORD_BYTES, 128)
    block = round_up(kernel.method.packed_a_bytes(kernel, plan.m_block, plan.k_block), 128)
    keeps_all = plan.order == "columns"
    spare_at = packed_at + block * (ceil_div(k, plan.k_block) if keeps_all else 1)
    sums_at = spare_at + round_up(kernel.method.spare_bytes(kernel, plan.m_block, plan.k_block), 128)
    # An odd number of cache lines, so that the rows of a column of tiles don't all fall in the same cache sets.
    sums_stride = round_up(4 * plan.n_block, 64) | 64
    return Scratch(packed_at, block * keeps_all, spare_at, sums_at, sums_stride, sums_at + plan.m_block * sums_stride)

"""One thread's scratch: a header, a record for each row of a block, the packed block of A, and the int32 sums."""

from typing import NamedTuple

from gemm.isa import Kernel

from .values import round_up

HEADER_BYTES = 128  # its first word says which block of A is packed here
RECORD_BYTES = 16


class Scratch(NamedTuple):
    packed_at: int
    sums_at: int
    sums_stride: int
    nbytes: int


def scratch_for(kernel: Kernel, m_block: int, n_block: int, k_block: int) -> Scratch:
    packed_at = round_up(HEADER_BYTES + m_block * RECORD_BYTES, 128)
    sums_at = round_up(packed_at + m_block * k_block * kernel.method.a_type.nbytes, 128)
    # An odd number of cache lines, so that the rows of a column of tiles don't all fall in the same cache sets.
    sums_stride = round_up(4 * n_block, 64) | 64
    return Scratch(packed_at, sums_at, sums_stride, sums_at + m_block * sums_stride)

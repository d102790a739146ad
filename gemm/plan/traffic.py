"""The bytes that a plan brings into each cache.

Each use of some data has a distance: the bytes that the thread has touched since it last used them. They miss a cache
that is smaller than that distance. `python -m bench.arm.blocking` checks this against simulated caches.
"""

from typing import NamedTuple

from gemm.cpu import Cpu
from gemm.ir import CACHE_LINE
from gemm.isa import Kernel
from gemm.spec import Workload

from .rates import l2_share
from .scratch import goes_direct
from .values import Plan, ceil_div, round_up

_COLUMN_BYTES = 12  # of the terms and scales that finish one column
_ALWAYS = 1e30

Misses = tuple[float, float, float]  # the bytes that miss L1, L2 and L3


class Traffic(NamedTuple):
    """Of one call, and all of its threads."""

    l1_bytes: int  # into L1
    l2_bytes: int  # into L2
    memory_bytes: int  # from memory


class Flows(NamedTuple):
    """The traffic, by how well a core can hide it."""

    b_first: Misses  # one pass over B
    b_again: Misses  # the passes for further blocks of rows
    operands: Misses  # A and C where the caller has them, and the packing of A
    inner: Misses  # packed A, the sums, and a strip of B for its later tiles


class Walk(NamedTuple):
    """How a plan goes through a product."""

    row_blocks: int
    column_blocks: int
    k_blocks: int
    items: int
    threads: int  # that have an item
    packs: float  # how often each block of A is packed; 0 if it is read in place
    direct: float  # the share of the sums that go from their registers straight to C

    @classmethod
    def of(cls, workload: Workload, kernel: Kernel, plan: Plan) -> "Walk":
        problem = workload.problem
        row_blocks, column_blocks = -(-problem.rows // plan.m_block), -(-problem.n // plan.n_block)
        k_blocks, items = -(-problem.k // plan.k_block), problem.multi * row_blocks * column_blocks
        threads, packs = min(plan.threads, items), column_blocks
        if not plan.pack_a and can_leave_a_in_place(workload, kernel):
            packs = 0
        elif plan.order == "columns" or row_blocks == k_blocks == 1:
            packs = min(packs, ceil_div(threads, row_blocks * problem.multi))
        return cls(
            row_blocks,
            column_blocks,
            k_blocks,
            items,
            threads,
            packs,
            direct_share(workload, kernel) if k_blocks == 1 else 0,
        )


def can_leave_a_in_place(workload: Workload, kernel: Kernel) -> bool:
    """A is what the kernel multiplies, in whole steps, and no sums of its rows are needed."""
    is_as_packed = workload.a_dtype == ("int8" if kernel.method.a_signed else "uint8")
    has_whole_steps = workload.problem.k % kernel.isa.layout.k_step == 0
    return kernel.can_read_a_in_place and is_as_packed and has_whole_steps and workload.encoding.zero_points == "none"


def direct_share(workload: Workload, kernel: Kernel) -> float:
    """Where K is one block: the last rows and columns, which are no whole tile, go through scratch all the same."""
    if not goes_direct(kernel, workload, workload.problem.k):
        return 0
    rows, n = workload.problem.rows, workload.problem.n
    return (1 - rows % kernel.out_height / rows) * (1 - n % kernel.out_width / n)


def missed(distance: float, cache_bytes: float) -> float:
    """A cache's sets fill unevenly, so it begins to spill before it is full, and keeps some lines after."""
    share = 2 * distance / cache_bytes - 1.5
    return 0.0 if share <= 0 else 1.0 if share >= 1 else share


def activation_bytes(workload: Workload) -> int:
    """Of A and C."""
    problem = workload.problem
    return problem.multi * problem.rows * (problem.k * workload.a_itemsize + problem.n * workload.c_itemsize)


def outer_bytes(cpu: Cpu, threads: int) -> int:
    """What these threads' L2s and the L3 hold together."""
    return cpu.l3_bytes + min(threads, cpu.cores) * l2_share(cpu, threads)


def traffic_of(workload: Workload, kernel: Kernel, plan: Plan, cpu: Cpu) -> Traffic:
    return Traffic(*map(round, _added(*flows(workload, kernel, plan, Walk.of(workload, kernel, plan), cpu))))


def flows(workload: Workload, kernel: Kernel, plan: Plan, walk: Walk, cpu: Cpu) -> Flows:
    problem, method, layout = workload.problem, kernel.method, kernel.isa.layout
    multi, rows, n, k = problem.multi, problem.rows, problem.n, problem.k
    row_blocks, column_blocks, k_blocks, items, threads, packs, direct = walk
    by_columns = plan.order == "columns" or row_blocks == 1
    keeps_a = plan.order == "columns" or k_blocks == 1
    a_itemsize, c_itemsize = workload.a_itemsize, workload.c_itemsize

    # The bytes of one of each thing, from the smallest to the largest.
    m_block, n_block = rows / row_blocks, n / column_blocks
    depth, strips = round_up(min(plan.k_block, k), layout.k_step), -(-n // kernel.out_width)
    whole_a_tile, b_strip = method.operand_bytes(kernel, depth)
    a_tile = whole_a_tile * min(m_block / kernel.out_height, 1)
    a_block = method.packed_a_bytes(kernel, plan.m_block, depth) * m_block / plan.m_block
    a_rows, sums, c_block = (
        m_block * k * a_itemsize,
        4 * m_block * n_block * (1 - direct),
        m_block * n_block * c_itemsize,
    )
    b_column = layout.column_bytes(round_up(k, layout.k_step)) + _COLUMN_BYTES
    b_block, b_whole = n_block * b_column, n * b_column
    a_held = a_block * (k_blocks if keeps_a else 1) if packs else 0
    a_whole, c_whole = rows * k * a_itemsize, rows * n * c_itemsize

    # What a thread touches in one strip, in one k block, in one item, and in the whole call.
    packs_each_item = packs == column_blocks
    in_strip = a_block + b_strip + m_block * max(4 * kernel.out_width * (1 - direct), CACHE_LINE)
    in_k_block = a_block + (b_block + a_rows * packs_each_item) / k_blocks + sums
    in_item = a_held + a_rows * (packs_each_item or not packs) + b_block + sums + c_block
    if by_columns:
        b_owners = min(threads / multi, row_blocks)
        a_owners = min(threads / multi / row_blocks, column_blocks)
        between_bs, between_as = b_whole + a_held + a_rows + sums + c_block * column_blocks, in_item
    else:
        b_owners = min(threads / multi / column_blocks, row_blocks)
        a_owners = min(threads / multi, column_blocks)
        between_bs, between_as = in_item, a_whole + a_held + b_block + sums + c_block * row_blocks
    b_owners, a_owners = max(b_owners, 1), max(a_owners, 1)  # the threads that each have a copy
    scratch = a_held + sums
    in_call = multi * (b_whole * b_owners + a_whole * a_owners + c_whole) / threads + scratch
    in_all_threads = multi * (b_whole + a_whole + c_whole) + threads * scratch

    # Each flow is a list of (bytes, distance). What threads share comes from memory once for all of them.
    a_reads = max(packs, 1)
    packed, all_sums = (
        multi * row_blocks * k_blocks * a_block,
        4 * multi * rows * n * method.costs.sums_passes * (1 - direct),
    )
    rereads = multi * (-(-rows // kernel.out_height) - row_blocks) * b_whole * method.costs.b_reads
    between_packs = in_k_block if not keeps_a else in_item if packs_each_item else between_bs
    inner = (
        (rereads, a_tile + b_strip),
        (packed * (strips - column_blocks), in_strip),
        (packed * packs, (a_block + a_rows / k_blocks) * 0.75 + b_strip),  # its first strip after that
        (packed * (column_blocks - a_reads), in_item if by_columns else between_as),
        (all_sums * (k_blocks - 1), in_k_block),
        (all_sums, (in_k_block + sums + c_block) / 2 if k_blocks == 1 else sums + c_block + in_k_block / 2),
        (all_sums, (in_k_block + sums + c_block) / 2 if items > threads else in_call),
        (multi * (rows - row_blocks) * n * _COLUMN_BYTES * (1 - direct), n_block * (_COLUMN_BYTES + 4 + c_itemsize)),
        (multi * c_whole * direct * (CACHE_LINE / (kernel.out_width * c_itemsize) - 1), in_strip),  # a line of C again
    )
    l1, l2, outer = cpu.l1_bytes, l2_share(cpu, threads), outer_bytes(cpu, threads)
    l3 = outer / threads
    inner_l1 = inner_l2 = inner_l3 = 0.0
    for nbytes, distance in inner:
        if nbytes > 0 and (share := missed(distance, l1)):
            inner_l1 += nbytes * share
            if share := min(share, missed(distance, l2)):
                inner_l2 += nbytes * share
                inner_l3 += nbytes * min(share, missed(distance, l3))

    def uses(nbytes: float, distance: float, shared_distance: float, sharers: float = 1) -> Misses:
        if not nbytes or not (past_l1 := missed(distance, l1)):
            return 0, 0, 0
        past_l2 = min(past_l1, missed(distance, l2))
        return nbytes * past_l1, nbytes * past_l2, nbytes * min(past_l2, missed(shared_distance, outer) / sharers)

    b_bytes, a_bytes = multi * b_whole, multi * a_whole
    b_first = uses(b_bytes, _ALWAYS, _ALWAYS) if workload.cold else uses(b_bytes, in_call, in_all_threads)
    b_copies = uses(b_bytes * (b_owners - 1), _ALWAYS if workload.cold else in_call, 0)
    b_again = uses(b_bytes * (row_blocks - b_owners), between_bs, between_bs * threads / b_owners, b_owners)
    operands = (
        uses(packed * packs, between_packs, between_packs * threads),  # as it is written
        uses(a_bytes + multi * c_whole, in_call, in_all_threads),
        uses(a_bytes * (min(a_owners, a_reads) - 1), in_call, 0),
        uses(a_bytes * max(a_reads - a_owners, 0), between_as, between_as * threads / a_owners, a_owners),
        uses(a_bytes * a_reads * (a_itemsize > 1), a_rows, a_rows * threads),  # a float row's range is found first
    )
    return Flows(b_first, _added(b_copies, b_again), _added(*operands), (inner_l1, inner_l2, inner_l3))


def _added(*parts: Misses) -> Misses:
    l1, l2, l3 = zip(*parts, strict=True)
    return sum(l1), sum(l2), sum(l3)

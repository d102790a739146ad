"""The kernel and the blocks that the library takes by itself."""

from dataclasses import dataclass

from numpy import float32

from gemm.spec import Problem
from gemm.spec.errors import BadValueError

from ..arm_gemm import n_block_for_l2
from ..values import Tile, ceil_div, round_up
from .kernels import KERNELS, MODELS, Driver, Kernel

BUILT_IN_L1_BYTES, BUILT_IN_L2_BYTES = 32 << 10, 256 << 10


@dataclass(frozen=True)
class Call:
    """All that the library's choice depends on."""

    problem: Problem
    cpu_model: str
    features: frozenset[str]
    threads: int = 1
    signed: bool = True  # int8 or uint8, for A, B and C alike
    per_channel: bool = True  # a multiplier for each column
    symmetric: bool = True  # B's zero point is 0
    left_shift: bool = False  # some shift is positive

    def __post_init__(self) -> None:
        if self.cpu_model not in MODELS:
            raise BadValueError("cpu_model", f"must be one of {', '.join(MODELS)}")
        for field, value in (vars(self.problem) | {"threads": self.threads}).items():
            if not 1 <= value < 1 << 32:
                raise BadValueError(field, "must be between 1 and 2^32 - 1 for Compute Library")
        if self.problem.macs >= 1 << 64:
            raise BadValueError("m × n × k × batch × multi", "must be below 2^64 for Compute Library")


@dataclass(frozen=True)
class Selection:
    kernel: Kernel
    inner_block_size: int
    outer_block_size: int
    estimates: dict[str, int]  # the library's guess at cycles, for each eligible kernel; 0 means "take this one"


def select(call: Call) -> Selection:
    scored = [(kernel, _estimate(kernel, call)) for kernel in KERNELS if _eligible(kernel, call)]
    kernel, _ = min(scored, key=lambda pair: pair[1])
    problem, tile = call.problem, kernel.tile
    inner = problem.k if kernel.driver is Driver.SMALL_K else round_up(problem.k, tile.k_unroll)
    if kernel.driver in (Driver.FUSED, Driver.HYBRID):
        outer = hybrid_n_block(problem, tile, call.threads, call.symmetric)
    elif threads_share_columns(kernel, call):
        outer = round_up(problem.n, tile.out_width)
    else:
        outer = n_block_for_l2(problem.n, tile, inner * kernel.operand_bytes, BUILT_IN_L2_BYTES)
    return Selection(kernel, inner, outer, {each.name(call.signed): cycles for each, cycles in scored})


def hybrid_n_block(problem: Problem, tile: Tile, threads: int, symmetric: bool) -> int:
    """The n block of GemmHybridIndirect, which looks at no cache. Where it is N, it need not be whole tiles."""
    if problem.n <= 64 or problem.m // problem.n > 155:
        return problem.n
    if not symmetric:  # each block sums A's rows again, so there are as few as keep the threads busy
        return n_block_for_threads(problem, tile, threads)
    return tile.out_width * (3 if problem.k <= 128 and threads <= 16 else 1)


def n_block_for_threads(problem: Problem, tile: Tile, threads: int) -> int:
    """The widest block that leaves a work item for each thread."""
    blocks = ceil_div(threads, _row_tiles(problem, tile) * problem.multi)
    return problem.n if blocks == 1 else round_up(ceil_div(problem.n, blocks), tile.out_width)


def threads_share_columns(kernel: Kernel, call: Call) -> bool:
    """The interleaved driver splits columns among threads where rows split unevenly, and then has no n block."""
    if kernel.driver is not Driver.INTERLEAVED or call.threads == 1:
        return False
    rows = _row_tiles(call.problem, kernel.tile)
    return call.threads > rows or 100 * round_up(rows, call.threads) // rows > 120


def _row_tiles(problem: Problem, tile: Tile) -> int:
    return ceil_div(problem.m, tile.out_height) * problem.batch


def _eligible(kernel: Kernel, call: Call) -> bool:
    m, n, k = call.problem.m, call.problem.n, call.problem.k
    if kernel.feature and kernel.feature not in call.features:
        return False
    if not kernel.k_above < k <= (kernel.k_at_most or k):
        return False
    if kernel.driver is Driver.FUSED:
        suits = call.signed and call.symmetric if "qs" in kernel.int8_name else not call.per_channel
        return suits and not call.left_shift
    if kernel.driver is Driver.SMALL_K:
        return "i8mm" not in call.features and n % 4 == 0
    if kernel.operand_bytes == 2:
        return call.cpu_model == "A53" and (m > 28 or m % 8 > 4 if call.signed else m > 4)
    return True


def _estimate(kernel: Kernel, call: Call) -> int:
    """In float32 and in the library's order, since close calls turn on the rounding."""
    if not kernel.speeds:
        return 0
    problem, tile = call.problem, kernel.tile
    speeds = [float32(speed) for speed in kernel.speeds_on(call.cpu_model, call.signed)]
    products = problem.batch * problem.multi
    rows = products * problem.m
    padded_n, padded_k = round_up(problem.n, tile.out_width), round_up(problem.k, tile.k_unroll)

    if kernel.driver is Driver.INTERLEAVED:
        padded_rows = products * round_up(problem.m, tile.out_height)
        work = (padded_rows * padded_n * padded_k, padded_rows * padded_k, rows * padded_n)
        multiply, prepare, merge = (float32(amount) / speed for amount, speed in zip(work, speeds, strict=True))
        cycles = multiply + prepare + merge
        parallelism = float32(_row_tiles(problem, tile)) * float32(0.9)
        return int(cycles * (float32(call.threads) / parallelism) if parallelism < call.threads else cycles)

    cycles = float32(rows * padded_n * padded_k) / speeds[0]
    if problem.n < 32 and problem.n != 16:
        cycles *= float32(1.15)
    if kernel.driver is Driver.HYBRID:
        cycles += float32(rows * problem.n) / speeds[1]
    return int(cycles)

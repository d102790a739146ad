"""The blocking of arm_gemm's GemmHybridQuantizedInline, for one-byte operands.

Compute Library v24.11 no longer uses that driver; `gemm.plan.acl` describes the ones that it does use.
"""

from dataclasses import dataclass

from gemm.spec import Problem
from gemm.spec.errors import BadValueError

from .values import Tile, ceil_div, round_up

RULES = ("arm_gemm", "arm_gemm_l1")

Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class Blocking:
    k_block: int
    n_block: int
    window: Window
    packed_bytes: int
    warnings: tuple[str, ...] = ()


def blocking(rule: str, problem: Problem, tile: Tile, l1_bytes: int, l2_bytes: int) -> Blocking:
    """`arm_gemm` takes the whole K, as shipped; `arm_gemm_l1` runs the code after its early return."""
    if rule not in RULES:
        raise BadValueError("rule", f"must be {' or '.join(RULES)}, not {rule!r}")
    k_block = problem.k if rule == "arm_gemm" else _k_block_for_l1(problem.k, tile, l1_bytes)
    n_block = n_block_for_l2(problem.n, tile, k_block, l2_bytes)
    warnings = []
    if _room(tile, k_block, l2_bytes) < 0:
        warnings.append(
            f"One panel each of A and B at k_block {k_block} overfills 90% of l2_bytes {l2_bytes}. There arm_gemm's "
            f"unsigned arithmetic wraps, and can divide by zero; n_block is one tile, {n_block}, instead."
        )
    elif 9 * l2_bytes >= 1 << 32:
        warnings.append(f"9 × l2_bytes {l2_bytes} wraps in arm_gemm's 32-bit arithmetic; n_block uses the true value.")
    return Blocking(k_block, n_block, window(problem, tile, n_block), packed_bytes(problem, tile), tuple(warnings))


def window(problem: Problem, tile: Tile, n_block: int) -> Window:
    """The work items: row tiles, batches, column blocks and multis, the first fastest."""
    return ceil_div(problem.m, tile.out_height), problem.batch, ceil_div(problem.n, n_block), problem.multi


def packed_bytes(problem: Problem, tile: Tile) -> int:
    panels = round_up(problem.n, tile.out_width) * round_up(problem.k, tile.k_unroll)
    return problem.multi * (4 * problem.n + panels)


def n_block_for_l2(n: int, tile: Tile, column_bytes: int, l2_bytes: int) -> int:
    """Even blocks of whole tiles, each as wide as L2 has room for, and never less than one tile."""
    tiles = max(_room(tile, column_bytes, l2_bytes) // column_bytes // tile.out_width, 1)
    return _even_block(n, tiles * tile.out_width, tile.out_width)


def _room(tile: Tile, column_bytes: int, l2_bytes: int) -> int:
    return 9 * l2_bytes // 10 - column_bytes * (tile.out_width + tile.out_height)


def _k_block_for_l1(k: int, tile: Tile, l1_bytes: int) -> int:
    steps = max(l1_bytes // 2 // max(tile.out_width, tile.out_height) // tile.k_unroll, 1)
    return _even_block(k, steps * tile.k_unroll, tile.k_unroll)


def _even_block(total: int, largest: int, multiple: int) -> int:
    return round_up(ceil_div(total, ceil_div(total, largest)), multiple)

"""Blocks for the real caches, and which values of GemmConfig are safe to pass."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from gemm.spec.errors import BadValueError

from ...cpu import Cpu
from ..arm_gemm import n_block_for_l2
from ..values import Tile, round_up
from .kernels import Driver, Kernel
from .selection import (
    BUILT_IN_L1_BYTES,
    BUILT_IN_L2_BYTES,
    Call,
    Selection,
    n_block_for_threads,
    select,
    threads_share_columns,
)


@dataclass(frozen=True)
class Blocks:
    """Named as in arm_gemm::GemmConfig, where 0 leaves the choice to the library."""

    inner_block_size: int = 0  # of K
    outer_block_size: int = 0  # of N


@dataclass(frozen=True)
class Outcome:
    """What the library would make of an override."""

    safe: bool
    inner_block_size: int
    outer_block_size: int


@dataclass(frozen=True)
class Advice:
    kernel: str
    driver: Driver
    tile: Tile
    inner_block_size: int
    outer_block_size: int
    estimates: dict[str, int]
    uses_caches: bool  # whether the library's built-in cache sizes had a part in its blocks
    real_caches: Blocks
    safe_override: Blocks
    override: Outcome | None  # of the caller's own values
    warnings: tuple[str, ...]  # values that corrupt the output
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def advise(call: Call, cpu: Cpu, override: Blocks | None = None) -> Advice:
    """`cpu` gives the real caches, and nothing else."""
    chosen = select(call)
    kernel = chosen.kernel
    l2_share = cpu.l2_bytes // min(call.threads, cpu.l2_sharers)
    real = Blocks(chosen.inner_block_size, _real_outer(chosen, call, l2_share))
    unchanged = min(real.outer_block_size, call.problem.n) == min(chosen.outer_block_size, call.problem.n)
    uses_caches = kernel.driver in (Driver.INTERLEAVED, Driver.SMALL_K) and not threads_share_columns(kernel, call)
    outcome = _outcome(chosen, call, override) if override else None
    warnings = _hazards(kernel, call)
    if outcome and not outcome.safe:
        warnings.insert(0, "The given override makes the library write wrong output. Pass safe_override instead.")
    return Advice(
        kernel=kernel.name(call.signed),
        driver=kernel.driver,
        tile=kernel.tile,
        inner_block_size=chosen.inner_block_size,
        outer_block_size=chosen.outer_block_size,
        estimates=chosen.estimates,
        uses_caches=uses_caches,
        real_caches=real,
        safe_override=Blocks(0, 0 if unchanged else real.outer_block_size),
        override=outcome,
        warnings=tuple(warnings),
        notes=tuple(_notes(kernel, call, cpu, l2_share, uses_caches)),
    )


def _real_outer(chosen: Selection, call: Call, l2_bytes: int) -> int:
    """The library's own L2 formula with the real size. K stays whole, as no quantized kernel can split it."""
    kernel, problem = chosen.kernel, call.problem
    if threads_share_columns(kernel, call):
        return chosen.outer_block_size
    outer = n_block_for_l2(problem.n, kernel.tile, chosen.inner_block_size * kernel.operand_bytes, l2_bytes)
    if kernel.driver is Driver.INTERLEAVED:  # its threads split rows, so the block takes no work from them
        return outer
    return min(outer, round_up(n_block_for_threads(problem, kernel.tile, call.threads), kernel.tile.out_width))


def _outcome(chosen: Selection, call: Call, override: Blocks) -> Outcome:
    kernel, problem, width = chosen.kernel, call.problem, chosen.kernel.tile.out_width
    inner, outer = chosen.inner_block_size, chosen.outer_block_size
    asked_inner, asked_outer = override.inner_block_size, override.outer_block_size
    if min(asked_inner, asked_outer) < 0:
        raise BadValueError("override", "must not hold a negative block size")
    if kernel.driver is Driver.SMALL_K:
        return Outcome(True, inner, max(asked_outer // width, 1) * width if asked_outer else outer)
    if kernel.driver is not Driver.INTERLEAVED:
        outer = asked_outer or outer
        return Outcome(outer % width == 0 or outer >= problem.n, inner, outer)
    inner = round_up(asked_inner, kernel.tile.k_unroll) or inner
    if not threads_share_columns(kernel, call):
        automatic = n_block_for_l2(problem.n, kernel.tile, inner * kernel.operand_bytes, BUILT_IN_L2_BYTES)
        outer = round_up(asked_outer, width) or automatic
    return Outcome(inner >= problem.k, inner, outer)


def _hazards(kernel: Kernel, call: Call) -> list[str]:
    tile, problem = kernel.tile, call.problem
    if kernel.driver in (Driver.FUSED, Driver.HYBRID) and problem.n > 1:
        return [
            f"An outer_block_size below {problem.n} that is not a multiple of {tile.out_width} gives wrong output, "
            "with no error."
        ]
    last_wrong = round_up(problem.k, tile.k_unroll) - tile.k_unroll
    if kernel.driver is Driver.INTERLEAVED and last_wrong:
        return [f"An inner_block_size from 1 to {last_wrong} splits K and gives wrong output, with no error."]
    return []


def _notes(kernel: Kernel, call: Call, cpu: Cpu, l2_share: int, uses_caches: bool) -> list[str]:
    notes = []
    if uses_caches:
        notes.append(
            f"The library assumes {BUILT_IN_L1_BYTES >> 10} KiB of L1 and {BUILT_IN_L2_BYTES >> 10} KiB of L2 on "
            "every CPU. Only L2 has a part in these blocks."
        )
    elif kernel.driver is Driver.INTERLEAVED:
        notes.append(f"With {call.threads} threads the library splits the columns, and ignores outer_block_size.")
    else:
        notes.append("The library chooses this kernel's blocks from the shape and the threads, not from any cache.")
    if kernel.driver is not Driver.INTERLEAVED:
        notes.append("This kernel ignores inner_block_size.")
    origin = "as given" if cpu.cache_source == "caller" else f"{cpu.name}, from {cpu.cache_source}"
    notes.append(
        f"real_caches is for {l2_share / 1024:g} KiB of L2 per thread ({origin}). "
        "It is a prediction: time it before you keep it."
    )
    if cpu.arch != "aarch64" and cpu.cache_source != "caller":
        notes.append("Those are not an Arm CPU's caches. Give cpu or l2_bytes for the one that you deploy on.")
    if call.features & {"sve", "sme2"}:
        notes.append("This is the choice of a build without SVE and SME. A build with them may take another kernel.")
    return notes

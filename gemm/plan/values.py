"""A plan, and its tile."""

from dataclasses import dataclass, field
from typing import Any

from gemm.isa import Kernel

MOST_THREADS = 1024


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


@dataclass(frozen=True)
class Tile:
    """The part of C that a kernel holds in registers, and the depth that it takes in one step."""

    out_height: int
    out_width: int
    k_unroll: int

    @classmethod
    def of(cls, kernel: Kernel) -> "Tile":
        return cls(kernel.out_height, kernel.out_width, kernel.isa.layout.k_step)


@dataclass(frozen=True)
class Plan:
    """How a product is computed. No field changes the result."""

    kernel: str  # instruction set, method and tile, such as neon_dot_6x16
    k_block: int
    n_block: int
    m_block: int  # rows in one work item: consecutive row tiles, merged
    threads: int
    order: str = "rows"  # which a thread walks first: "rows" keeps a block of B in cache, "columns" a block of A
    pack_a: bool = True  # False reads A where it lies, if the kernel and the call allow it
    prefetch: int = 0  # bytes ahead in B; 0 leaves it to the hardware
    source: str = field(default="model", compare=False)  # model, arm_gemm, arm_gemm_l1, tuned or caller
    warnings: tuple[str, ...] = field(default=(), compare=False)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"warnings": list(self.warnings)}

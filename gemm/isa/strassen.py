"""Strassen's recursion around another method, as the planner sees it. `codegen/strassen.py` writes its code."""

from dataclasses import dataclass, replace
from functools import cached_property

from gemm.ir import I16, Type

from .description import Costs, Kernel, Limits, Method

PIECE_HEADER_BYTES = 64  # before each operand of one of the products


@dataclass(frozen=True, kw_only=True)
class Strassen(Method):
    """Each level halves a tile and a k block, and has 7 products with 12 terms among them."""

    around: Method  # for a 16-bit A
    levels: int
    a_type: Type = I16

    @property
    def inner(self) -> Method:
        return replace(self.around, lowered=self.lowered)

    @cached_property
    def costs(self) -> Costs:
        plain, terms, products, parts = Costs(), 3**self.levels, 7**self.levels, 4**self.levels
        return Costs(
            packed_value=plain.packed_value + 0.14 * terms,
            packed_row=plain.packed_row * (1 + 3.5**self.levels / 2),
            formed_value=0.08 * terms,
            formed_strip=60 * products,
            tile=plain.tile * products,
            stored_vector=parts,
            sums_passes=terms,
            multiplies=products / 8**self.levels,
            b_reads=2 * products / parts,
        )

    @cached_property
    def limits(self) -> Limits:
        # Two levels take half a second to compile.
        return Limits(parts=1 << self.levels, forms_b=True, by_default=self.levels < 2)

    def efficiency(self, height: int, width: int) -> float:
        return self.around.efficiency(height >> self.levels, width >> self.levels) * (8 / 7) ** self.levels

    def packed_a_bytes(self, kernel: Kernel, rows: int, depth: int) -> int:
        part_depth = (depth + -depth % kernel.k_multiple) >> self.levels
        piece = PIECE_HEADER_BYTES + 2 * (kernel.out_height >> self.levels) * part_depth
        return 7**self.levels * -(-rows // kernel.out_height) * piece

    def spare_bytes(self, kernel: Kernel, rows: int, depth: int) -> int:
        """For a block of A as others pack it, and later for one operand of B."""
        return 2 * (depth + kernel.k_multiple) * max(rows, kernel.out_width) + 4 * kernel.out_width

    def operand_bytes(self, kernel: Kernel, depth: int) -> tuple[int, int]:
        """One part of each at a time, both widened."""
        return 2 * depth * kernel.out_height >> 2 * self.levels, 2 * depth * kernel.out_width >> 2 * self.levels


def strassen(around: Method, levels: int) -> Strassen:
    """With the tiles of `around`, doubled each way at each level."""
    tiles = tuple((height << levels, width << levels) for height, width in around.tiles)
    name = "strassen" if levels == 1 else f"strassen{levels}"
    return Strassen(name=name, tiles=tiles, lanes=around.lanes, row_step=tiles[0][0], around=around, levels=levels)

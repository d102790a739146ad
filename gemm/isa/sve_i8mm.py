"""SVE's `smmla`: NEON's two methods, with two rows of A repeated in each 128 bits of a longer register."""

from gemm.cpu import Cpu
from gemm.ir import Target

from . import sve
from .arm import macs_per_cycle, whole_panels
from .description import Isa, Layout
from .neon_i8mm import SingleRows, Squares

NEEDS = sve.NEEDS | {"svei8mm"}
_SHAPES = ((6, 4), (12, 2), (8, 2), (4, 4), (2, 8))  # rows, and vectors in each row of sums

runs_on = sve.runs_on


def describe(cpu: Cpu) -> Isa:
    lanes = sve.lanes_of(cpu)
    layout = Layout(width=max(lanes, 16), depth=8)
    dot = macs_per_cycle(cpu, "sve", 8 * lanes)
    peak = macs_per_cycle(cpu, "svei8mm", 2 * dot)
    tiles = whole_panels(((rows, vectors * lanes) for rows, vectors in _SHAPES), layout.width)
    one_row = ((1, 48), (1, 32)) if lanes == 4 else ((1, 8 * lanes), (1, 4 * lanes))  # several panels stream at once
    return Isa(
        name="sve_i8mm",
        needs=NEEDS,
        target=Target.of(cpu, {"neon"}),
        layout=layout,
        methods=(
            Squares(tiles=tiles, lanes=lanes, sve_lanes=lanes, in_order=cpu.in_order),
            SingleRows(tiles=one_row, lanes=lanes // 2, sve_lanes=lanes, speed=dot / peak, in_order=cpu.in_order),
        ),
        macs_per_cycle=peak,
    )

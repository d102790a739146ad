"""RoPE's sines and cosines, and the turn of a vector of pairs.

Angles are fixed-point fractions of a turn, so that whole turns fall away as an int32 product wraps. The error is
below 2⁻²⁴ turns at any int32 position, with no float64 in the kernel.
"""

import math
from collections.abc import Sequence

import numpy as np

from gemm.ir import F32, I32, Args, Value
from gemm.ir.vector_math import cos_sin
from gemm.plan.values import round_up
from gemm.spec.rope import Frequencies

_TABLE_MULTIPLE = 64  # pairs; a whole number of vectors on every target


def frequency_table(frequencies: Frequencies) -> np.ndarray:
    """Rows of int32: 2⁻³² turns for each step of position, the fraction that is left as float32, and the section."""
    pairs = len(frequencies.radians)
    turns = frequencies.radians / (2 * math.pi)
    units = (turns - np.rint(turns)) * 2.0**32
    whole = np.rint(units)
    table = np.zeros((3, round_up(pairs, _TABLE_MULTIPLE)), np.int32)
    table[:, :pairs] = (
        whole.astype(np.int64).astype(np.int32),
        (units - whole).astype(np.float32).view(np.int32),
        frequencies.section,
    )
    return table


def angles_bytes(pairs: int, adjacent: bool) -> int:
    return 2 * round_up(pairs, _TABLE_MULTIPLE) * (8 if adjacent else 4)


class Angles:
    """One token's scaled cosines and sines, for all its heads to read.

    They are on the stack, except on Hexagon: its threads have small stacks, and its vector unit is fastest on memory
    that only the caller can claim (VTCM). There the argument `angles` points to `angles_bytes` of the caller's scratch.

    With `adjacent` pairs there is an entry for each channel, and the sine of a pair's first channel is negated.
    """

    def __init__(self, args: Args, positions: Sequence[Value], pairs: int, adjacent: bool) -> None:
        f = args.block.f
        lanes, padded = math.gcd(f.target.lanes, _TABLE_MULTIPLE), round_up(pairs, _TABLE_MULTIPLE)
        entry_bytes = 8 if adjacent else 4
        nbytes = angles_bytes(pairs, adjacent)
        self._cos = args.pointer("angles") if f.target.arch == "hexagon" else f.stack(nbytes, align=64)
        self._sin = self._cos + nbytes // 2
        table, magnitude = args.pointer("frequencies"), args.real("magnitude").splat(lanes)
        first, *others = (position.splat(lanes) for position in positions)
        with f.loop(0, pairs, lanes, nonempty=True) as loop:
            entry, position = table + loop.index * 4, first
            for section, other in enumerate(others, 1):
                position = (entry + 8 * padded).load(I32 * lanes).eq(section).select(other, position)
            fraction = (entry + 4 * padded).load(F32 * lanes) * position.to(F32)
            cos, sin = (part * magnitude for part in cos_sin(entry.load(I32 * lanes) * position + fraction.to(I32)))
            if adjacent:
                zipped = [lane + side for lane in range(lanes) for side in (0, lanes)]
                cos, sin = cos.shuffle(zipped, cos), (-sin).shuffle(zipped, sin)
            (self._cos + loop.index * entry_bytes).store(cos)
            (self._sin + loop.index * entry_bytes).store(sin)

    def at(self, channel: Value, lanes: int) -> tuple[Value, Value]:
        return (self._cos + channel * 4).load(F32 * lanes), (self._sin + channel * 4).load(F32 * lanes)

"""How B is stored."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Encoding:
    dtype: str = "int8"  # of B as it was given
    zero_points: str = "none"  # none (the middle of the type), layer or column
    bits: int = 8
    group: int = 0  # values of K that share a scale; 0 is the whole column

    def nbytes(self, weights: int) -> int:
        """What a call reads for this many weights."""
        return weights * self.bits // 8


INT8 = Encoding()

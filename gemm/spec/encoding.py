"""How B is stored.

Every format with a scale for each group of K is brought to one inner form:

    weight = scale × multiplier × (code − zero point) + offset × offset multiplier

Codes, zero points and multipliers are small integers. A format leaves out the parts that it does not have.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .errors import BadTypeError, BadValueError

A_GROUP = 32  # values of a row of A that share a scale, unless the caller asks for more
WHOLE_ROW = 1 << 22  # an `a_group` that no row is longer than
MOST_GROUP = 256  # a longer group is stored as several, which keeps every integer sum exact in float32
LEAST_PEAK = 2.0**-60  # of a group of A, beside its row's 1: it keeps every scale and its inverse normal
IQ4_NL_TABLE = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)

_NBITS_NAME = re.compile(r"nbits([48])-(16|32|64|128|256)([zf]?)(h?)")
_ZERO_POINT_LETTERS = {"none": "", "group": "z", "float": "f"}


@dataclass(frozen=True)
class Encoding:
    dtype: str = "int8"  # of B as it was given; of grouped weights, their format
    zero_points: str = "none"  # none (the middle of the type), layer or column; of grouped weights, group or float
    bits: int = 8  # of a code, which is signed if it has 8
    group: int = 0  # values of K that share a scale; 0 is the whole column
    sub_group: int = 0  # values that share a multiplier; 0 if there are none
    scale_dtype: str = "float32"  # also of offsets and of float zero points
    zero: int = 0  # the zero point of every code, unless each group has its own integer
    offsets: bool = False
    table: bool = False  # a code stands for its entry in IQ4_NL_TABLE
    a_group: int = A_GROUP  # values of a row of A that share a scale when it meets grouped weights

    @classmethod
    def named(cls, name: str) -> "Encoding":
        """The inverse of `name`, in any letter case."""
        if not isinstance(name, str):
            raise BadTypeError("encoding", f"must be text, not {type(name).__name__}")
        stem, has_a_group, a_group = name.strip().lower().partition(":a")
        if stem in ("int8", "uint8") and not has_a_group:
            return cls(stem)
        if match := _NBITS_NAME.fullmatch(stem):
            zero_points = next(kind for kind, letter in _ZERO_POINT_LETTERS.items() if letter == match[3])
            found = cls.nbits(int(match[1]), int(match[2]), zero_points, "float16" if match[4] else "float32")
        elif stem.upper() in GGUF_ENCODINGS:
            found = GGUF_ENCODINGS[stem.upper()]
        else:
            known = ", ".join(("int8", "uint8", *GGUF_ENCODINGS))
            raise BadValueError("encoding", f"must be one of {known}, or like nbits4-32z, not {name!r}")
        if not has_a_group:
            return found
        return found.with_a_group(int(a_group) if re.fullmatch("[0-9]{1,9}", a_group) else a_group)

    @classmethod
    def nbits(cls, bits: int, block_size: int, zero_points: str = "none", scale_dtype: str = "float32") -> Self:
        """Of ONNX Runtime's MatMulNBits. Its bytes are stored 128 less, and so are their integer zero points."""
        group = min(block_size, MOST_GROUP)
        name = f"nbits{bits}-{group}{_ZERO_POINT_LETTERS[zero_points]}{'h' * (scale_dtype == 'float16')}"
        zero = {(4, "none"): 8, (8, "float"): -128}.get((bits, zero_points), 0)
        return cls(name, zero_points, bits, group, scale_dtype=scale_dtype, zero=zero)

    def with_a_group(self, a_group: int | str) -> Self:
        """`a_group` is a power of two from 32 up, or "row"."""
        if not self.is_grouped:
            raise BadValueError("a_group", f"is for weights with group scales, not for {self.dtype}")
        size = WHOLE_ROW if isinstance(a_group, str) and a_group == "row" else a_group
        if not isinstance(size, int | np.integer) or size < A_GROUP or size & (size - 1):
            raise BadValueError("a_group", f"must be a power of two from {A_GROUP} up, or 'row', not {a_group!r}")
        return replace(self, a_group=min(int(size), WHOLE_ROW))

    @property
    def name(self) -> str:
        """Such as int8, Q4_K, nbits4-128z, or Q4_0:a256 where A has wider groups."""
        if self.a_group == A_GROUP:
            return self.dtype
        return f"{self.dtype}:a{'row' if self.a_group == WHOLE_ROW else self.a_group}"

    @property
    def is_grouped(self) -> bool:
        return self.group > 0

    @property
    def has_offsets(self) -> bool:
        """A float zero point is an offset too, of −scale × zero point."""
        return self.offsets or self.zero_points == "float"

    @property
    def run(self) -> int:
        """Values of K in one integer sum: they share every scale and multiplier, of A and of B."""
        return min(self.sub_group or self.group, self.a_group)

    @property
    def span(self) -> int:
        """Values of K whose runs are added up before the wider of the two scales, A's or B's, multiplies them."""
        return max(self.group, min(self.a_group, MOST_GROUP))

    @property
    def parts(self) -> dict[str, tuple[str, int]]:
        """What a group has besides its codes: name -> (type, how many)."""
        parts = {"scales": (self.scale_dtype, 1)}
        if self.offsets:
            parts["offsets"] = (self.scale_dtype, 1)
        if self.zero_points != "none":
            parts["zero_points"] = (self.scale_dtype if self.zero_points == "float" else "int8", 1)
        if self.sub_group:
            names = ("multipliers", "offset_multipliers")[: 1 + self.offsets]
            parts |= dict.fromkeys(names, ("int8", self.group // self.sub_group))
        return parts

    @property
    def group_bytes(self) -> int:
        """Of one group of one column, as it is packed."""
        return self.group * self.bits // 8 + sum(np.dtype(kind).itemsize * count for kind, count in self.parts.values())

    def nbytes(self, weights: int) -> int:
        """What a call reads for this many weights."""
        return weights * self.group_bytes // self.group if self.is_grouped else weights * self.bits // 8


def _gguf(name: str, bits: int, group: int = 32, **fields: Any) -> tuple[str, Encoding]:
    return name, Encoding(name, bits=bits, group=group, scale_dtype="float16", **fields)


INT8 = Encoding()
GGUF_ENCODINGS = dict([
    _gguf("Q4_0", 4, zero=8),
    _gguf("Q4_1", 4, offsets=True),
    _gguf("Q5_0", 5, zero=16),
    _gguf("Q5_1", 5, offsets=True),
    _gguf("Q8_0", 8),
    _gguf("IQ4_NL", 4, table=True),
    _gguf("Q4_K", 4, 256, sub_group=32, offsets=True),
    _gguf("Q5_K", 5, 256, sub_group=32, offsets=True),
    _gguf("Q6_K", 6, 256, sub_group=16, zero=32),
])  # fmt: skip

"""Where the files of other runtimes keep each number of a group. The packer and its reference both read these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Bits(NamedTuple):
    """`width` bits of the byte `at`, from bit `shift` up."""

    at: int
    shift: int = 0
    width: int = 8


Decoder = Callable[[int], list[Bits]]  # the pieces of a group's i-th number, lowest first


@dataclass(frozen=True)
class GgufFormat:
    """One block of a GGUF tensor, which is one group. Offsets meet their multipliers with a minus sign."""

    nbytes: int
    codes: Decoder
    halves: Mapping[str, int]  # the first byte of each float16
    multipliers: Mapping[str, Decoder] = field(default_factory=dict)


def _nibbles(at: int, run: int) -> Decoder:
    """`run` bytes hold `run` codes in their low nibbles, and the next `run` in their high ones."""
    return lambda i: [Bits(at + i // (2 * run) * run + i % run, i // run % 2 * 4, 4)]


def _five_bits(at: int) -> Decoder:
    return lambda i: [*_nibbles(at + 4, 16)(i), Bits(at + i // 8, i % 8, 1)]


def _q5_k(i: int) -> list[Bits]:
    return [*_nibbles(48, 32)(i), Bits(16 + i % 32, i // 32, 1)]


def _q6_k(i: int) -> list[Bits]:
    return [*_nibbles(0, 64)(i), Bits(128 + i // 128 * 32 + i % 32, i % 128 // 32 * 2, 2)]


def _six_bits(at: int, shift: int) -> Decoder:
    """Four numbers fill the low six bits of four bytes. Four more have a nibble elsewhere, and the bits left over."""
    return lambda j: (
        [Bits(at + j, 0, 4), Bits(at + j, 4, 2)] if j < 4 else [Bits(8 + j, shift, 4), Bits(at + j - 4, 6, 2)]
    )


_SCALE, _SCALE_AND_OFFSET = {"scales": 0}, {"scales": 0, "offsets": 2}
_K_MULTIPLIERS = {"multipliers": _six_bits(4, 0), "offset_multipliers": _six_bits(8, 4)}
GGUF_FORMATS = {
    "Q4_0": GgufFormat(18, _nibbles(2, 16), _SCALE),
    "Q4_1": GgufFormat(20, _nibbles(4, 16), _SCALE_AND_OFFSET),
    "Q5_0": GgufFormat(22, _five_bits(2), _SCALE),
    "Q5_1": GgufFormat(24, _five_bits(4), _SCALE_AND_OFFSET),
    "Q8_0": GgufFormat(34, lambda i: [Bits(2 + i)], _SCALE),
    "IQ4_NL": GgufFormat(18, _nibbles(2, 16), _SCALE),
    "Q4_K": GgufFormat(144, _nibbles(16, 32), _SCALE_AND_OFFSET, _K_MULTIPLIERS),
    "Q5_K": GgufFormat(176, _q5_k, _SCALE_AND_OFFSET, _K_MULTIPLIERS),
    "Q6_K": GgufFormat(210, _q6_k, {"scales": 208}, {"multipliers": lambda j: [Bits(192 + j)]}),
}
# MatMulNBits' codes and integer zero points, by their bits.
NBITS_DECODERS: dict[int, Decoder] = {4: _nibbles(0, 1), 8: lambda i: [Bits(i)]}

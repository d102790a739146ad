"""From the bytes of a GGUF tensor, or the arrays of MatMulNBits, to the inner form."""

import numpy as np

from gemm.spec.encoding import Encoding
from gemm.spec.formats import GGUF_FORMATS, NBITS_DECODERS, Decoder

from .grouped import GroupedValues


def decode(data: np.ndarray, decoder: Decoder, count: int) -> np.ndarray:
    """The first `count` numbers that the last axis of these bytes holds, as uint8."""
    numbers = np.zeros((*data.shape[:-1], count), np.uint8)
    for index in range(count):
        for at, shift, width in reversed(decoder(index)):
            numbers[..., index] = numbers[..., index] << width % 8 | data[..., at] >> shift & (1 << width) - 1
    return numbers


def from_gguf(data: np.ndarray, encoding: Encoding) -> GroupedValues:
    """`data` is uint8 [N, bytes in a row]."""
    form = GGUF_FORMATS[encoding.dtype]
    blocks = data.reshape(len(data), -1, form.nbytes)
    parts = {name: blocks[..., at : at + 2].copy().view("<f2") for name, at in form.halves.items()}
    for name, decoder in form.multipliers.items():
        multipliers = decode(blocks, decoder, encoding.group // encoding.sub_group).view(np.int8)
        parts[name] = -multipliers if name == "offset_multipliers" else multipliers
    return GroupedValues(encoding, decode(blocks, form.codes, encoding.group).view(np.int8), parts)


def from_matmul_nbits(
    b: np.ndarray, scales: np.ndarray, zero_points: np.ndarray | None, encoding: Encoding, k: int
) -> GroupedValues:
    """`b` is [N, blocks, bytes in a block], and the others have N rows."""
    (n, blocks, block_bytes), decoder = b.shape, NBITS_DECODERS[encoding.bits]
    groups, group_bytes = -(-k // encoding.group), encoding.group * encoding.bits // 8

    def stored(codes: np.ndarray) -> np.ndarray:
        return (codes ^ np.uint8(128 * (encoding.bits == 8))).view(np.int8)

    parts = {"scales": scales}
    if zero_points is not None:
        is_packed = encoding.zero_points == "group"
        parts["zero_points"] = stored(decode(zero_points, decoder, blocks)) if is_packed else zero_points
    parts = {name: np.repeat(x, block_bytes // group_bytes, axis=1)[:, :groups, None] for name, x in parts.items()}
    codes = decode(b.reshape(n, -1, group_bytes)[:, :groups], decoder, encoding.group)
    return GroupedValues(encoding, stored(codes), parts)

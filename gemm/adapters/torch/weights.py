"""A layer's quantized weights as plain arrays, which are the same on every CPU. They are its `state_dict`."""

from collections.abc import Mapping

import numpy as np

from gemm.ops import MatMul
from gemm.pack import GroupedWeights, PackedWeights
from gemm.spec import BadValueError, Dequantize, Encoding, checks

FORMAT = 1
_DEFAULT_GROUP = 32
_PIECE = 1 << 20  # weights that are rounded at a time

# `format` is ASCII: the version, the encoding and the sizes. `codes` is int8 [N, K], with float32 `scales` [N]; or it
# is the bytes of GroupedWeights, which hold their scales. `bias` is float32 [N], if there is one.
Saved = Mapping[str, np.ndarray]


def checked_group(bits: int, group: int | None) -> int | None:
    """None stands for one scale for each output."""
    if checks.integer("bits", bits, 4, 8) not in (4, 8):
        raise BadValueError("bits", f"must be 4 or 8, not {bits}")
    if group is not None:
        GroupedWeights.quantize(np.zeros((1, 1), np.float32), bits, group)  # it refuses a group that it cannot have
    return _DEFAULT_GROUP if group is None and bits == 4 else group


def quantized(weight: np.ndarray, bias: np.ndarray | None, bits: int, group: int | None) -> MatMul:
    """`weight` is float32 [N, K]."""
    if not np.isfinite(weight).all():
        raise BadValueError("weight", "holds a NaN or an infinity")
    if group:
        return MatMul(GroupedWeights.quantize(weight.T, bits, group), bias=bias, threads=1)
    scales = np.maximum(weight.max(axis=1), -weight.min(axis=1)) / np.float32(127)
    codes, height = np.empty(weight.shape, np.int8), max(_PIECE // weight.shape[1], 1)
    for rows in (slice(first, first + height) for first in range(0, len(weight), height)):
        codes[rows] = np.rint(weight[rows] / np.where(scales[rows], scales[rows], 1)[:, None]).clip(-127, 127)
    return MatMul(codes.T, Dequantize(b_scale=scales), bias, threads=1)


def dequantized(op: MatMul) -> np.ndarray:
    """float32 [N, K]."""
    if isinstance(op.weights, GroupedWeights):
        return op.weights.dequantize().T
    return op.weights.unpack().T * _scales(op)[:, None]


def saved(op: MatMul) -> dict[str, np.ndarray]:
    arrays = {"format": np.array(list(_format(op).encode()), np.uint8)}
    if isinstance(op.weights, PackedWeights):
        arrays |= {"codes": np.ascontiguousarray(op.weights.unpack().T), "scales": _scales(op).copy()}
    else:
        arrays["codes"] = op.weights.data.copy()
    return arrays if op.bias is None else arrays | {"bias": op.bias}


def saved_names(op: MatMul) -> list[str]:
    return ["format", "codes", *["scales"] * isinstance(op.weights, PackedWeights), *["bias"] * (op.bias is not None)]


def restored(arrays: Saved, like: MatMul | None = None) -> MatMul:
    """With `like`, they must have its encoding and its sizes."""
    stated = arrays["format"].tobytes().decode("ascii", "replace")
    if stated.partition(" ")[0] != str(FORMAT):
        raise BadValueError("format", f"is {stated[:60]!r}, and this gemmtune reads version {FORMAT}")
    if like and stated != _format(like):
        raise BadValueError("format", f"is {stated[:60]!r}, and this layer's is {_format(like)!r}")
    _, encoding, n, k = stated.split()
    codes, bias = arrays["codes"], arrays.get("bias")
    if encoding != "int8":
        return MatMul(GroupedWeights((int(k), int(n)), Encoding.named(encoding), codes).copy(), bias=bias, threads=1)
    if (codes.dtype, codes.shape) != (np.int8, (int(n), int(k))):
        raise BadValueError("codes", f"must be int8 [{n}, {k}], not {codes.dtype} {list(codes.shape)}")
    return MatMul(codes.T, Dequantize(b_scale=arrays["scales"]), bias, threads=1)


def encoding_name(op: MatMul) -> str:
    return op.weights.encoding.name if isinstance(op.weights, GroupedWeights) else "int8"


def _format(op: MatMul) -> str:
    k, n = op.weights.shape
    return f"{FORMAT} {encoding_name(op)} {n} {k}"


def _scales(op: MatMul) -> np.ndarray:
    assert isinstance(op.stage, Dequantize)
    return np.broadcast_to(np.asarray(op.stage.b_scale, np.float32), op.weights.shape[1])

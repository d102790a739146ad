"""Weights with group scales as other runtimes hold them, checked and ready for the packer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.reference import formats
from gemm.reference.grouped import GroupedValues
from gemm.spec import checks
from gemm.spec.encoding import GGUF_ENCODINGS, Encoding
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.formats import GGUF_FORMATS

from .file import MOST_K

_MOST_N = 2**31 - 1
_PIECE = 1 << 20  # floats that are quantized at a time


@dataclass(frozen=True, eq=False)
class Source:
    """`arrays` are contiguous, have N rows, and are named as the packer's arguments."""

    encoding: Encoding
    k: int
    n: int
    arrays: dict[str, np.ndarray]
    block_size: int = 0  # of MatMulNBits

    def values(self) -> GroupedValues:
        """By the reference."""
        b, scales, zero_points = (self.arrays.get(name) for name in ("b", "scales", "zero_points"))
        assert b is not None
        if scales is None:
            return formats.from_gguf(b, self.encoding)
        return formats.from_matmul_nbits(b, scales, zero_points, self.encoding, self.k)


def gguf(data: Any, kind: Any, shape: Any) -> Source:
    name = getattr(kind, "name", kind)  # the gguf package has an enumeration
    if not isinstance(name, str) or name.upper() not in GGUF_ENCODINGS:
        raise BadValueError("type", f"must be one of {', '.join(GGUF_ENCODINGS)}, not {name!r}")
    encoding, sizes = GGUF_ENCODINGS[name.upper()], checks.integers("shape", shape, 1, _MOST_N)
    if sizes.shape != (2,):
        raise BadValueError("shape", f"must be (N, K), not {shape!r}")
    n, k = sizes.tolist()
    if k > MOST_K or k % encoding.group:
        reason = f"has K = {k}, and {encoding.name} needs a multiple of {encoding.group} up to {MOST_K}"
        raise BadValueError("shape", reason)
    if isinstance(data, bytes | bytearray | memoryview):
        data = np.frombuffer(data, np.uint8)
    row_bytes = k // encoding.group * GGUF_FORMATS[encoding.name].nbytes
    what = f"{encoding.name} weights of {n} rows of {k}"
    return Source(encoding, k, n, {"b": _array("data", data, ("uint8",), (n, row_bytes), what)})


def matmul_nbits(b: Any, scales: Any, zero_points: Any, k: int, n: int, bits: int, block_size: int) -> Source:
    k, n = checks.integer("k", k, 1, MOST_K), checks.integer("n", n, 1, _MOST_N)
    bits, block_size = _bits(bits), _block_size("block_size", block_size)
    blocks, what = -(-k // block_size), f"{n} columns of {k} in blocks of {block_size} at {bits} bits"
    arrays = {
        "b": _array("b", b, ("uint8",), (n, blocks, block_size * bits // 8), what),
        "scales": _array("scales", scales, ("float32", "float16"), (n, blocks), what),
    }
    real, kind = arrays["scales"].dtype.name, "none"
    if zero_points is not None:
        kind = "group" if getattr(zero_points, "dtype", None) == np.uint8 else "float"
        shape = (n, -(-blocks * bits // 8) if kind == "group" else blocks)
        arrays["zero_points"] = _array("zero_points", zero_points, ("uint8", real), shape, what)
    return Source(Encoding.nbits(bits, block_size, kind, real), k, n, arrays, block_size)


def quantized(floats: Any, bits: int, group: int) -> Source:
    """To the nearest of evenly spaced values. At 4 bits they span each group and zero; at 8, ± its largest size."""
    if not isinstance(floats, np.ndarray) or floats.dtype.kind != "f":
        raise BadTypeError("floats", f"must be an array of floats, not {_type_name(floats)}")
    if floats.ndim != 2 or not floats.size or len(floats) > MOST_K:
        raise BadValueError("floats", f"must be [K, N], neither 0, with K up to {MOST_K}, not {list(floats.shape)}")
    (k, n), bits, group = floats.shape, _bits(bits), _block_size("group", group)
    group = min(group, max(1 << (k - 1).bit_length(), 16))
    width = max(_PIECE // k, 1)
    pieces = [_quantize(floats[:, left : left + width].T, bits, group) for left in range(0, n, width)]
    b, scales, zero_points = map(np.concatenate, zip(*pieces, strict=True))
    return matmul_nbits(b, scales, zero_points if bits == 4 else None, k, n, bits, group)


def _quantize(columns: np.ndarray, bits: int, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns = checks.reals("floats", columns, np.float32, positive=False)
    groups = np.pad(columns, ((0, 0), (0, -columns.shape[1] % group))).reshape(len(columns), -1, group)
    low, high = groups.min(axis=2, initial=0, keepdims=True), groups.max(axis=2, initial=0, keepdims=True)
    scales = high / 15 - low / 15 if bits == 4 else np.maximum(high, -low) / 127
    steps = np.where(scales > 0, scales, 1)
    zero_points = np.rint(-low / steps).clip(0, 15) if bits == 4 else np.full_like(scales, 128)
    codes = (np.rint(groups / steps) + zero_points).clip(0, 2**bits - 1).astype(np.uint8)
    return _in_bytes(codes, bits), scales[..., 0], _in_bytes(zero_points[..., 0].astype(np.uint8), bits)


def _in_bytes(codes: np.ndarray, bits: int) -> np.ndarray:
    if bits == 8:
        return codes
    packed = codes[..., ::2].copy()
    packed[..., : codes.shape[-1] // 2] |= codes[..., 1::2] << 4
    return packed


def random(encoding: Encoding, k: int, n: int, rng: np.random.Generator) -> Source:
    """Any bytes as codes, with scales of both signs that keep the weights near 1."""
    groups = -(-k // encoding.group)

    def any_bytes(*shape: int) -> np.ndarray:
        return rng.integers(0, 256, (n, *shape), np.uint8)

    def reals(size: float) -> np.ndarray:
        return (rng.uniform(0.5, 1, (n, groups)) * rng.choice((-size, size), (n, groups))).astype(encoding.scale_dtype)

    size = 2.0 ** (1 - (8 if encoding.table else encoding.bits)) / (32 if encoding.sub_group else 1)
    if form := GGUF_FORMATS.get(encoding.dtype):
        if k % encoding.group:
            raise BadValueError("k", f"must be a multiple of {encoding.group} for {encoding.dtype} weights, not {k}")
        blocks = any_bytes(groups, form.nbytes)
        for at in form.halves.values():
            blocks[..., at : at + 2] = reals(size)[..., None].view(np.uint8)
        return Source(encoding, k, n, {"b": blocks.reshape(n, -1)})
    arrays = {"b": any_bytes(groups, encoding.group * encoding.bits // 8), "scales": reals(size)}
    if encoding.zero_points == "group":
        arrays["zero_points"] = any_bytes(-(-groups * encoding.bits // 8))
    elif encoding.zero_points == "float":
        arrays["zero_points"] = np.abs(reals(2 ** (encoding.bits - 1)))
    return Source(encoding, k, n, arrays, encoding.group)


def _bits(given: Any) -> int:
    if (bits := checks.integer("bits", given, *checks.INT32_RANGE)) not in (4, 8):
        raise BadValueError("bits", f"must be 4 or 8, not {bits}")
    return bits


def _block_size(field: str, given: Any) -> int:
    size = checks.integer(field, given, *checks.INT32_RANGE)
    if not 16 <= size <= MOST_K or size & (size - 1):
        raise BadValueError(field, f"must be a power of two from 16 to {MOST_K}, not {size}")
    return size


def _array(field: str, given: Any, dtypes: tuple[str, ...], shape: tuple[int, ...], what: str) -> np.ndarray:
    """It may be flat, or have its rows split in any way."""
    if not isinstance(given, np.ndarray) or given.dtype not in dtypes:
        raise BadTypeError(field, f"must be a {' or '.join(dtypes)} array, not {_type_name(given)}")
    if given.size != math.prod(shape):
        unit = "bytes" if given.dtype == np.uint8 else "values"
        raise BadValueError(field, f"must hold {math.prod(shape)} {unit} for {what}, not {given.size}")
    if given.ndim > 1 and len(given) % shape[0]:  # such as one that was transposed
        raise BadValueError(field, f"must be flat or {list(shape)} for {what}, not {list(given.shape)}")
    return np.ascontiguousarray(given).reshape(shape)


def _type_name(given: Any) -> str:
    return str(getattr(given, "dtype", type(given).__name__))

"""The files of packed and of grouped weights, which docs/reference/stored-data.md describes."""

import dataclasses
import json
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gemm.files import write_atomically
from gemm.isa import Layout
from gemm.isa.grouped import GroupedLayout
from gemm.runtime import buffers
from gemm.spec.encoding import Encoding
from gemm.spec.errors import BadValueError

MAGIC, GROUPED_MAGIC = b"GEMMPACK", b"GEMMGRPD"
FORMAT_VERSION = 1  # of each kind
MOST_K = 1 << 22  # keeps a column's sum inside int32
_START = struct.Struct("<8sIII")  # magic, version, the JSON's length, its CRC-32
_DATA_OFFSET = 4096
_ENCODING = {"bits": 8, "k_group": 0}
_CLASSES = {MAGIC: "PackedWeights", GROUPED_MAGIC: "GroupedWeights"}


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    dtype: np.dtype  # of the weights; float32 for grouped ones
    layout: Layout


def write(path: Path, header: Header, data: np.ndarray) -> None:
    layout = header.layout
    fields: dict[str, object]
    if isinstance(layout, GroupedLayout):
        magic, fields = GROUPED_MAGIC, {"shape": header.shape, "encoding": layout.encoding.name}
    else:
        magic = MAGIC
        fields = {"shape": header.shape, "dtype": header.dtype.name, "layout": dataclasses.asdict(layout), **_ENCODING}
    text = json.dumps({**fields, "crc32": zlib.crc32(data.data)}).encode()
    start = _START.pack(magic, FORMAT_VERSION, len(text), zlib.crc32(text)) + text
    write_atomically(path, [start.ljust(_DATA_OFFSET, b"\0"), data.data])


def holds_grouped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(GROUPED_MAGIC)) == GROUPED_MAGIC


def read(path: Path, mmap: bool, magic: bytes = MAGIC) -> tuple[Header, np.ndarray]:
    with path.open("rb") as file:
        try:
            return _read(file, mmap, magic)
        except BadValueError as error:
            raise BadValueError.saying("path", f"{path.name} {error.reason}") from None


def _read(file: BinaryIO, mmap: bool, magic: bytes) -> tuple[Header, np.ndarray]:
    header, checksum = parse_header(file.read(_DATA_OFFSET), magic)
    multi, k, n = (1, *header.shape)[-3:]
    nbytes, found = header.layout.packed_bytes(multi, k, n), file.seek(0, 2) - _DATA_OFFSET
    if found != nbytes:
        raise BadValueError("path", f"is damaged: it holds {max(found, 0)} bytes of weights, and should hold {nbytes}")
    if mmap:
        data = np.asarray(np.memmap(file, np.uint8, "r", _DATA_OFFSET))
    else:
        data = buffers.allocate_weights(nbytes)
        file.seek(_DATA_OFFSET)
        file.readinto(data.data)  # type: ignore[attr-defined]
        if zlib.crc32(data.data) != checksum:
            raise BadValueError("path", "is damaged: its weights do not match their checksum")
    return header, data


def parse_header(start: bytes, magic: bytes = MAGIC) -> tuple[Header, int]:
    """The header, and the checksum of the data."""
    if len(start) < _START.size or not start.startswith(tuple(_CLASSES)):
        raise BadValueError("path", "is not a file of packed weights")
    found, version, length, checksum = _START.unpack_from(start)
    if found != magic:
        raise BadValueError("path", f"holds {_CLASSES[found]}: open it with {_CLASSES[found]}.load")
    if version != FORMAT_VERSION:
        raise BadValueError(
            "path", f"has format version {version}, and this gemmtune reads {FORMAT_VERSION}: pack B again"
        )
    text = start[_START.size : _START.size + length]
    if zlib.crc32(text) != checksum:
        raise BadValueError("path", "is damaged: its header does not match its checksum")
    return _grouped_header(text) if magic == GROUPED_MAGIC else _int8_header(text)


def _grouped_header(text: bytes) -> tuple[Header, int]:
    try:
        fields = json.loads(text)
        (k, n), encoding, data_checksum = fields["shape"], Encoding.named(fields["encoding"]), fields["crc32"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadValueError("path", "is damaged: its header cannot be read") from None
    if not (encoding.is_grouped and type(k) is type(n) is int and 0 < k <= MOST_K and n > 0):
        raise BadValueError("path", "is damaged: its shape or layout is impossible")
    return Header((k, n), np.dtype(np.float32), GroupedLayout.of(encoding)), data_checksum


def _int8_header(text: bytes) -> tuple[Header, int]:
    try:
        fields = json.loads(text)
        shape, layout, encoding = tuple(fields["shape"]), Layout(**fields["layout"]), {f: fields[f] for f in _ENCODING}
        header = Header(shape, np.dtype({"int8": np.int8, "uint8": np.uint8}[fields["dtype"]]), layout)
        data_checksum = fields["crc32"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadValueError("path", "is damaged: its header cannot be read") from None
    if encoding != _ENCODING:
        raise BadValueError("path", f"holds weights encoded as {encoding}, and this gemmtune reads only {_ENCODING}")
    numbers = (*shape, layout.width, layout.depth, layout.k_step)
    if (
        not all(type(number) is int and number > 0 for number in numbers)
        or type(layout.cross_sums) is not bool
        or len(shape) not in (2, 3)
        or shape[-2] > MOST_K
        or math.gcd(layout.k_step, layout.depth) != layout.depth
    ):
        raise BadValueError("path", "is damaged: its shape or layout is impossible")
    return header, data_checksum

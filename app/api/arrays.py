"""Tensors as .npy and .npz bodies, in both directions. Nothing is ever unpickled."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from fastapi import Request, Response
from numpy.lib import format as npy
from pydantic import BaseModel

from .. import limits, memory
from ..errors import refusal
from ..settings import Settings

NPY, NPZ = "application/x-npy", "application/x-npz"
NPY_MAGIC, ZIP_MAGIC = b"\x93NUMPY", b"PK\x03\x04"
MAX_MEMBERS = 4096
HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
DAMAGE = (
    *(ValueError, TypeError, EOFError, OverflowError, SyntaxError, RuntimeError, OSError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def read_arrays(body: bytes, npy_name: str, settings: Settings) -> dict[str, np.ndarray]:
    """The members of an .npz, or an .npy's one array under `npy_name`."""
    try:
        if body.startswith(NPY_MAGIC):
            return {npy_name: _read_npy(io.BytesIO(body), len(body))}
        return _read_npz(zipfile.ZipFile(io.BytesIO(body)), settings)
    except DAMAGE as error:
        raise refusal("body", f"not a readable .npy or .npz: {error}") from error


def _read_npz(archive: zipfile.ZipFile, settings: Settings) -> dict[str, np.ndarray]:
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise refusal("body", f"an .npz may hold up to {MAX_MEMBERS} arrays", 413)
    # zipfile inflates no further than these stated sizes, for the two methods that NumPy writes.
    size = sum(member.file_size for member in members)
    limits.check(settings, "max_body_bytes", "body, uncompressed", size, 413)
    limits.check_memory(settings, "body, uncompressed", memory.of_body(size), 413)
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("members must be stored or deflated")
    return {m.filename.removesuffix(".npy"): _read_npy(archive.open(m), m.file_size) for m in members}


def _read_npy(file: IO[bytes], size: int) -> np.ndarray:
    """Unlike `numpy.load`, this checks the header against the data before it allocates."""
    version = npy.read_magic(file)
    if version not in HEADER_READERS:
        raise ValueError(f"format version {version} is not supported")
    shape, fortran_order, dtype = HEADER_READERS[version](file)
    if dtype.kind not in "biufU":
        raise ValueError(f"arrays must hold numbers or text, not {dtype}")
    if (stated := math.prod(shape) * dtype.itemsize) != size - file.tell():
        raise ValueError(f"the header states {stated} bytes, but {size - file.tell()} follow")
    return np.frombuffer(file.read(stated), dtype).reshape(shape, order="F" if fortran_order else "C")


def place(document: dict[str, Any], path: str, array: np.ndarray) -> None:
    """Put an array at a dotted path, such as `quant.b_scale` or `epilogue.0.rhs`. A 0-d array is a plain value."""
    *parents, last = path.split(".")
    node: Any = document
    try:
        for part in parents:
            node = node[int(part)] if isinstance(node, list) else node.setdefault(part, {})
        if not isinstance(node, dict) or last in node:
            raise LookupError
    except (LookupError, ValueError, AttributeError) as error:
        raise refusal(path, "this array has no free place among the request's other fields") from error
    node[last] = array.item() if array.ndim == 0 else array


def _tensors_of(reply: BaseModel) -> Iterator[tuple[str, np.ndarray]]:
    """Those in a field that maps names to tensors go under dotted paths."""
    for field, value in reply:
        named = {f"{field}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {field: value}
        yield from ((path, item) for path, item in named.items() if isinstance(item, np.ndarray))


def as_accepted(request: Request, reply: BaseModel) -> Any:
    """`reply` itself, or as the client's Accept asks: an .npy of its first tensor, or an .npz of all and `reply`."""
    accept = request.headers.get("accept", "")
    tensors = dict(_tensors_of(reply))
    file = io.BytesIO()
    if NPZ in accept:
        fields = {path.partition(".")[0] for path in tensors}
        members: dict[str, Any] = {"reply": reply.model_dump_json(exclude=fields), **tensors}
        np.savez(file, **members)
        return Response(file.getbuffer(), media_type=NPZ)
    if NPY in accept and tensors:
        np.save(file, next(iter(tensors.values())))
        return Response(file.getbuffer(), media_type=NPY)
    return reply

"""Finds the matrix products in a model or a list of shapes. A file's format is told by its content alone."""

import json
import mmap
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from . import ggml, gguf_header, gguf_model, hf_config, onednn, table, text, tunableop
from .listing import Listing, MissingDimensionsError, parse_dimensions
from .shapes import Shape

__all__ = ["MissingDimensionsError", "Shape", "parse_dimensions", "read", "read_file"]

Dimensions = Mapping[str, Sequence[int]]

MAX_JSON_CHARACTERS = 16 << 20
_ONNX_START = re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")  # ir_version, then another field of a model
_TEXT_FORMATS: tuple[tuple[str, re.Pattern[str], Callable[[str, Listing], None]], ...] = (
    ("oneDNN log", onednn.LOG, onednn.read_log),
    ("ggml Hexagon log", ggml.HEXAGON_LOG, ggml.read_hexagon_log),
    ("ggml test-backend-ops", ggml.BACKEND_OPS, ggml.read_backend_ops),
    ("TunableOp", tunableop.SIGNATURE, tunableop.read),
)


def read(data: bytes | memoryview, dimensions: Dimensions | None = None) -> dict[str, Any]:
    """The reply of /v1/shapes. A file that cannot be read raises ValueError. No other file is ever opened."""
    listing = Listing(dimensions or {})
    try:
        return listing.to_dict(_read(data, listing))
    except ModuleNotFoundError as error:
        raise ValueError(f"this file needs the package {error.name}: install gemmtune's extra `models`") from None


def read_file(file: BinaryIO, dimensions: Dimensions | None = None) -> dict[str, Any]:
    """The file is mapped, so that only the header of a large GGUF model is touched."""
    try:
        data: bytes | memoryview = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):  # a pipe, or an empty file
        data = file.read()
    return read(data, dimensions)


def _read(data: bytes | memoryview, listing: Listing) -> str:
    start = bytes(data[:64])
    if start.startswith(gguf_header.MAGIC):
        gguf_model.read(data, listing)
        return "GGUF"
    if _ONNX_START.match(start):
        from . import onnx_model

        onnx_model.read(data, listing)
        return "ONNX"
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("the file is a Git LFS pointer, not the model; fetch the model with `git lfs pull`")
    if len(data) > text.MAX_TEXT_BYTES:
        raise ValueError(
            f"the file is neither ONNX nor GGUF, and others are read up to {text.MAX_TEXT_BYTES >> 20} MiB"
        )
    if start.startswith(b"PK\3\4"):
        table.read_workbook(bytes(data), listing)
        return "table"
    return _read_text(text.decode(bytes(data)), listing)


def _read_text(content: str, listing: Listing) -> str:
    if re.match(r'\s*(//.*\s*)?(\{\s*["}]|\[\s*[\[{]\s*["\d])', content[:1000]):
        return _read_json(content, listing)
    for name, signature, reader in _TEXT_FORMATS:
        if signature.search(content):
            reader(content, listing)
            return name
    if onednn.BATCH_FILE.search(content) and not table.heading_separator(content):
        onednn.read_batch_file(content, listing)
        return "benchdnn"
    table.read(content, listing)
    return "table"


def _read_json(content: str, listing: Listing) -> str:
    if len(content) > MAX_JSON_CHARACTERS:
        raise ValueError(f"JSON files are read up to {MAX_JSON_CHARACTERS >> 20} MiB")
    try:
        document = json.loads(content)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"the file is not valid JSON, which has no comments or trailing commas: {error}") from None
    rows = document.get("shapes") if isinstance(document, dict) else document
    if not isinstance(rows, list):
        hf_config.read(document, listing)
        return "Hugging Face config"
    if not all(isinstance(row, dict) and "b_matrices" in row for row in rows):
        table.read_records(rows, listing)
        return "table"
    for index, row in enumerate(rows):
        listing.add_saved(f"shapes[{index}]", row)
    return "shapes"

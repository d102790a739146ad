"""Finds the matrix products in a model or a list of shapes. A file's format is told by its content alone."""

import json
import mmap
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from . import (
    benchdnn,
    binary,
    checkpoint,
    ggml,
    gguf_header,
    gguf_model,
    hf_config,
    llama_log,
    onednn,
    ort_profile,
    safetensors_header,
    table,
    table_documents,
    text,
    tunableop,
)
from .listing import Listing, MissingDimensionsError, parse_dimensions
from .refusals import unreadable
from .shapes import INTEGER_TYPES, Shape, export_warnings
from .sources import read_folder, read_hub

__all__ = [
    "INTEGER_TYPES",
    "MissingDimensionsError",
    "Shape",
    "export_warnings",
    "parse_dimensions",
    "read",
    "read_file",
    "read_folder",
    "read_hub",
]

Dimensions = Mapping[str, Sequence[int]]

MAX_JSON_CHARACTERS = 16 << 20
_ONNX_START = re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")  # ir_version, then another field of a model
_TEXT_FORMATS: tuple[tuple[str, re.Pattern[str], Callable[[str, Listing], None]], ...] = (
    ("oneDNN log", onednn.EXECUTED, onednn.read_log),
    ("benchdnn", benchdnn.OUTPUT, benchdnn.read_output),
    ("oneDNN log", onednn.LOG, onednn.read_log),
    ("ggml Hexagon log", ggml.HEXAGON_LOG, ggml.read_hexagon_log),
    ("ggml test-backend-ops", ggml.BACKEND_OPS, ggml.read_backend_ops),
    ("TunableOp", tunableop.SIGNATURE, tunableop.read),
    ("llama.cpp log", llama_log.SIGNATURE, llama_log.read),
)


def read(data: bytes | memoryview, dimensions: Dimensions | None = None) -> dict[str, Any]:
    """The reply of /v1/shapes. A file that cannot be read raises BadValueError. No other file is ever opened."""
    listing = Listing(dimensions or {})
    try:
        return listing.to_dict(_read(data, listing))
    except ModuleNotFoundError as error:
        raise unreadable(f"this file needs the package {error.name}: install gemmtune's extra `models`") from None


def read_file(file: BinaryIO, dimensions: Dimensions | None = None) -> dict[str, Any]:
    """The file is mapped, so that only the header of a large GGUF or safetensors model is touched."""
    try:
        data: bytes | memoryview = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):  # a pipe, or an empty file
        data = file.read()
    return read(data, dimensions)


def _read(data: bytes | memoryview, listing: Listing) -> str:
    start = bytes(data[: binary.START_BYTES])
    if start.startswith(gguf_header.MAGIC):
        gguf_model.read(data, listing)
        return "GGUF"
    if safetensors_header.START.match(start):
        checkpoint.read(safetensors_header.tensors(data), None, listing)
        return "safetensors"
    if _ONNX_START.match(start):
        from . import onnx_model

        onnx_model.read(data, listing)
        return "ONNX"
    if start.startswith(b"version https://git-lfs"):
        raise unreadable("the file is a Git LFS pointer, not the model; fetch the model with `git lfs pull`")
    binary.refuse_known(start)
    is_zip = start.startswith(b"PK\3\4")
    if not is_zip:
        binary.refuse_unless_text(start)
    if len(data) > text.MAX_TEXT_BYTES:
        raise unreadable(
            f"the file is neither ONNX nor GGUF, and others are read up to {text.MAX_TEXT_BYTES >> 20} MiB"
        )
    if is_zip:
        table_documents.read_workbook(bytes(data), listing)
        return "table"
    return _read_text(text.decode(bytes(data)), listing)


def _read_text(content: str, listing: Listing) -> str:
    if ort_profile.SIGNATURE.match(content[:10_000]):
        ort_profile.read(content, listing)
        return "ONNX Runtime profile"
    if re.match(r'\s*(//.*\s*)?(\{\s*["}]|\[\s*(?:[\[{]\s*["\d]|"))', content[:1000]):
        return _read_json(content, listing)
    for name, signature, reader in _TEXT_FORMATS:
        if signature.search(content):
            reader(content, listing)
            return name
    if benchdnn.BATCH_FILE.search(content) and not table.heading_separator(content):
        benchdnn.read_batch_file(content, listing)
        return "benchdnn"
    table.read(content, listing)
    return "table"


def _read_json(content: str, listing: Listing) -> str:
    if len(content) > MAX_JSON_CHARACTERS:
        raise unreadable(f"JSON files are read up to {MAX_JSON_CHARACTERS >> 20} MiB")
    filled = list(text.lines(content))
    if len(filled) > 1 and all(line[0] + line[-1] in ("{}", "[]") for _, line in filled[:2]):  # JSON Lines
        table_documents.read_records(((where, _parsed(line, where)) for where, line in filled), listing)
        return "table"
    document = _parsed(content, "the file")
    rows = table_documents.records_in(document)
    if rows is None:
        hf_config.read(document, listing)
        return "Hugging Face config"
    if not all(isinstance(row, dict) and "b_matrices" in row for row in rows):
        table_documents.read_records(((f"item {number}", row) for number, row in enumerate(rows, 1)), listing)
        return "table"
    for index, row in enumerate(rows):
        listing.add_saved(f"shapes[{index}]", row)
    return "shapes"


def _parsed(content: str, where: str) -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        raise unreadable("the JSON is nested too deeply") from None
    except ValueError as error:
        raise unreadable(f"{where} is not valid JSON, which has no comments or trailing commas: {error}") from None

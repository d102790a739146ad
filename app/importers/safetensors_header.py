"""The header of a .safetensors file. The safetensors package wants the whole file, and we may have only its start."""

import re
from dataclasses import dataclass

from pydantic import BaseModel, NonNegativeInt, TypeAdapter, ValidationError

from .refusals import unreadable
from .text import printable

START = re.compile(rb'(?s).{4}\0{4}\{\s*["}]')  # the header's length, then its JSON
MAX_HEADER_BYTES = 100_000_000  # the format's own limit


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]


class _Entry(BaseModel):
    """`__metadata__` has neither field."""

    dtype: str = ""
    shape: list[NonNegativeInt] = []


_HEADER = TypeAdapter(dict[str, _Entry | None])


def tensors(data: bytes | memoryview) -> dict[str, Tensor]:
    size = int.from_bytes(data[:8], "little")
    if size > MAX_HEADER_BYTES or not START.match(bytes(data[:64])):
        raise unreadable("the file does not start with a safetensors header")
    if len(data) < 8 + size:
        raise unreadable(
            f"the safetensors header is cut short at byte {len(data)}; send the file's first {8 + size} bytes"
        )
    try:
        entries = _HEADER.validate_json(bytes(data[8 : 8 + size]))
    except ValidationError as error:
        first = error.errors()[0]
        cause = printable(f"{'.'.join(map(str, first['loc'][:2]))} {first['msg']}")
        raise unreadable(f"the safetensors header is damaged: {cause}") from None
    return {name: Tensor(entry.dtype, tuple(entry.shape)) for name, entry in entries.items() if entry}

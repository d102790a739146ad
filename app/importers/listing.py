"""Collects what a reader finds: products, merged and counted, and the work that they leave out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from gemm.spec import BadValueError

from .refusals import unreadable
from .shapes import (
    MAX_COUNT,
    MAX_NAMES,
    MAX_ORDERED_CALLS,
    MAX_SHAPES,
    MAX_SIZE,
    MAX_TEXT,
    Shape,
    assumptions,
    stand_in_notes,
)
from .text import printable

MAX_NOT_COVERED = 500
MAX_QUOTED = 20  # lines that were passed over; the rest are given by their numbers
MAX_PLACES = 2000
MAX_VALUES = 16  # of one dimension
PACKED_B = "B is packed before it is timed. Where B changes with every call, as in attention, that cost is left out."

_TYPE_NAMES = {
    "s8": "int8", "i8": "int8", "u8": "uint8", "s32": "int32", "i32": "int32", "f32": "float32", "float": "float32",
    "fp32": "float32", "f16": "float16", "fp16": "float16", "half": "float16", "bf16": "bfloat16", "f64": "float64",
    "double": "float64",
}  # fmt: skip


def type_name(name: str) -> str:
    """NumPy's name for a type, where it has one."""
    name = printable(name).lower()
    return _TYPE_NAMES.get(name, name)


class MissingDimensionsError(BadValueError):
    def __init__(self, names: Sequence[str], why: str = "") -> None:
        self.names = [printable(name) for name in names[:50]]
        sentence = f"give a value for {', '.join(self.names)}: {why or 'the file leaves that open'}"
        super().__init__("dimensions", sentence, sentence)


def parse_dimensions(pairs: Sequence[tuple[str, str]]) -> dict[str, list[int]]:
    """From pairs such as ("tokens", "1,128"). A name may come more than once."""
    values: dict[str, list[int]] = {}
    for name, text in pairs:
        for part in text.split(","):
            if not re.fullmatch(r"\s*[0-9]{1,10}\s*", part) or int(part) > MAX_SIZE:
                raise BadValueError(
                    printable(name), f"must be a whole number up to {MAX_SIZE}, not {printable(text)!r}"
                )
            if int(part) not in values.setdefault(name, []):
                values[name].append(int(part))
            if len(values[name]) > MAX_VALUES:
                raise BadValueError(printable(name), f"takes at most {MAX_VALUES} values")
    return values


class Listing:
    """`where` is always a line or node of the file. Set `ordered` if products are added in the order they run."""

    def __init__(self, dimensions: Mapping[str, Sequence[int]]) -> None:
        self.ordered = False
        self.missing: dict[str, None] = {}
        self._given = dimensions
        self._used: dict[str, list[int]] = {}
        self._shapes: dict[str, Shape] = {}
        self._calls: Counter[str] = Counter()
        self._not_covered: dict[tuple[str, str], dict[str, Any]] = {}
        self._notes: dict[str, None] = {}
        self._passed_over: dict[str, str] = {}
        self._unused_columns: dict[str, None] = {}

    def values(self, name: str) -> list[int]:
        """What the user gave for a symbolic dimension; empty if nothing."""
        if name in self._given:
            self._used[name] = list(self._given[name])
        return self._used.get(name, [])

    def value(self, name: str, *, required: bool = True) -> int | None:
        """A required name with no value is remembered, so that the user is asked for all of them at once."""
        values = self.values(name)
        if len(values) > 1:
            raise BadValueError(printable(name), f"takes one value for this file, not {len(values)}")
        if not values and required:
            self.missing[name] = None
        return values[0] if values else None

    def add(self, where: str, *, name: str = "", **fields: Any) -> None:
        """One product, by the fields of a Shape."""
        if any(fields.get(size) == 0 for size in ("batch", "m", "n", "k", "count")):
            self.skip(where, name or "product", "it is empty", 0)
            return
        self.add_saved(where, fields | {"names": [printable(name)] if name else []})

    def add_saved(self, where: str, fields: dict[str, Any]) -> None:
        """A shape in the form that `to_dict` gives."""
        try:
            shape = Shape.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise unreadable(f"{where}: {printable('.'.join(map(str, first['loc'])))}: {first['msg']}") from None
        merged = self._shapes.setdefault(_key(shape), shape)
        if len(self._shapes) > MAX_SHAPES:
            raise unreadable(f"{where}: the file holds more than {MAX_SHAPES} different shapes")
        calls = shape.count
        if merged is not shape:
            _merge(merged, shape, where)
        start = self._calls[shape.phase]
        self._calls[shape.phase] += calls
        if self.ordered and start + calls <= MAX_ORDERED_CALLS:
            merged.order = merged.order or []
            merged.order.extend(range(start, start + calls))
        if shape.b_matrices > 1:
            self.note(PACKED_B)

    def skip(self, where: str, what: str, reason: str, macs: int | None = None, count: int = 1) -> None:
        """Work that is not timed. `macs` is that of one call, or None if the file does not tell."""
        key = printable(what), printable(reason)
        if key not in self._not_covered and len(self._not_covered) >= MAX_NOT_COVERED:
            key = "further entries", f"only the first {MAX_NOT_COVERED} are listed"
        entry = self._not_covered.setdefault(
            key, {"where": printable(where), "what": key[0], "reason": key[1], "count": 0, "macs": None}
        )
        entry["count"] += count
        if macs is not None:
            entry["macs"] = (entry["macs"] or 0) + min(abs(macs * count), 2**200)

    def note(self, text: str) -> None:
        if len(self._notes) < 50:
            self._notes[printable(text, 2 * MAX_TEXT)] = None

    def pass_over(self, where: str, text: str) -> None:
        """A line that may hold sizes, but is not read as a shape."""
        self._passed_over[printable(where)] = printable(text)

    def leave_column(self, heading: str) -> None:
        if len(self._unused_columns) < MAX_PLACES:
            self._unused_columns[printable(heading, 60)] = None

    def _unread(self) -> list[str]:
        places = list(self._passed_over)
        notes = [f"Skipped {where}, which is not a shape: {self._passed_over[where]}" for where in places[:MAX_QUOTED]]
        if rest := places[MAX_QUOTED:]:
            beyond = f" and {len(rest) - MAX_PLACES} more" * (len(rest) > MAX_PLACES)
            notes.append(f"Also skipped: {', '.join(rest[:MAX_PLACES])}{beyond}.")
        if self._unused_columns:
            notes.append(f"These columns were not used: {', '.join(self._unused_columns)}.")
        return notes

    def to_dict(self, file_format: str) -> dict[str, Any]:
        if self.missing:
            raise MissingDimensionsError(list(self.missing))
        shapes, left_out = list(self._shapes.values()), list(self._not_covered.values())
        if not shapes and not left_out:
            skipped = f". {self._unread()[0]}" if self._passed_over else ""
            raise unreadable(f"the file was read as {file_format}, but it holds no matrix product{skipped}")
        total = sum(shape.macs for shape in shapes) + sum(entry["macs"] or 0 for entry in left_out) or 1
        for shape in shapes:
            shape.share = shape.macs / total
            if self._calls[shape.phase] > MAX_ORDERED_CALLS:
                shape.order = None
        for entry in left_out:
            entry["share"] = None if entry["macs"] is None else entry["macs"] / total
        if unused := [name for name in self._given if name not in self._used]:
            self.note(f"The file has no use for {', '.join(unused)}.")
        return {
            "format": file_format,
            "shapes": [shape.model_dump() for shape in shapes],
            "not_covered": left_out,
            "notes": [*assumptions(shapes), *stand_in_notes(shapes), *self._notes, *self._unread()],
            "dimensions": self._used,
        }


def _key(shape: Shape) -> str:
    """Layers that differ only in the values of their scales and zero points run the same code."""
    form = sorted(
        (key, value if isinstance(value, str) else "per_tensor") for key, value in (shape.quant or {}).items()
    )
    return repr(
        (shape.problem, shape.phase, shape.types, shape.blocks, form, shape.bias, shape.epilogue, shape.assumed)
    )


def _merge(merged: Shape, shape: Shape, where: str) -> None:
    merged.count += shape.count
    if merged.count > MAX_COUNT:
        raise unreadable(f"{where}: count adds up to more than {MAX_COUNT}")
    for name in shape.names:
        if len(merged.names) < MAX_NAMES and name not in merged.names:
            merged.names.append(name)
    if shape.logged_s is not None:
        merged.logged_s = (merged.logged_s or 0) + shape.logged_s
    if merged.quant and shape.quant and merged.quant != shape.quant:
        merged.quant = {
            key: value if value == shape.quant[key] else "per_tensor" for key, value in merged.quant.items()
        }

"""The library's tuning records, as the routes and the command line show them."""

import contextlib
from collections.abc import Sequence
from typing import Literal

from gemm.tune import exchange, records
from gemm.tune.record_format import Record

from .errors import refusal

Format = Literal["json", "csv", "t4"]


def get(id: str, field: str = "id") -> Record:
    try:
        return records.get(id)
    except KeyError:
        raise refusal(field, f"{id!r} is not among the stored records", 404) from None


def delete(ids: Sequence[str]) -> int:
    """All of them, or none if one is unknown."""
    known = [get(id, "ids")["id"] for id in dict.fromkeys(ids)]
    for id in known:
        with contextlib.suppress(KeyError):  # another process was first
            records.delete(id)
    return len(known)


def with_mismatch(record: Record) -> Record:
    return record | {"mismatch": records.mismatch(record)}


def export(ids: Sequence[str], format: Format) -> str:
    """With no ids, all records."""
    chosen = [get(id) for id in dict.fromkeys(ids)] or records.list_records()
    if format == "t4":
        if len(chosen) != 1:
            raise refusal("id", "a T4 file holds one shape, so name one record")
        return exchange.to_t4(chosen[0])
    return exchange.to_csv(chosen) if format == "csv" else exchange.to_json(chosen)

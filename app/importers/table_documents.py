"""Tables in workbooks and in JSON."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

from . import table_lines
from .listing import Listing
from .refusals import parsing, unreadable
from .table_headings import MAX_COLUMNS, MAX_ROWS_ABOVE, SIZES, columns_of, field_of
from .table_rows import Row, Table, read_rows
from .text import printable


def read_workbook(data: bytes, listing: Listing) -> None:
    """The first sheet that has the headings; failing that, the first that holds anything."""
    sheets = {title: rows for title, rows in _sheets(data).items() if rows}
    headed = [title for title, rows in sheets.items() if any(columns_of(cells) for _, cells in rows[:MAX_ROWS_ABOVE])]
    chosen = next(iter(headed or sheets), "")
    if len(headed) > 1:
        listing.note(f"{len(headed)} sheets hold shapes. Only the first was read.")
    if others := [title for title in sheets if title != chosen]:
        listing.note(f"These sheets were not read: {', '.join(others)}.")
    if headed:
        read_rows(sheets[chosen], listing)
    else:
        table_lines.read([(where, _line(cells)) for where, cells in sheets.get(chosen, [])], listing)


def _sheets(data: bytes) -> dict[str, list[Row]]:
    import openpyxl

    sheets: dict[str, list[Row]] = {}
    with (
        parsing("the file is a zip archive, but not a workbook that can be read"),
        warnings.catch_warnings(action="ignore"),
    ):
        books = (openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False))
        for computed, typed in zip(*(book.worksheets for book in books), strict=True):
            title = printable(computed.title)
            sheets[title] = []
            for sheet in (computed, typed):
                sheet.reset_dimensions()  # some writers state too few rows
            pairs = zip(computed.iter_rows(max_col=MAX_COLUMNS), typed.iter_rows(max_col=MAX_COLUMNS), strict=True)
            for number, (values, sources) in enumerate(pairs, 1):
                # A formula that was never computed is shown as it is, so that it is not taken for an empty cell.
                cells = [
                    _cell(source.value if value.value is None and value.data_type == "n" else value.value)
                    for value, source in zip(values, sources, strict=True)
                ]
                if any(cells):
                    sheets[title].append((f"sheet {title}, row {number}", cells))
    return sheets


def records_in(document: Any) -> list[Any] | None:
    """A list of rows, one row, rows by their names, or an object with one list of rows."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if isinstance(document.get("shapes"), list):
        return list(document["shapes"])
    if "model_type" in document:
        return None
    if sum(field_of(key) in SIZES for key in document) > 1 or _is_record(document):
        return [document]
    if document and all(map(_is_record, document.values())):
        return [{"name": name} | record for name, record in document.items()]
    lists = [each for each in document.values() if isinstance(each, list) and each and _is_record(each[0])]
    return lists[0] if len(lists) == 1 else None


def read_records(records: Iterable[tuple[str, Any]], listing: Listing) -> None:
    """Each is an object with m, n and k, a list of three or four numbers, or text such as "128x768x512"."""
    records = list(records)
    if records and isinstance(first := records[0][1], list) and columns_of([_cell(value) for value in first]):
        read_rows(
            ((where, list(map(_cell, row if isinstance(row, list) else [row]))) for where, row in records), listing
        )
        return
    for where, record in records:
        if _is_record(record):
            Table(where, list(record), listing).add(where, [_cell(value) for value in record.values()])
        elif isinstance(record, dict):
            lacking = [size.upper() for size in SIZES if size not in map(field_of, record)]
            raise unreadable(f"{where} has no {' or '.join(lacking)}: its keys are {printable(', '.join(record), 80)}")
        else:
            table_lines.read([(where, _line(map(_cell, record if isinstance(record, list) else [record])))], listing)


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and bool(columns_of(list(value)))


def _line(cells: Iterable[str]) -> str:
    return "\t".join(printable(cell) for cell in cells).strip()


def _cell(value: Any) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.6f}"  # so that 1.024 is not read as 1024
    return "" if value is None else str(value).strip()

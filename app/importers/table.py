"""Plain tables of M, N and K: CSV with any separator, Markdown, aligned columns, a workbook, or JSON rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from .listing import Listing, type_name
from .text import MAX_LINE, lines, printable

Row = tuple[str, Sequence[str]]  # where it is, and its cells

MAX_ROWS_ABOVE_HEADER = 50
SIZES = ("m", "n", "k")
_HEADINGS = {
    **{size: size for size in SIZES},
    **dict.fromkeys(("batch", "batches", "batchsize", "batchcount", "bs"), "batch"),
    **dict.fromkeys(("b", "multi"), "multi"),  # Compute Library's B has a right-hand matrix for each of the batch
    **dict.fromkeys(("count", "calls", "repeat", "repeats", "occurrences", "frequency"), "count"),
    **dict.fromkeys(("name", "layer", "layername", "label", "op", "node"), "name"),
    **dict.fromkeys(("type", "dtype", "datatype"), "type"),
}
_SEPARATORS = (",", ";", "\t", "|", " ")
_PRODUCT = re.compile(r"(?<=\d) ?[x×] ?(?=\d)")
_KEYED = re.compile(r"\b([A-Za-z_]{1,12}) ?[=:] ?([^\s,;]+)")
_NUMBER = re.compile(r"\+?[0-9]{1,20}(\.[0-9]{0,20})?(e[+-]?[0-9]{1,2})?", re.IGNORECASE)
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([,. '’_])[0-9]{3}(?:\2[0-9]{3}){0,4})(?!\2)([.,]0+)?")
_SYMBOL = re.compile(r"(?!(?:nan|inf|infinity|na|null|none|true|false)$)[a-z_][a-z0-9_]{0,40}", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)


def read(text: str, listing: Listing) -> None:
    if separator := heading_separator(text):
        read_rows(_rows(text, separator), listing, separator)
        return
    content = [line for line in _head(text) if not line.startswith(("#", "sep="))]
    if any(set(SIZES) <= {key.lower() for key, _ in _KEYED.findall(line)} for line in content):
        _read_keyed(text, listing)
        return
    text = _PRODUCT.sub(" ", text)
    separator = next((each for each in _SEPARATORS if content and each in content[0]), " ")
    read_rows(_rows(text, separator), listing, separator)


def heading_separator(text: str) -> str | None:
    """What separates the headings M, N and K, if a line near the top has them."""
    head = _head(text)
    for separator in _SEPARATORS:
        # Words in a comment, as in "# sizes are M N K", are no headings.
        if any(_columns(_split(line, separator)) for line in head if separator != " " or not line.startswith("#")):
            return separator
    return None


def _head(text: str) -> list[str]:
    return [line[:MAX_LINE] for _, line in islice(lines(text), MAX_ROWS_ABOVE_HEADER)]


def read_workbook(data: bytes, listing: Listing) -> None:
    """The first sheet that has the headings; failing that, the first sheet."""
    import openpyxl

    try:
        sheets = [
            [
                (f"sheet {printable(sheet.title)}, row {number}", ["" if cell is None else str(cell) for cell in row])
                for number, row in enumerate(sheet.iter_rows(values_only=True, max_col=100), 1)
            ]
            for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        ]
    except MemoryError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise ValueError(f"the file is a zip archive, but not a workbook that can be read: {error}") from None
    headed = [rows for rows in sheets if any(_columns(cells) for _, cells in rows[:MAX_ROWS_ABOVE_HEADER])]
    if len(headed) > 1:
        listing.note(f"{len(headed)} sheets hold shapes. Only the first was read.")
    read_rows(next(iter(headed or sheets), []), listing)


def read_records(records: Sequence[Any], listing: Listing) -> None:
    """JSON rows: objects with m, n and k, or lists of three or four numbers."""
    for index, record in enumerate(records):
        where = f"item {index + 1}"
        if isinstance(record, dict):
            cells = ["" if value is None else str(value) for value in record.values()]
            read_rows([(where, list(record)), (where, cells)], listing)
        else:
            read_rows([(where, [str(value) for value in record] if isinstance(record, list) else ["?"])], listing)


def read_rows(rows: Iterable[Row], listing: Listing, separator: str = "") -> None:
    trimmed = ((where, _trimmed(cells)) for where, cells in rows)
    content = [(where, cells) for where, cells in trimmed if cells and not _is_rule(cells)]
    above = enumerate(content[:MAX_ROWS_ABOVE_HEADER])
    header = next((index for index, (_, cells) in above if _columns(cells)), None)
    if header is None:
        _read_bare([row for row in content if not row[1][0].startswith(("#", "sep="))], listing, separator)
        return
    where, headings = content[header]
    columns = _columns(headings)
    for field in columns:
        if field != "name" and sum(_heading(cell) == field for cell in headings) > 1:
            raise ValueError(f"{where}: two columns are headed {field}; rename one")
    for index, (where, cells) in enumerate(content[header + 1 :]):
        if _is_comment(cells, columns) or _columns(cells) == columns:
            continue
        values = {field: cells[column] if column < len(cells) else "" for field, column in columns.items()}
        no_sizes = not any(re.search(r"\d", values[size]) for size in SIZES)
        if any(_TOTAL.fullmatch(cell) for cell in cells) or (no_sizes and (index == 0 or len(cells) == 1)):
            listing.note(f"Skipped {where}, which is not a shape: {', '.join(cells)}")
        elif len(cells) > len(headings) and all(_NUMBER.fullmatch(cell) for cell in cells[len(headings) :]):
            raise ValueError(
                f"{where} has {len(cells)} cells under {len(headings)} headings; is a separator misplaced?"
            )
        else:
            _add(where, values, listing, separator)


def _read_bare(rows: Sequence[Row], listing: Listing, separator: str) -> None:
    if not rows or len(rows[0][1]) not in (3, 4) or not all(_NUMBER.fullmatch(cell) for cell in rows[0][1][1:3]):
        start = f"{rows[0][0]} is {printable(' '.join(rows[0][1]), 60)!r}" if rows else "it is empty"
        raise ValueError(
            f"the file is of no known format ({start}). A plain table needs columns headed M, N and K, or rows of "
            "M,N,K or M,N,K,batch alone"
        )
    listing.note("The table has no headings, so its columns were read as M, N, K and, if there is a fourth, batch.")
    for where, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise ValueError(f"{where} has {len(cells)} cells, but {rows[0][0]} has {len(rows[0][1])}")
        _add(where, dict(zip((*SIZES, "multi"), cells, strict=False)), listing, separator)


def _read_keyed(text: str, listing: Listing) -> None:
    """Lines such as `M=128 N=768 K=768`."""
    for where, line in lines(text):
        values = {_heading(key): value for key, value in _KEYED.findall(line[:MAX_LINE])}
        if values.keys() & SIZES and not line.startswith("#"):
            if re.search(r"\d,\d", line[:MAX_LINE]):
                raise ValueError(f"{where}: write the sizes without commas inside them")
            _add(where, dict.fromkeys(SIZES, "") | values, listing, "")


def _add(where: str, values: dict[str, str], listing: Listing, separator: str) -> None:
    sizes = {
        field: _size(f"{where}, column {field.upper() if field in SIZES else field}", cell, listing, separator)
        for field in (*SIZES, "batch", "multi", "count")
        if (cell := values.get(field, "")) or field in SIZES
    }
    multi = sizes.pop("multi", 1)
    sizes["batch"] = sizes.get("batch", 1) * multi
    types = dict.fromkeys("ab", type_name(values["type"])) if values.get("type") else {}
    listing.add(where, name=values.get("name", ""), b_matrices=multi, types=types, **sizes)


def _size(where: str, cell: str, listing: Listing, separator: str) -> int:
    text = unicodedata.normalize("NFKC", cell[:100])
    if _SYMBOL.fullmatch(text):
        value = listing.value(text)
        return 1 if value is None else value  # a missing value stops the reading at its end
    if grouped := _GROUPED.fullmatch(text):
        digits, mark, fraction = grouped.groups()
        whole, _, last = digits.partition(mark)
        if last == "000" and not fraction and mark in ".," and mark != separator:
            raise ValueError(f"{where}: {cell!r} could be {whole} or {whole}000; write it with digits alone")
        return int(digits.replace(mark, ""))
    text = text.replace(",", ".")
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == number.to_integral_value():
        return int(number)
    raise ValueError(
        f"{where}: " + (f"{printable(cell, 40)!r} is not a positive whole number" if cell else "it is empty")
    )


def _heading(cell: str) -> str:
    """`M (rows)`, `dim_m` and `**M**` all head the column m."""
    cell = re.sub(r"[(\[].*", "", unicodedata.normalize("NFKC", cell[:60]).lower())
    words = re.findall(r"\w+", cell.replace("_", " "))
    bare = [word for word in words if word not in ("dim", "size", "gemm")]
    return _HEADINGS.get("".join(words)) or _HEADINGS.get("".join(bare), "")


def _columns(cells: Sequence[str]) -> dict[str, int]:
    """Where each field is, if these cells are the headings."""
    columns = {field: index for index, cell in reversed(list(enumerate(cells[:200]))) if (field := _heading(cell))}
    if not set(SIZES) <= columns.keys() or any(_NUMBER.fullmatch(cell.strip(",; ")) for cell in cells[:200]):
        return {}
    return columns


def _trimmed(cells: Sequence[str]) -> list[str]:
    trimmed = [cell.strip() for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed


def _is_rule(cells: Sequence[str]) -> bool:
    return not any(cell.strip("-:=+") for cell in cells)


def _is_comment(cells: Sequence[str], columns: dict[str, int]) -> bool:
    """`#N/A` under M is a broken size and `#1` under name is a name: neither may drop a row unseen."""
    if not cells[0].startswith("#") or re.fullmatch(r"#[A-Z/0]+[!?]?", cells[0]):
        return False
    return not re.fullmatch(r"#\d+", cells[0]) or any(columns[size] == 0 for size in SIZES)


def _split(line: str, separator: str) -> list[str]:
    return next(iter(_rows(line, separator)), ("", []))[1]


def _rows(text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    if separator == " ":
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
    start = 1
    try:
        for cells in reader:
            if any(cell.count("\n") > 1 and cell.count(separator) > 3 for cell in cells):
                raise ValueError(f"line {start}: a quote is not closed, and takes in the rows below")
            yield f"line {start}", cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start}: {error}") from None

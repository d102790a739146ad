"""Plain tables of M, N and K as text: CSV with any separator, Markdown, aligned columns, or a shape on each line.

Each line that holds sizes is read, or reported by its number. A column is used only under a heading that we know, and
the others are named.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from . import table_aligned, table_lines
from .listing import Listing
from .refusals import unreadable
from .table_headings import MAX_ROWS_ABOVE, columns_of
from .table_rows import Row, read_rows
from .text import MAX_LINE, lines

_ALIGNED = " "
_SEPARATORS = (",", ";", "\t", "|", "│", _ALIGNED)
_WHOLE_SHAPE = re.compile(r"(?<![\d:x])\d{1,10}(?: ?[xX×*] ?\d{1,10}){1,3}(?![\d:x])|[(\[\"]\d{1,10}, ?\d{1,10}, ?\d")


def read(text: str, listing: Listing) -> None:
    text = text.replace("┃", "│").replace("┆", "│")
    separator = heading_separator(text)
    if separator is None:
        table_lines.read(list(lines(text)), listing)
    elif separator == _ALIGNED:
        read_rows(table_aligned.rows(text, listing), listing, separator)
    else:
        read_rows(_rows(text, separator), listing, separator)


def heading_separator(text: str) -> str | None:
    """What separates the headings, if a line near the top has them.

    csv.Sniffer goes by how often a character occurs, which titles and decimal commas mislead.
    """
    head = [line[:MAX_LINE] for _, line in islice(lines(text), MAX_ROWS_ABOVE)]
    found = [
        (separator, columns)
        for separator in _SEPARATORS
        for line in head
        if (columns := columns_of(_split(line, separator)))
    ]
    has_shapes = any(_WHOLE_SHAPE.search(line) for line in head)
    by_sizes = (separator for separator, columns in found if "m" in columns)
    return next(by_sizes, found[0][0] if found and has_shapes else None)


def _split(line: str, separator: str) -> list[str]:
    if separator == _ALIGNED:
        return table_aligned.headings_of(line)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells] if len(cells) > 1 else []


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            below = (line for cell in cells for line in cell.split("\n")[1:])
            if any(line.count(separator) > 1 and len(re.findall(r"\d+", line)) > 2 for line in below):
                raise unreadable(f"line {start}: a quote is not closed, and takes in the rows below")
            yield f"line {start}", cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise unreadable(f"line {start}: {error}") from None

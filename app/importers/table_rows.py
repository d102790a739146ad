"""Rows of cells under headings, from whichever kind of file."""

import re
from collections.abc import Iterable, Sequence

from .listing import Listing
from .refusals import unreadable
from .table_cells import add_row, is_comment, is_number, report_if_sizes, split_shape, without_comment
from .table_headings import NUMERIC, SIZES, columns_of, field_of, order_of, replaces

Row = tuple[str, Sequence[str]]  # where it is, and its cells

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_RULE = re.compile(r"[-:=+| \u2500-\u257f]*")


def is_rule(text: str) -> bool:
    return bool(_RULE.fullmatch(text))


def read_rows(rows: Iterable[Row], listing: Listing, separator: str = "") -> None:
    """Each row of headings holds for the rows below it."""
    table = None
    for where, untrimmed in rows:
        cells = _trimmed(untrimmed)
        if all(map(is_rule, cells)):
            continue
        if table.ends_at(cells) if table else columns_of(cells):
            table = Table(where, cells, listing, separator)
        elif table:
            table.read(where, cells)
        else:
            report_if_sizes(where, ", ".join(cells), listing)


class Table:
    def __init__(self, where: str, headings: Sequence[str], listing: Listing, separator: str = "") -> None:
        self._headings, self._columns = headings, columns_of(headings)
        self._listing, self._separator = listing, separator
        self._sized = [self._columns[field] for field in (*SIZES, "shape") if field in self._columns]
        self._numeric = {*self._sized, *(column for field, column in self._columns.items() if field in NUMERIC)}
        self._is_first_row = True
        fields = [field_of(heading) for heading in headings]
        for field in self._columns:
            if field != "name" and fields.count(field) > 1:
                raise unreadable(f"{where}: two columns are headed {field}; rename one")
        for column, heading in enumerate(headings):
            if heading and column not in self._columns.values():
                listing.leave_column(heading)
            elif heading.lower() == "frequency":
                listing.note("The column frequency was read as the count of calls. If it is a clock rate, rename it.")

    def ends_at(self, cells: Sequence[str]) -> bool:
        return not self._has_numbers(cells) and replaces(self._headings, cells)

    def _has_numbers(self, cells: Sequence[str]) -> bool:
        return any(re.search(r"\d", cells[column]) for column in self._sized if column < len(cells))

    def read(self, where: str, cells: Sequence[str]) -> None:
        """A row, or else a comment, a line of units, a subtitle or a total."""
        is_numbered = re.match(r"#\d", cells[0]) and 0 not in self._numeric and self._has_numbers(cells)
        if is_comment(cells[0]) and not is_numbered:
            report_if_sizes(where, ", ".join(cells), self._listing)
            return
        cells = self._without_comment(where, cells)
        is_units = self._is_first_row and not self._has_numbers(cells)
        is_text = len(cells) == 1 and not is_number(cells[0]) and not ("shape" in self._columns and self._sized == [0])
        self._is_first_row = False
        if is_units or is_text or any(_TOTAL.fullmatch(cell) for cell in cells):
            self._listing.pass_over(where, ", ".join(cells))
        else:
            self.add(where, cells)

    def add(self, where: str, cells: Sequence[str]) -> None:
        self._check_unheaded(where, cells)
        values = {field: cells[column] if column < len(cells) else "" for field, column in self._columns.items()}
        if "shape" in values:
            if not (order := order_of(self._headings[self._columns["shape"]])):
                self._listing.note("Each shape was read as M×N×K. A heading such as MxKxN gives another order.")
            values |= split_shape(where, values["shape"], order or SIZES)
        add_row(where, values, self._listing, self._separator)

    def _without_comment(self, where: str, cells: Sequence[str]) -> Sequence[str]:
        """Only after a number, since a name may hold a #."""
        for column in sorted(self._numeric):
            if column < len(cells) and without_comment(cells[column], where, self._listing) != cells[column]:
                rest = without_comment(", ".join(cells[column:]), where, self._listing)
                return [*cells[:column], rest.strip()]
        return cells

    def _check_unheaded(self, where: str, cells: Sequence[str]) -> None:
        """A number that has run past the last heading, or into a last column of text, shows that cells have slipped."""
        width = len(self._headings)
        if len(cells) > width and (
            all(map(is_number, cells[width:])) or (width - 1 not in self._numeric and cells[width - 1].isdecimal())
        ):
            raise unreadable(f"{where} has {len(cells)} cells under {width} headings; is a separator misplaced?")
        for column, cell in enumerate(cells):
            if cell and (column >= width or not self._headings[column]):
                self._listing.leave_column("one with no heading")


def _trimmed(cells: Sequence[str]) -> list[str]:
    trimmed = [cell.strip() for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed

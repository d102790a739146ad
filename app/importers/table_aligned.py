"""Columns that are set apart by spaces, where a heading or a name may hold spaces too, and a cell may be empty.

A cell belongs to the heading that it stands under. A row that does not line up is read only if it can be read one way.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .listing import Listing
from .refusals import unreadable
from .table_cells import SYMBOL, TIMES, is_comment, is_number, without_comment
from .table_headings import MAX_COLUMNS, NUMERIC, SIZES, columns_of, field_of, replaces
from .table_rows import Row, is_rule
from .text import MAX_LINE

_PHRASE = re.compile(r"\S+(?: \S+)*")
_WORD = re.compile(r'"[^"]{0,200}"|\([^()]{0,60}\)|\[[\d, ]{0,60}\]|\S+(?: [xX×] \d\S*)*')
_HEADING_WORD = re.compile(r"[^\s(\[]+(?: ?[(\[][^()\[\]]{0,60}[)\]])?(?: [xX×] \S+)*|\([^()]{0,60}\)|\S+")


@dataclass(frozen=True)
class _Span:
    start: int
    end: int
    text: str

    def overlaps(self, other: "_Span") -> bool:
        return self.start < other.end and other.start < self.end

    def joined(self, other: "_Span") -> "_Span":
        return _Span(self.start, other.end, f"{self.text} {other.text}")


def headings_of(line: str) -> list[str]:
    """Empty unless the line is one of headings."""
    return [span.text for span in _headings(line.expandtabs())]


def rows(text: str, listing: Listing) -> Iterator[Row]:
    """Each row starts with a cell for what stands left of the first heading, such as a data frame's index."""
    layout = None
    for number, line in enumerate(text.split("\n"), 1):
        where, line = f"line {number}", line.expandtabs().rstrip()
        if len(line) > MAX_LINE:
            raise unreadable(f"{where} is longer than {MAX_LINE} characters")
        if (headings := _headings(line)) and (
            layout is None or replaces(layout.names, [span.text for span in headings])
        ):
            layout = _Layout(headings)
            yield where, ["", *(span.text for span in headings)]
        elif layout is None or is_rule(line) or (is_comment(line.lstrip()) and not layout.is_numbered(line)):
            yield where, [line]
        else:
            yield where, layout.cells(where, without_comment(line, where, listing))


def _spans(pattern: re.Pattern[str], line: str, start: int = 0, end: int = MAX_LINE) -> list[_Span]:
    return [_Span(*found.span(), found[0].strip('"')) for found in pattern.finditer(line, start, end)]


def _headings(line: str) -> list[_Span]:
    if is_comment(line.lstrip()) or re.search(r"(?<!\S)\d+(?!\S)", line):
        return []
    headings: list[_Span] = []
    for phrase in _spans(_PHRASE, line)[:MAX_COLUMNS]:
        words = _spans(_HEADING_WORD, line, phrase.start, phrase.end)
        fields = [field_of(word.text) for word in words]
        # `Op type` is one heading, but one space may also be all that parts `name M N K`.
        is_several = {*SIZES} & {*fields} or (all(fields) and {*fields} != {"name", "type"})
        if field_of(phrase.text) or not is_several:
            headings.append(phrase)
            continue
        for index, word in enumerate(words):
            if (
                index
                and not word.text.startswith("(")
                and field_of(headings[-1].joined(word).text) not in ("", "shape")
            ):
                word = headings.pop().joined(word)
            headings.append(word)
    return headings if columns_of([span.text for span in headings]) else []


class _Layout:
    def __init__(self, headings: Sequence[_Span]) -> None:
        self._headings, self.names = headings, [span.text for span in headings]
        columns = columns_of(self.names)
        self._required = [columns[field] for field in (*SIZES, "shape") if field in columns]
        self._numeric = sorted({*self._required, *(columns[field] for field in NUMERIC if field in columns)})
        self._has_lined_up = False

    def is_numbered(self, line: str) -> bool:
        return bool(re.match(r"\s*#\d", line)) and 0 not in self._numeric

    def cells(self, where: str, line: str) -> list[str]:
        phrases, words = ([span.text for span in _spans(pattern, line)] for pattern in (_PHRASE, _WORD))
        width = len(self._headings)
        if len(phrases) == 1 and not any(map(is_number, words)) and not re.search(r"\d[,x×X*]|\d [x×X] \d", line):
            return [line]
        if len(phrases) == 1 and len(words) == width:
            return ["", *words]
        if (placed := self._by_position(line)) and self._fits(placed[1:]):
            self._has_lined_up = True
            return placed
        if len(phrases) == width and self._fits(phrases):
            return ["", *phrases]
        if len(words) == width and self._has_lined_up and self._fits(words):
            return ["", *words]  # a long cell has pushed the others aside
        if placed and len(phrases) > 2 and len(words) < width:
            return placed  # a size is empty or broken, and is refused by its column
        readings = self._readings(phrases, words)
        if len(readings) == 1:
            return ["", *readings[0]]
        if not readings:
            if (sum(is_number(word) for word in words) < 2 and not TIMES.search(line)) or "total" in line.lower():
                return [line]
            for cells in (placed[1:], phrases, words):
                if len(cells) == width:
                    return ["", *cells]  # one of them is no size, and is refused by its column
        raise unreadable(
            f"{where} does not line up with the {width} headings, and its cells cannot be told apart; "
            "put each cell under its heading, or separate them with commas"
        )

    def _by_position(self, line: str) -> list[str]:
        """Empty if a cell is under no heading, or shares one."""
        cells = [""] * (1 + len(self._headings))
        for phrase in _spans(_PHRASE, line):
            parts = [phrase] if len(self._above(phrase)) == 1 else _spans(_WORD, line, phrase.start, phrase.end)
            last = None
            for part in parts:
                above = self._above(part) or ([0] if part.end <= self._headings[0].start else [last])
                column = above[0]
                if len(above) > 1 or column is None or (cells[column] and column != last):
                    return []
                cells[column], last = f"{cells[column]} {part.text}".strip(), column
        return cells

    def _above(self, span: _Span) -> list[int | None]:
        return [column for column, heading in enumerate(self._headings, 1) if heading.overlaps(span)]

    def _readings(self, phrases: list[str], words: list[str]) -> list[list[str]]:
        """The ways to deal the words out in order that give different numbers."""
        width = len(self._headings)
        spare = len(words) - width
        ways = [phrases, words]
        if spare > 0:
            free = [column for column in range(min(width, len(words))) if column not in self._numeric]
            ways += [[*words[:at], " ".join(words[at : at + spare + 1]), *words[at + spare + 1 :]] for at in free]
        ways = [cells for cells in ways if self._fits(cells)]
        ways = [cells for cells in ways if self._fits(cells, symbols=False)] or ways
        if len(phrases) > 1 and all(max(self._required) + 1 < len(cells) <= self._numeric[-1] for cells in ways):
            return [] if not ways else [phrases, words]  # any of its optional cells could be the empty one
        return list({tuple(self._numbers(cells)): cells for cells in reversed(ways)}.values())

    def _numbers(self, cells: Sequence[str]) -> list[str]:
        return [cells[column] if column < len(cells) else "" for column in self._numeric]

    def _fits(self, cells: Sequence[str], *, symbols: bool = True) -> bool:
        def is_size(cell: str) -> bool:
            is_shape = len(self._required) == 1 and re.fullmatch(r"[(\[]\d.*[)\]]|\d+( ?[xX×*,] ?\d+)+", cell)
            return bool(is_shape or (is_number(cell) and " " not in cell) or (symbols and SYMBOL.fullmatch(cell)))

        numbers = zip(self._numeric, self._numbers(cells), strict=True)
        return all(is_size(cell) if cell else column not in self._required for column, cell in numbers)

"""From the cells of one row to a shape."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal

from .listing import Listing, type_name
from .refusals import unreadable
from .table_headings import NUMERIC, SIZES
from .text import printable

NUMBER = re.compile(r"\+?[0-9]{1,20}(\.[0-9]{0,20})?(e[+-]?[0-9]{1,2})?", re.IGNORECASE)
SYMBOL = re.compile(r"(?!(?:nan|inf|infinity|na|null|none|true|false)$)[a-z_][a-z0-9_]{0,40}", re.IGNORECASE)
TIMES = re.compile(r"(?<=\d) ?[xX×*] ?(?=\d)")
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]{3,7}[!?]|#{2,}$)")

_GROUPED = re.compile(r"([1-9][0-9]{0,2}([,. '’_])[0-9]{3}(?:\2[0-9]{3}){0,4})(?!\2)([.,]0+)?")
_TYPE = re.compile(r"[a-z]{1,8}_?\d.*|(torch|np|numpy)\..*|float|half|double|u?int|u?char|byte", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(rf"\s(?!{SPREADSHEET_ERROR.pattern})(#(?!\d)|//).*")


def is_number(cell: str) -> bool:
    text = unicodedata.normalize("NFKC", cell[:100])
    return bool(NUMBER.fullmatch(text.replace(",", ".")) or _GROUPED.fullmatch(text))


def is_comment(line: str) -> bool:
    """`#N/A` is a broken cell, which may not drop its row."""
    return line.startswith(("#", "//", "sep=")) and not (SPREADSHEET_ERROR.match(line) and line.strip("#"))


def without_comment(line: str, where: str, listing: Listing) -> str:
    if comment := _TRAILING_COMMENT.search(line):
        report_if_sizes(f"the comment on {where}", comment[0], listing)
        return line[: comment.start()]
    return line


def report_if_sizes(where: str, text: str, listing: Listing) -> None:
    """For text that is not read, such as a title or a comment."""
    if len(re.findall(r"\d+", text)) >= len(SIZES) or re.search(r"\d[,;\t|x]\d", text):
        listing.pass_over(where, text)


def split_shape(where: str, cell: str, order: Sequence[str]) -> dict[str, str]:
    """`128x768x512` or `(128, 768, 512)`."""
    inner = cell.strip("()[] ")
    parts = TIMES.split(inner) if TIMES.search(inner) else re.split(r" ?[,;×] ?| x | ", inner)
    if len(parts) != len(order):
        raise unreadable(
            f"{where}: {printable(cell, 40)!r} is not {len(order)} sizes; a heading such as BxMxNxK gives others"
        )
    return dict(zip(order, parts, strict=True))


def add_row(where: str, values: Mapping[str, str], listing: Listing, separator: str = "") -> None:
    """`values` has the cell of each field."""
    sizes = {
        field: _size(f"{where}, column {field.upper() if field in SIZES else field}", cell, listing, separator)
        for field in NUMERIC
        if (cell := values.get(field, "")) or field in SIZES
    }
    if 0 in sizes.values():
        listing.pass_over(where, "one of its numbers is 0")
    multi = sizes.pop("multi", 1)
    sizes["batch"] = sizes.get("batch", 1) * multi
    kind = values.get("type", "")
    if kind and not _TYPE.fullmatch(kind):
        listing.note(f"The type {printable(kind, 40)!r} is not a type of number, so it was not used.")
        kind = ""
    types = dict.fromkeys("ab", type_name(kind)) if kind else {}
    listing.add(where, name=values.get("name", ""), b_matrices=multi, types=types, **sizes)


def _size(where: str, cell: str, listing: Listing, separator: str) -> int:
    text = unicodedata.normalize("NFKC", cell[:100])
    if SYMBOL.fullmatch(text):
        value = listing.value(text)
        return 1 if value is None else value  # a missing value stops the reading at its end
    if grouped := _GROUPED.fullmatch(text):
        digits, mark, fraction = grouped.groups()
        whole, _, last = digits.partition(mark)
        if last == "000" and not fraction and mark in ".," and mark != separator:
            raise unreadable(f"{where}: {cell!r} could be {whole} or {whole}000; write it with digits alone")
        return int(digits.replace(mark, ""))
    text = text.replace(",", ".")
    if NUMBER.fullmatch(text) and (number := Decimal(text)) == number.to_integral_value():
        return int(number)
    raise unreadable(
        f"{where}: " + (f"{printable(cell, 40)!r} is not a positive whole number" if cell else "it is empty")
    )

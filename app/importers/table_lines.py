"""Shapes with no headings, one a line: `M=128 N=768 K=512`, `qkv 128x768x512` or `128,768,512`."""

import csv
import re
from collections.abc import Sequence

from .listing import Listing, MissingDimensionsError
from .refusals import unreadable
from .table_cells import SYMBOL, TIMES, add_row, is_comment, is_number, report_if_sizes, without_comment
from .table_headings import MAX_ROWS_ABOVE, SIZES, field_of, order_of
from .table_rows import is_rule, read_rows
from .text import MAX_LINE, printable

Line = tuple[str, str]  # where it is, and its text

_BARE = (*SIZES, "multi")
_KEYED = re.compile(r"""\b([A-Za-z_]{1,20})["']? ?(?:=|:(?! ?\w{1,20} ?[=:])) {0,20}["']?([^\s,;"')\]}]+)""")
_PRODUCT = re.compile(r"(?<![\w.+-])\d{1,20}(?: ?[xX×*] ?\d{1,20}){2,3}(?![\w.]| ?[xX×*] ?\d|,\d{3}[xX×*])")
_NO_HEADINGS = "The table has no headings, so its columns were read as M, N, K and, if there is a fourth, batch."
_NEEDS = "A plain table needs columns headed M, N and K, or rows of M,N,K or M,N,K,batch alone"


def read(lines: Sequence[Line], listing: Listing) -> None:
    content: list[Line] = []
    comments: list[Line] = []
    for where, line in lines:
        if is_comment(line):
            report_if_sizes(where, line[:MAX_LINE], listing)
            comments += [] if content else [(where, line[:MAX_LINE])]
        elif not is_rule(line):
            content.append((where, without_comment(line[:MAX_LINE], where, listing).strip()))
    if not content:
        raise unreadable(f"the file is of no known format (it is empty{', but for comments' * bool(lines)}). {_NEEDS}")
    if any(_keys(line).keys() >= set(SIZES) for _, line in content):
        _read_with_keys(content, listing)
    elif headings := _headings_in(comments, [_cells(line) for _, line in content[:MAX_ROWS_ABOVE]]):
        rows = ((where, _cells(line)) for where, line in content)
        read_rows([headings, *rows], listing, _separator(content[0][1]))
    else:
        _read_list(content, listing)


def _headings_in(comments: Sequence[Line], rows: Sequence[Sequence[str]]) -> tuple[str, list[str]] | None:
    """Those of a comment that names each column, as NumPy's savetxt writes it, unless they are the usual ones."""
    for where, comment in reversed(comments):
        words = comment.strip("#/ ").split()
        if order := order_of(comment):
            words = words if len(words) == len(rows[0]) else list(order)
        fields = tuple(map(field_of, words))
        if not set(SIZES) <= set(fields):
            continue
        if len(words) == len(rows[0]) and fields != _BARE[: len(fields)] and (fields[0] or not is_number(rows[0][0])):
            return where, words
        counts_up = any(all(row[:1] == [str(at)] for at, row in enumerate(rows, first)) for first in (0, 1))
        if len(words) + 1 == len(rows[0]) and counts_up and not TIMES.search(comment):
            return where, ["#", *words]
    return None


def _read_with_keys(lines: Sequence[Line], listing: Listing) -> None:
    """This may be a program's log, whose other numbers are no shapes. So they are read only if all of them can be."""
    others = [line for _, line in lines if not _keys(line).keys() & SIZES and re.search(r"\d", line)]
    is_list = all(_PRODUCT.search(line) or _is_bare(_cells(line)) for line in others)
    for where, line in lines:
        if _keys(line).keys() & SIZES:
            if re.search(r"\d,\d", re.sub(r"\[[^\[\]]*\]", "", line)):
                raise unreadable(f"{where}: write the sizes without commas inside them")
            add_row(where, _used_keys(where, line, listing), listing)
        elif _PRODUCT.fullmatch(line) or (is_list and _looks_like_a_row(line)):
            _add_unheaded(where, line, listing)
        else:
            report_if_sizes(where, line, listing)


def _read_list(lines: Sequence[Line], listing: Listing) -> None:
    start = next((index for index, (_, line) in enumerate(lines) if _looks_like_a_row(line)), None)
    if start is None:
        raise _unknown_format(*lines[0])
    first_where, first = lines[start]
    is_named = _is_named_product(first)
    for where, line in lines[:start]:
        separator = _separator(first)
        if not is_named and not TIMES.search(first) and len(_cells(line)) > 2 and _separator(line) == separator:
            raise _unknown_format(where, line)  # headings, but not ours
    if not is_named and (len(_cells(first)) not in (3, 4) or not all(map(is_number, _cells(first)[1:3]))):
        raise _unknown_format(first_where, first)
    if [field_of(_cells(line)[0]) for _, line in lines[start : start + 3]] == list(SIZES):
        raise unreadable(f"{first_where}: M, N and K head rows here; turn the table so that they head columns")
    bare: Line | None = None
    for index, (where, line) in enumerate(lines):
        if not _looks_like_a_row(line) and (index < start or len(_cells(line)) < 3 or _separator(line) == " "):
            listing.pass_over(where, line)
            continue
        if not _is_named_product(line):
            bare = bare or (where, line)
            if len(_cells(line)) != len(_cells(bare[1])):
                raise unreadable(f"{where} has {len(_cells(line))} cells, but {bare[0]} has {len(_cells(bare[1]))}")
        _add_unheaded(where, line, listing)


def _add_unheaded(where: str, line: str, listing: Listing) -> None:
    listing.note(_NO_HEADINGS)
    if _is_named_product(line) and (product := _PRODUCT.search(line)):
        if _PRODUCT.search(line, product.end()):
            raise unreadable(f"{where} holds more than one shape; give each a line of its own")
        name, rest = (_KEYED.sub("", part).strip(" \t,;:=|()[]\"'-*") for part in _PRODUCT.split(line, maxsplit=1))
        if (name and rest) or re.search(r"\d", rest):
            listing.pass_over(f"the end of {where}", rest)
            rest = ""
        values = {"name": name or rest} | _used_keys(where, line[product.end() :], listing)
        add_row(where, values | dict(zip(_BARE, TIMES.split(product[0]), strict=False)), listing)
        return
    cells = _cells(line)
    if len(cells) not in (3, 4):
        raise unreadable(f"{where} has {len(cells)} cells. {_NEEDS}")
    if len(cells) == 4 and SYMBOL.fullmatch(cells[0]) and not listing.values(cells[0]):
        why = f"with no headings, {where} is M, N, K and batch. If it starts with a name, add the headings name,M,N,K"
        raise MissingDimensionsError([cells[0]], why)
    add_row(where, dict(zip(_BARE, cells, strict=False)), listing, _separator(line))


def _unknown_format(where: str, line: str) -> Exception:
    found = {field_of(cell) for cell in _cells(line)} & set(SIZES)
    lacking = f", with no heading {' or '.join(size.upper() for size in SIZES if size not in found)}"
    lacking *= 0 < len(found) < len(SIZES)
    return unreadable(f"the file is of no known format ({where} is {printable(line, 60)!r}{lacking}). {_NEEDS}")


def _keys(line: str) -> dict[str, str]:
    return {field_of(key): value for key, value in _KEYED.findall(line)}


def _used_keys(where: str, line: str, listing: Listing) -> dict[str, str]:
    values: dict[str, str] = {}
    for key, value in _KEYED.findall(line):
        if (field := field_of(key)) in ("", "shape"):
            listing.leave_column(key)
        elif values.setdefault(field, value) != value and field != "name":
            raise unreadable(f"{where} gives {key} twice; give each shape a line of its own")
    return values


def _is_named_product(line: str) -> bool:
    return bool(_PRODUCT.search(line)) and not all(map(is_number, _cells(line)))


def _is_bare(cells: Sequence[str]) -> bool:
    return len(cells) in (3, 4) and all(map(is_number, cells))


def _looks_like_a_row(line: str) -> bool:
    cells = _cells(line)
    return bool(_PRODUCT.search(line)) or sum(map(is_number, cells)) >= min(2, len(cells))


def _separator(line: str) -> str:
    return next((each for each in (";", "\t", "|", ",") if each in line.strip(";|, ")), " ")


def _cells(line: str) -> list[str]:
    separator = _separator(line)
    line = TIMES.sub(separator, line.rstrip(",; ").strip("|()[] "))
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), None) or [""]
    return [cell.strip() for cell in cells]

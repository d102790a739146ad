"""The headings that a table's columns may have. A column under any other is not used."""

import re
import unicodedata
from collections.abc import Sequence

SIZES = ("m", "n", "k")
NUMERIC = (*SIZES, "batch", "multi", "count")
MAX_COLUMNS = 200
MAX_ROWS_ABOVE = 50

_FIELDS = {
    **{size: size for size in SIZES},
    **dict.fromkeys(("batch", "batches", "batchsize", "batchcount", "bs"), "batch"),
    **dict.fromkeys(("b", "multi"), "multi"),  # Compute Library's B has a right-hand matrix for each of the batch
    **dict.fromkeys(("count", "calls", "repeat", "repeats", "occurrences", "frequency"), "count"),
    **dict.fromkeys(("callcount", "numcalls", "ncalls"), "count"),
    **dict.fromkeys(("name", "layer", "layername", "label", "op", "node"), "name"),
    **dict.fromkeys(("type", "dtype", "datatype"), "type"),
    **dict.fromkeys(("shape", "shapes", "size", "sizes", "dims", "dimensions", "problem", "gemm"), "shape"),
}
# A remark in brackets may describe M, N or K freely, but a unit makes the column another quantity.
_UNIT = re.compile(r"%|\b([kmg]i?b|bytes?|bits?|[kmg]?hz|[nμum]?s|sec|thousands?|millions?|x?1000|log2?)\b")
_COUNTING = re.compile(
    r"[#xn]?|count|calls|times|number|size|total|optional|batch(es| size)?|heads|images|samples|layers"
    r"|(calls )?per (pass|forward( pass)?|inference|run|step|token|layer|model)"
)
_ORDER = re.compile(r"(?<![a-z])[bmnk](?:[ x×*,_]{0,3}[bmnk]){2,3}(?![a-z])")


def field_of(heading: str) -> str:
    """`M (rows)`, `dim_m` and `**M**` all head the column m; `Frequency (MHz)` heads none."""
    text = unicodedata.normalize("NFKC", heading[:60]).lower()
    title, remark = (*re.split(r"[(\[]", text, maxsplit=1), "")[:2]
    if order_of(text):
        rest = _ORDER.sub("", title).strip("# *_:")
        return "shape" if not rest or _FIELDS.get(rest) == "shape" else ""
    words = re.findall(r"[\w%]+", title.replace("_", " "))
    bare = [word for word in words if word not in ("dim", "size", "gemm")]
    field = _FIELDS.get("".join(words)) or _FIELDS.get("".join(bare), "")
    if field in SIZES:
        return "" if _UNIT.search(remark) else field
    return field if field not in NUMERIC or _COUNTING.fullmatch(remark.strip(")]* ")) else ""


def order_of(heading: str) -> tuple[str, ...]:
    """The fields that a heading such as `MxKxN` or `shape (B, M, N, K)` spells out, if it does."""
    found = _ORDER.search(heading[:60].lower())
    letters = re.findall("[bmnk]", found[0]) if found else []
    return tuple(_FIELDS[letter] for letter in letters) if "".join(sorted(letters)) in ("kmn", "bkmn") else ()


def columns_of(cells: Sequence[str]) -> dict[str, int]:
    """Where each field is, if these cells are headings: of M, N and K, or of a column of whole shapes."""
    fields = [field_of(cell) if cell[:1] not in "0123456789" else "" for cell in cells[:MAX_COLUMNS]]
    columns = {field: fields.index(field) for field in fields if field}
    if columns.keys() >= set(SIZES):
        columns.pop("shape", None)
        following = ("".join(cells[columns[size] + 1 :][:1]) for size in SIZES)
        return {} if all(re.match(r"[\d=:]", cell) for cell in following) else columns  # as in `M: 128 N: 64 K: 32`
    if "shape" not in columns or columns.keys() & SIZES or any(re.search(r"\b\d", cell) for cell in cells):
        return {}
    return columns if sum(map(bool, cells)) > 1 or order_of(cells[columns["shape"]]) else {}  # else it is a title


def replaces(headings: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether these cells head a further table. Below M, N and K, a word such as `shapes` is only a subtitle."""
    columns = columns_of(cells)
    return "m" in columns or (bool(columns) and "m" not in columns_of(headings))

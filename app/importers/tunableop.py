"""PyTorch TunableOp's CSV. It is column-major, so its first two sizes are our N and M."""

import re

from .listing import Listing, type_name
from .text import MAX_LINE, lines, logged_seconds

SIGNATURE = re.compile(r"TunableOp_\w{1,80}\W{1,4}[nt]{2}_\d")

_ROW = re.compile(r"(\w{0,40})TunableOp_(\w{1,80})_[NT]{2}")
_PARAMS = re.compile(r"[nt]{2}_([0-9]{1,12})_([0-9]{1,12})_([0-9]{1,12})(?:_B_([0-9]{1,12}))?(?:_[a-z]\w*)?")


def read(text: str, listing: Listing) -> None:
    for where, line in lines(text):
        if "TunableOp_" not in line or line.startswith("#"):
            continue
        op, params, _, milliseconds, *_ = (
            *(cell.strip('" ') for cell in re.split("[,;\t]", line[:MAX_LINE])),
            "",
            "",
            "",
        )
        if not (row := _ROW.fullmatch(op)) or not (sizes := _PARAMS.fullmatch(params)):
            listing.skip(where, line, "it is not a row of TunableOp's")
            continue
        n, m, k, batch = (int(size or 1) for size in sizes.groups())
        listing.add(
            where,
            name=row[1],
            batch=batch,
            b_matrices=batch,
            m=m,
            n=n,
            k=k,
            types=dict.fromkeys("abc", type_name(row[2])),
            epilogue=[{"op": "addf", "rhs": "bias"}] if "Bias" in row[1] else [],
            logged_s=logged_seconds(milliseconds),
        )
    listing.note("TunableOp lists each shape once, however often it ran, so the counts are not those of a model.")

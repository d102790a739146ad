"""ggml's test-backend-ops output and Hexagon logs. Its first operand is the weight, so its m is our N."""

import math
import re

from .listing import Listing, type_name
from .text import MAX_LINE, lines, logged_seconds

BACKEND_OPS = re.compile(r"\bMUL_MAT(_ID)?\W{1,8}(type_a=.*)")
HEXAGON_LOG = re.compile(r"ggml-hex: ")

_EXPERTS = "the file does not say which rows go to which expert"
_KEY = re.compile(r"(\w{1,20})=(\[[^\]]{0,100}\]|\w{1,20})")
_DIMS = re.compile(r"[0-9]{1,12}(?::[0-9]{1,12}){1,3}")
_OLD_LINE = re.compile(r"ggml-hex: \S{1,40} (matmul(?:-id)?) ?: (.*)")
_NEW_LINE = re.compile(r"ggml-hex: \S{1,40} (execute-op|profile-op) ([A-Z0-9_+]{1,200}) ?\|(.*)")


def read_backend_ops(text: str, listing: Listing) -> None:
    for where, line in lines(text):
        if not (found := BACKEND_OPS.search(line[:MAX_LINE])):
            continue
        keys = dict(_KEY.findall(found[2]))
        sizes = {key: math.prod(map(int, re.findall(r"[0-9]{1,12}", value))) for key, value in keys.items()}
        needed = ("m", "n", "k") if found[1] else ("m", "n", "k", "bs", "nr")
        if not all(re.fullmatch(r"[0-9]{1,12}|\[[0-9, ]+\]", keys.get(key, "")) for key in needed):
            listing.skip(where, line, f"it lacks one of {', '.join(needed)}")
        elif found[1]:
            macs = sizes["m"] * sizes["n"] * sizes["k"] * sizes.get("n_used", 1)
            listing.skip(where, f"MUL_MAT_ID m={sizes['m']} n={sizes['n']} k={sizes['k']}", _EXPERTS, macs)
        else:
            types = {"a": type_name(keys.get("type_b", "f32")), "b": type_name(keys.get("type_a", "")), "c": "float32"}
            batch, matrices = sizes["bs"] * sizes["nr"], sizes["bs"]
            listing.add(where, m=sizes["n"], n=sizes["m"], k=sizes["k"], batch=batch, b_matrices=matrices, types=types)


def read_hexagon_log(text: str, listing: Listing) -> None:
    listing.ordered = True
    wanted = "execute-op" if " execute-op " in text else "profile-op"  # with both on, each op is logged twice
    for where, line in lines(text):
        if old := _OLD_LINE.search(line[:MAX_LINE]):
            _add_node(where, "MUL_MAT" if old[1] == "matmul" else "MUL_MAT_ID", old[2].split(" : "), listing)
        elif (new := _NEW_LINE.search(line[:MAX_LINE])) and new[1] == wanted:
            _add_node(where, new[2], new[3].split("|"), listing)


def _add_node(where: str, op: str, fields: list[str], listing: Listing) -> None:
    members = op.split("+")
    if "FLASH_ATTN_EXT" in members:
        listing.skip(where, op, "attention is not a product with fixed weights")
    if members[0] not in ("MUL_MAT", "MUL_MAT_ID"):
        return
    # Each field lists the inputs, then the destination: weight, activations, then those of the fused ops.
    names, dims, types = ([part.strip() for part in re.split(" x | -> ", field)] for field in [*fields, "", ""][:3])
    products = members.count(members[0])
    if not (len(names) == len(dims) == len(types) > products + 1 and all(map(_DIMS.fullmatch, dims))):
        listing.skip(where, op, f"{where} is cut short")
        return
    tensors = [[*map(int, each.split(":")), 1, 1][:4] for each in dims]
    (depth, m, *_), (_, _, *outer) = tensors[1], tensors[-1]
    if members[0] == "MUL_MAT_ID":
        listing.skip(where, f"{op} {dims[0]}", _EXPERTS, products * depth * math.prod(tensors[-1]))
        return
    microseconds = re.search(r"\busec ([0-9]{1,12})", fields[-1])
    seconds = logged_seconds(microseconds[1]) if microseconds and products == 1 else None
    for index in (0, *range(2, products + 1)):
        k, n, *matrices = tensors[index]
        if k != depth or math.prod(outer) % max(1, math.prod(matrices)):
            listing.skip(where, names[index], "the sizes of its two matrices do not fit")
            continue
        listing.add(
            where,
            name=names[index],
            batch=math.prod(outer),
            b_matrices=math.prod(matrices),
            m=m,
            n=n,
            k=k,
            types={"a": type_name(types[1]), "b": type_name(types[index]), "c": type_name(types[-1])},
            epilogue=[{"op": "addf", "rhs": "residual"}] if members[1:] == ["ADD"] else [],
            logged_s=seconds and seconds / 1e3,
        )

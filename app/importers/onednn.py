"""oneDNN's verbose logs, and its way of writing a problem, which benchdnn shares."""

import math
import re
from collections.abc import Iterator
from typing import Any

from .convolution import Convolution, add_convolution
from .listing import Listing, type_name
from .shapes import INTEGER_TYPES
from .text import MAX_LINE, lines, logged_seconds

LOG = re.compile(r"(?:onednn|dnnl|mkldnn)_verbose,")
EXECUTED = re.compile(LOG.pattern + r"(?:[^,\n]{0,40},){0,3}exec\b")

_SIZE = r"(?:-?[0-9]{1,19}|\*)"
_MATMUL = re.compile(rf"({_SIZE}(?:x{_SIZE}){{1,11}}):({_SIZE}(?:x{_SIZE}){{1,11}})(?::[-0-9x*]*)?_?")
_KEYED = re.compile(r"(?:[a-z]{1,2}-?[0-9]{1,19}_?){2,40}")
_OPERAND = {"src": "a", "src0": "a", "wei": "b", "dst": "c"}
_PRODUCTS = ("matmul", "gemm_api", "inner_product", "convolution")
_STEPS: dict[str, dict[str, Any]] = {
    "relu": {"op": "relu"}, "gelu_erf": {"op": "gelu"}, "gelu_tanh": {"op": "gelu_tanh"}, "swish": {"op": "silu"},
    "abs": {"op": "absf"}, "exp": {"op": "expf"}, "log": {"op": "logf"}, "sum": {"op": "addf", "rhs": "residual"},
    **{op: {"op": f"{op}f", "rhs": "other"} for op in ("add", "sub", "mul", "div")},
}  # fmt: skip


def read_log(text: str, listing: Listing) -> None:
    listing.ordered = True
    for where, entry in _entries(text):
        fields = [field.strip() for field in entry[:MAX_LINE].split(",")]
        if "exec" not in fields[:4]:
            continue
        at = fields.index("exec")
        if "graph" in fields[:at]:
            listing.skip(where, "graph partition", "its products are listed only where primitives are logged too")
            continue
        fields = fields[at + 1 :]
        primitive = next((field for field in fields[:2] if field in (*_PRODUCTS, "deconvolution", "rnn", "sdpa")), None)
        if primitive is None:
            continue
        seconds = logged_seconds(fields[-1])
        if seconds is None or len(fields) < 5:
            listing.skip(where, primitive, f"{where} is cut short")
        elif primitive not in _PRODUCTS or any(field.startswith("backward") for field in fields):
            listing.skip(where, f"{primitive} {fields[-2]}", "only forward products and convolutions are read")
        else:
            add_problem(where, fields[-2], "", listing, logged_s=seconds, **_logged_workload(",".join(fields), listing))


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Two threads may write theirs on one line."""
    return ((where, entry) for where, line in lines(text) for entry in LOG.split(line)[1:])


def is_problem(text: str) -> bool:
    return bool(_MATMUL.fullmatch(text) or (_KEYED.fullmatch(text) and re.search(r"(ic|k)\d", text)))


def add_problem(where: str, problem: str, name: str, listing: Listing, **fields: Any) -> None:
    if matmul := _MATMUL.fullmatch(problem):
        a, b = ([-1 if size == "*" else int(size) for size in operand.split("x")] for operand in matmul.groups())
        _add_matmul(where, problem, a, b, listing, name=name, **fields)
        return
    keyed = re.findall(r"([a-z]+)(-?[0-9]+)", problem) if _KEYED.fullmatch(problem) else []
    sizes = {key: int(value) for key, value in keyed}
    if {"m", "n", "k"} <= sizes.keys():
        lead = [sizes[key] for key in ("b", "mb") if key in sizes]
        a, b = [*lead, sizes["m"], sizes["k"]], [*lead, sizes["k"], sizes["n"]]
        _add_matmul(where, problem, a, b, listing, name=name, **fields)
    elif not {"ic", "oc"} <= sizes.keys():
        listing.skip(where, problem, "it is not a problem in benchdnn's syntax")
    elif axes := [axis for axis in "dhw" if f"k{axis}" in sizes]:
        _add_convolution(where, name or problem, sizes, axes, listing, **fields)
    else:
        extent = _extents(sizes, [axis for axis in "dhw" if f"i{axis}" in sizes], "i")
        listing.add(where, name=name, m=sizes.get("mb", 2), n=sizes["oc"], k=sizes["ic"] * math.prod(extent), **fields)


def _add_matmul(where: str, problem: str, a: list[int], b: list[int], listing: Listing, **fields: Any) -> None:
    def known(size: int, name: str) -> int:
        """A negative size is oneDNN's mark for one that comes at run time."""
        value = size if size >= 0 else listing.value(name)
        return 1 if value is None else value

    a = [known(size, name) for size, name in zip(a, [*["batch"] * (len(a) - 2), "m", "k"], strict=True)]
    b = [known(size, name) for size, name in zip(b, [*["batch"] * (len(b) - 2), "k", "n"], strict=True)]
    leading = list(zip(a[:-2], b[:-2], strict=False))
    if len(a) != len(b) or a[-1] != b[-2] or any(x != y and 1 not in (x, y) for x, y in leading):
        listing.skip(where, problem, "the sizes of its two matrices do not fit")
        return
    batch = math.prod(y if x == 1 else x for x, y in leading)
    listing.add(where, batch=batch, b_matrices=math.prod(b[:-2]), m=a[-2], n=b[-1], k=a[-1], **fields)


def _extents(sizes: dict[str, int], axes: list[str], prefix: str) -> tuple[int, ...]:
    """In benchdnn a height alone is a square, and a depth alone a cube."""
    given = tuple(sizes.get(prefix + axis, 0) for axis in axes)
    return given * {"d": 3, "h": 2, "w": 1}[axes[0]] if len(axes) == 1 else given


def _add_convolution(
    where: str, name: str, sizes: dict[str, int], axes: list[str], listing: Listing, **fields: Any
) -> None:
    for axis in axes:
        reach = (sizes[f"k{axis}"] - 1) * (sizes.get(f"d{axis}", 0) + 1) + 1
        padded = sizes.get(f"i{axis}", 0) + 2 * sizes.get(f"p{axis}", 0)
        sizes.setdefault(f"o{axis}", (padded - reach) // max(1, sizes.get(f"s{axis}", 1)) + 1)
    kernel, in_size, out_size = (_extents(sizes, axes, prefix) for prefix in "kio")
    conv = Convolution(sizes.get("mb", 2), sizes.get("g", 1), sizes["ic"], sizes["oc"], kernel, in_size, out_size)
    add_convolution(listing, where, name, conv, **fields)


def _logged_workload(line: str, listing: Listing) -> dict[str, Any]:
    types = dict(re.findall(r"\b(src|wei|bia|dst)[_:]([a-z]{1,2}[0-9][a-z0-9_]{0,8}):", line.split("attr-")[0]))
    attributes = dict(re.findall(r"attr-([a-z-]{1,20}):([^ ,]*)", line))
    return workload(types, old_attributes(line) | attributes, listing)


def old_attributes(text: str) -> dict[str, str]:
    """Version 1 wrote `oscale:2;zero_points:'src:0:3_wei:0:2';post_ops:'sum;eltwise_relu;';`."""
    found = re.findall(r"(?<![\w-])(oscale|zero_points|post_ops)[:=]('[^']*'|[^;, ]*)", text)
    attributes = {key.replace("_", "-"): value.strip("'") for key, value in found}
    if "zero-points" in attributes:
        attributes["zero-points"] = re.sub(r"_(?=src|wei|dst)", "+", attributes["zero-points"])
    return attributes


def workload(given: dict[str, str], attributes: dict[str, str], listing: Listing) -> dict[str, Any]:
    """The fields of a Shape, from the types of src, wei, bia and dst."""
    if "oscale" in attributes:
        attributes = attributes | {"scales": f"wei:{attributes['oscale']}"}
    types = {_OPERAND[operand]: type_name(name) for operand, name in given.items() if operand != "bia"}
    integer = types.get("a") in INTEGER_TYPES and types.get("b") in INTEGER_TYPES
    integer_bias = "bia" in given and (given["bia"] == "s32" or types.get("c") == "int32")
    steps = [{"op": "addf", "rhs": "bias"}] if "bia" in given and not integer_bias else []
    for post_op in filter(None, re.split(r"[+;]", attributes.get("post-ops", "").strip("'"))):
        kind, *arguments = post_op.removeprefix("eltwise_").removeprefix("binary_").split(":")
        leaky = kind == "relu" and arguments and arguments[0].strip("0.")
        if kind not in _STEPS or leaky or types.get("c") == "int32" or len(steps) > 16:
            listing.note(f"The post-op {post_op}, and any after it, is left out of the timing.")
            break
        steps.append(_STEPS[kind])
    quant = _quant(attributes, types.get("c", "")) if integer else None
    return {"types": types, "quant": quant, "bias": integer_bias, "epilogue": steps}


def _quant(attributes: dict[str, str], c_type: str) -> dict[str, Any]:
    """The type of C decides the output stage, whatever attributes are set."""
    scaled = "" if c_type == "int32" else "abc" if c_type in INTEGER_TYPES else "ab"
    quant: dict[str, Any] = {f"{operand}_scale": "per_tensor" for operand in scaled}
    for attribute, keyword, operands in (("scales", "scale", scaled), ("zero-points", "zero_point", scaled or "ab")):
        for entry in attributes.get(attribute, "").split("+"):
            argument, policy, value, *_ = *entry.split(":"), "", ""
            if (operand := _OPERAND.get(argument, "?")) not in operands:
                continue
            quant[f"{operand}_{keyword}"] = "per_tensor"
            if policy not in ("common", "0", ""):
                quant[f"{operand}_{keyword}"] = {"a": "per_row", "b": "per_column"}.get(operand, "per_tensor")
            elif policy == "common" and re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]{1,20})?", value):
                quant[f"{operand}_{keyword}"] = float(value) if keyword == "scale" else int(float(value))
    return quant

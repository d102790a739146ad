"""ONNX Runtime's profile. It has the sizes of each node's inputs and outputs, but not of weights that were packed."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from .convolution import Convolution, add_convolution
from .listing import Listing, type_name
from .refusals import unreadable
from .shapes import INTEGER_TYPES

SIGNATURE = re.compile(
    r'\A\s*(?:\{\s*"traceEvents"\s*:\s*)?\[(?=\s*\{.{0,4000}?"cat"\s*:\s*"(?:Session|Node)")', re.DOTALL
)

_BETWEEN = re.compile(r"[\s,]*")
_SUFFIX = "_kernel_time"
_IN_BLOCKS = ("MatMulNBits", "MatMulBnb4", "MatMulFpQ4")
_MAY_TRANSPOSE_A = ("Gemm", "FusedGemm", "QGemm", "FusedMatMul", "TransposeMatMul")
_PRODUCTS = (
    *_IN_BLOCKS, *_MAY_TRANSPOSE_A, "MatMul", "MatMulInteger", "MatMulInteger16", "MatMulIntegerToFloat",
    "DynamicQuantizeMatMul", "QLinearMatMul", "GemmFastGelu",
)  # fmt: skip
_OTHER_WORK = re.compile("Conv|MatMul|Gemm|Attention|LSTM|GRU|RNN|Einsum|MoE")

_Tensor = tuple[str, list[int]]


class _Arguments(BaseModel):
    op_name: str
    provider: str = "CPUExecutionProvider"
    input_type_shape: list[dict[str, list[NonNegativeInt]]] = []
    output_type_shape: list[dict[str, list[NonNegativeInt]]] = []


class _Call(BaseModel):
    name: str
    dur: float = Field(ge=0, lt=1e15)  # microseconds
    args: _Arguments


def read(text: str, listing: Listing) -> None:
    listing.ordered = True
    listing.note("A profile has no fused steps or scales, and counts the calls of all runs. The model's file has more.")
    for where, event in _events(text, listing):
        if not isinstance(event, dict) or event.get("cat") != "Node" or not str(event.get("name")).endswith(_SUFFIX):
            continue
        try:
            call = _Call.model_validate(event)
        except ValidationError as error:
            fault = error.errors()[0]
            raise unreadable(f"{where}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
        if _OTHER_WORK.search(call.args.op_name):
            _add(where, call, listing)


def _events(text: str, listing: Listing) -> Iterator[tuple[str, Any]]:
    """One at a time, since a profile is long, and has no end if its program was stopped."""
    decoder, line, counted, at = json.JSONDecoder(), 1, 0, text.index("[") + 1
    while (gap := _BETWEEN.match(text, at)) and text[gap.end() : gap.end() + 1] not in ("]", ""):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            event, at = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError):
            listing.skip(f"line {line}", "the rest of the profile", f"it is damaged or cut short at line {line}")
            return
        yield f"line {line}", event


def _add(where: str, call: _Call, listing: Listing) -> None:
    op, name = call.args.op_name, call.name.removesuffix(_SUFFIX)
    inputs, outputs = (
        [(type_name(kind), dims) for tensor in tensors for kind, dims in tensor.items()]
        for tensors in (call.args.input_type_shape, call.args.output_type_shape)
    )
    if call.args.provider != "CPUExecutionProvider":
        listing.note(f"Some of the logged times are those of {call.args.provider}.")
    if op not in (*_PRODUCTS, "Conv", "FusedConv"):
        listing.skip(where, f"{op} {name}", "a profile does not tell the sizes of this op's products; read the model")
    elif not inputs or not outputs:
        listing.skip(where, f"{op} {name}", "the profile has no sizes for it, as older releases wrote none")
    elif op in _PRODUCTS and (fields := _product(op, inputs, outputs[0])):
        listing.add(where, name=name, logged_s=call.dur / 1e6, **fields)
    elif op not in _PRODUCTS and (conv := _convolution(inputs, outputs[0])):
        if name.endswith("_nchwc"):
            listing.note("ONNX Runtime pads the channels of the convolutions that it names _nchwc; so do their shapes.")
        types = {"a": inputs[0][0], "b": inputs[1][0], "c": outputs[0][0]}
        add_convolution(listing, where, name, conv, types=types, logged_s=call.dur / 1e6)
    else:
        listing.skip(where, f"{op} {name}", "the sizes that the profile has for it do not tell its product")


def _product(op: str, inputs: list[_Tensor], output: _Tensor) -> dict[str, Any] | None:
    (a_type, a), (c_type, c) = inputs[0], output
    # B follows A, or A's scale and zero point. Where it was packed, the next input has moved up to its place.
    at = 3 if op in ("QLinearMatMul", "QGemm") else 1
    b_type, b = inputs[at] if at < len(inputs) and op not in _IN_BLOCKS else ("", [])
    if len(b) == 1 and len(c) == len(a) - 1:
        b, c = [*b, 1], [*c, 1]
    if len(a) == 1:
        a, c = [1, *a], [*c[:-1], 1, *c[-1:]]
    if min(len(a), len(c)) < 2:
        return None
    m, n, k = c[-2], c[-1], a[-1]
    if op in _MAY_TRANSPOSE_A and m != a[-2]:
        k = math.prod(a) // max(1, math.prod(c[:-1])) if m != a[-1] else a[-2]
    if len(b) < 2 or (k not in b and n not in b) or math.prod(b) % max(1, k * n):
        is_float = a_type not in INTEGER_TYPES and op != "DynamicQuantizeMatMul"
        b_type, b = "quantized blocks" if op in _IN_BLOCKS else a_type * is_float, [k, n]
    types = {"a": "uint8" if op == "DynamicQuantizeMatMul" else a_type, "b": b_type, "c": c_type}
    sizes = {"batch": math.prod(c[:-2]), "b_matrices": math.prod(b) // max(1, k * n), "m": m, "n": n, "k": k}
    return sizes | {"types": {operand: kind for operand, kind in types.items() if kind}}


def _convolution(inputs: list[_Tensor], output: _Tensor) -> Convolution | None:
    x, w, y = inputs[0][1], inputs[1][1] if len(inputs) > 1 else [], output[1]
    if not len(x) == len(w) == len(y) > 2 or not w[1] or x[1] % w[1] or y[1] != w[0]:
        return None
    return Convolution(x[0], x[1] // w[1], x[1], w[0], tuple(w[2:]), tuple(x[2:]), tuple(y[2:]))

"""The products and convolutions of an ONNX model."""

import math
from collections.abc import Callable
from functools import partial
from itertools import zip_longest

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message
from onnx import NodeProto

from .convolution import Convolution, add_convolution
from .listing import PACKED_B, Listing, MissingDimensionsError
from .onnx_graph import Graph
from .onnx_nodes import attribute, channels_first, input_name, nested_nodes
from .onnx_workload import Workload
from .refusals import parsing, unreadable


def _inputs(*names: str) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


_QLINEAR = ("a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point")
_INPUTS = {
    **dict.fromkeys(("MatMul", "FusedMatMul", "FusedMatMulActivation", "TransposeMatMul"), _inputs("a", "b")),
    **dict.fromkeys(("MatMulBnb4", "MatMulFpQ4", "MatMulInteger16"), _inputs("a", "b")),
    "MatMulNBits": _inputs("a", "b", "scales", "zeros", "groups", "bias"),
    **dict.fromkeys(("Gemm", "FusedGemm", "GemmFastGelu", "GemmFloat8", "Conv"), _inputs("a", "b", "bias")),
    "FusedConv": _inputs("a", "b", "bias", "residual"),
    **dict.fromkeys(("MatMulInteger", "ConvInteger"), _inputs("a", "b", "a_zero_point", "b_zero_point")),
    **dict.fromkeys(("QLinearMatMul", "QLinearConv"), _inputs(*_QLINEAR, "c_scale", "c_zero_point", "bias")),
    "QGemm": _inputs(*_QLINEAR, "bias", "c_scale", "c_zero_point"),
    "MatMulIntegerToFloat": _inputs("a", "b", "a_scale", "b_scale", "a_zero_point", "b_zero_point", "bias"),
    "DynamicQuantizeMatMul": _inputs("a", "b", "b_scale", "b_zero_point", "bias"),
    # ONNX Runtime's attention starts with the stacked projection to Q, K and V.
    **dict.fromkeys(("Attention", "PackedAttention", "DecoderMaskedSelfAttention"), _inputs("a", "b", "bias")),
    "QAttention": _inputs("a", "b", "bias", "a_scale", "b_scale", "mask", "a_zero_point", "b_zero_point"),
}
_OTHER_WORK = (
    "Conv",
    "MatMul",
    "Gemm",
    "Attention",
    "LSTM",
    "GRU",
    "RNN",
    "Einsum",
    "MoE",
    "UpProj",
)  # parts of op names


def read(data: bytes | memoryview, listing: Listing) -> None:
    graph = Graph(_parse(data), listing)
    listing.ordered = True
    taken: set[int] = set()
    # Backwards, so that a sum of two products is fused into the later one.
    entries = [_entry(graph, node, listing, taken) for node in reversed(graph.nodes)]
    for entry in reversed(entries):
        entry()


def _parse(data: bytes | memoryview) -> onnx.ModelProto:
    model = onnx.ModelProto()
    try:
        model.ParseFromString(data)  # not onnx.load, which opens the files that a model names
    except DecodeError:
        raise unreadable("the file starts like an ONNX model, but is damaged or cut short") from None
    _check_text(model)
    if not model.functions:
        return model
    with parsing("the model's functions cannot be expanded"):
        return onnx.inliner.inline_local_functions(model)


def _check_text(message: Message) -> None:
    """Protobuf hands out a name that is not UTF-8 as bytes."""
    for field in message.DESCRIPTOR.fields:
        if field.type not in (field.TYPE_STRING, field.TYPE_MESSAGE) or field.name == "doc_string":
            continue
        value = getattr(message, field.name)
        if isinstance(value, Message | str | bytes):
            value = [value] if message.HasField(field.name) else []
        for item in value:
            if isinstance(item, Message):
                _check_text(item)
            elif isinstance(item, bytes):
                raise unreadable(f"the model is damaged: a {field.name} in it is not text")


def _entry(graph: Graph, node: NodeProto, listing: Listing, taken: set[int]) -> Callable[[], None]:
    """The call that puts this node into the listing."""
    name = node.name or node.output[0]
    where, what = f"node {name}", f"{node.op_type} {name}"

    def unsized() -> None:
        if graph.open_names:
            raise MissingDimensionsError(list(graph.open_names), f"the size of {where[:100]} is open without that")
        listing.skip(where, what, "its sizes could not be worked out; give `rows` if its weights are a plain matrix")

    if hidden := sum(_is_work(inner) for inner in nested_nodes(node)):
        if node.op_type == "If" and graph.open_names:
            return unsized
        return partial(
            listing.skip, where, what, "how often the products inside it run depends on the data", None, hidden
        )
    if not _is_work(node):
        return lambda: None
    inputs = _INPUTS.get(node.op_type)
    if inputs is None or (node.op_type == "Attention" and node.domain != "com.microsoft"):
        return partial(listing.skip, where, what, "this op is not read as a GEMM", _other_macs(graph, node))
    a_name, b_name = (input_name(node, inputs[operand]) for operand in "ab")
    if "Conv" in node.op_type:
        x, w, y = graph.dims(a_name), graph.dims(b_name), graph.dims(node.output[0])
        x, y = channels_first(node, x), channels_first(node, y)
        if not (x and w and y and len(x) == len(w) == len(y) > 2):
            return unsized
        conv = Convolution(x[0], attribute(node, "group", 1), x[1], w[0], w[2:], x[2:], y[2:])
        return partial(
            add_convolution, listing, where, name, conv, **Workload(graph, node, inputs, w[0], taken, listing).fields()
        )
    a, b = graph.matrices(node, a_name, b_name)
    if not a and b and len(b) == 2 and (rows := listing.value("rows", required=False)):
        a = rows, b[0]
    if not (a and b):
        return unsized
    leading = list(zip_longest(a[-3::-1], b[-3::-1], fillvalue=1))
    if a[-1] != b[-2] or any(x != y and 1 not in (x, y) for x, y in leading):
        return partial(listing.skip, where, what, f"its operands, {list(a)} and {list(b)}, do not fit")
    batch = math.prod(y if x == 1 else x for x, y in leading)
    fields = Workload(graph, node, inputs, b[-1], taken, listing).fields()
    if b_name not in graph.constants:
        listing.note(PACKED_B)
    if "Attention" in node.op_type:
        listing.skip(where, what, "only its projection to Q, K and V is read", 2 * batch * a[-2] ** 2 * (b[-1] // 3))
    sizes = {"batch": batch, "b_matrices": math.prod(b[:-2]), "m": a[-2], "n": b[-1], "k": a[-1]}
    return partial(listing.add, where, name=name, **sizes, **fields)


def _is_work(node: NodeProto) -> bool:
    return any(part in node.op_type for part in _OTHER_WORK)


def _other_macs(graph: Graph, node: NodeProto) -> int | None:
    x, w, r = (graph.dims(input_name(node, index)) for index in range(3))
    if node.op_type == "ConvTranspose" and x and w:
        return math.prod(x) * math.prod(w[1:])
    if node.op_type.endswith(("LSTM", "GRU", "RNN")) and x and w and r:
        return math.prod(x[:-1]) * (math.prod(w) + math.prod(r))
    equation = attribute(node, "equation", b"").decode(errors="replace").replace(" ", "").split("->")[0].split(",")
    if node.op_type == "Einsum" and x and w and [len(term) for term in equation] == [len(x), len(w)]:
        return math.prod(dict(zip("".join(equation), x + w, strict=True)).values())
    return None

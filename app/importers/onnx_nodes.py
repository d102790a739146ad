"""What one ONNX node says of itself."""

from collections.abc import Iterator
from typing import Any

from onnx import NodeProto

Dims = tuple[int, ...]


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    """Its value, if the node has it with the type of `default`."""
    if isinstance(default, tuple):
        return next((tuple(each.ints) for each in node.attribute if each.name == name and each.ints), default)
    kind = {int: "i", float: "f", bytes: "s"}[type(default)]
    return next((getattr(each, kind) for each in node.attribute if each.name == name and each.HasField(kind)), default)


def input_name(node: NodeProto, index: int | None) -> str:
    return node.input[index] if index is not None and index < len(node.input) else ""


def nested_nodes(node: NodeProto) -> Iterator[NodeProto]:
    for each in node.attribute:
        for inner in each.g.node:
            yield inner
            yield from nested_nodes(inner)


def is_channels_last(node: NodeProto) -> bool:
    return bool(attribute(node, "channels_last", 0)) or node.op_type == "NhwcMaxPool" or node.domain.endswith(".nhwc")


def channels_first(node: NodeProto, dims: Dims | None) -> Dims | None:
    """The sizes of an image that the node takes or gives, in ONNX's order."""
    return (dims[0], dims[-1], *dims[1:-1]) if dims and is_channels_last(node) else dims


def matrix_axes(node: NodeProto, operand: str, rank: int) -> list[int]:
    """The axes of a product's operand, "A" or "B", in the order [..., M, K] or [..., K, N]."""
    axes = list(range(rank))
    if rank > 2 and attribute(node, f"transBatch{operand}", 0):
        axes = [*axes[1:-1], 0, axes[-1]]
    if rank > 1 and attribute(node, f"trans{operand}", int((node.op_type, operand) == ("MatMulBnb4", "B"))):
        axes[-2:] = axes[-1], axes[-2]
    return axes

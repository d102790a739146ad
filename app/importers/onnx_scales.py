"""Along which axes the scales of a dequantized tensor change."""

import math
from dataclasses import dataclass

from onnx import NodeProto

from .onnx_graph import Graph
from .onnx_nodes import Dims, attribute, input_name

_LAYOUT_OPS = ("Transpose", "Reshape", "Flatten", "Identity", "Squeeze", "Unsqueeze")
_MOST_LAYOUT_OPS = 3


@dataclass(frozen=True)
class Dequantized:
    node: NodeProto
    axes: frozenset[int] | None  # of the tensor as it is used; empty for one scale, None if the file does not tell


def dequantized(graph: Graph, name: str) -> Dequantized | None:
    """The DequantizeLinear that a float tensor comes from, perhaps through changes of layout."""
    changes: list[NodeProto] = []
    while (node := graph.producer.get(name)) and node.op_type in _LAYOUT_OPS and len(changes) < _MOST_LAYOUT_OPS:
        changes.append(node)
        name = input_name(node, 0)
    if node is None or node.op_type != "DequantizeLinear":
        return None
    dims, scales = graph.dims(name), graph.dims(input_name(node, 1))
    if math.prod(scales or ()) == 1 and not attribute(node, "block_size", 0):
        return Dequantized(node, frozenset())
    if not dims:
        return Dequantized(node, None)
    axes = {attribute(node, "axis", 1) % len(dims)}
    for change in reversed(changes):
        after = graph.dims(change.output[0])
        if not after:
            return Dequantized(node, None)
        axes, dims = _moved(axes, change, dims, after), after
    return Dequantized(node, frozenset(axes))


def _moved(axes: set[int], change: NodeProto, before: Dims, after: Dims) -> set[int]:
    if change.op_type == "Transpose":
        order = attribute(change, "perm", tuple(reversed(range(len(before)))))
        return {new for new, old in enumerate(order) if old in axes}
    # The elements keep their order, so an axis goes to those whose strides overlap its own.
    return {
        new
        for new in range(len(after))
        for old in axes
        if max(math.prod(before[old + 1 :]), math.prod(after[new + 1 :]))
        < min(math.prod(before[old:]), math.prod(after[new:]))
    }

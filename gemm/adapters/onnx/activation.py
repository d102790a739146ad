"""GELU and SiLU as exporters spell them out.

There are dozens of spellings. So the nodes after a value are evaluated on a range of numbers, and the result is
compared with each function. All the ops that may take part are smooth, so none can differ only between those numbers.
"""

import math
from collections.abc import Callable

import numpy as np
from onnx import NodeProto

from .calls import Step
from .graph import Graph, op_of

_MOST_NODES = 12
_QUICK = 1.702  # CLIP's x·sigmoid(1.702 x)
_X = np.concatenate([np.linspace(-8, 8, 129), [-300, -40, -16, 16, 40, 300]])
_TOLERANCE = 2e-5 * np.abs(_X)  # a constant may be written with five digits; the two GELUs differ ten times as much


def _erf(x: np.ndarray) -> np.ndarray:
    return np.vectorize(math.erf)(x)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


_OPS: dict[str, Callable[..., np.ndarray]] = {
    "Add": np.add, "Mul": np.multiply, "Div": np.divide, "Pow": np.power, "Erf": _erf, "Tanh": np.tanh,
    "Sigmoid": _sigmoid,
}  # fmt: skip


def swish(alpha: float) -> list[Step]:
    """x·sigmoid(alpha·x)"""
    return [Step("silu")] if alpha == 1 else [Step("mulf", alpha), Step("silu"), Step("mulf", 1 / alpha)]


_FUNCTIONS = (
    (_X * (1 + _erf(_X / math.sqrt(2))) / 2, [Step("gelu")]),
    (_X * (1 + np.tanh(math.sqrt(2 / math.pi) * (_X + 0.044715 * _X**3))) / 2, [Step("gelu_tanh")]),
    (_X * _sigmoid(_X), swish(1)),
    (_X * _sigmoid(_QUICK * _X), swish(_QUICK)),
)


def spelled_activation(graph: Graph, name: str) -> tuple[list[Step], list[NodeProto]] | None:
    """The steps, and the nodes that compute them. Nothing else reads the value, or any on the way."""
    values: dict[str, np.ndarray] = {name: _X}
    nodes: list[NodeProto] = []
    while len(nodes) < _MOST_NODES:
        waiting = [reader for known in values for reader in graph.readers(known) if reader.output[0] not in values]
        if not graph.outputs.isdisjoint(values) or not (node := _evaluate_one(graph, waiting, values)):
            return None
        nodes.append(node)
        if all(reader is node for reader in waiting):
            for expected, steps in _FUNCTIONS:
                if (np.abs(values[node.output[0]] - expected) <= _TOLERANCE).all():
                    return steps, nodes
    return None


def _evaluate_one(graph: Graph, nodes: list[NodeProto], values: dict[str, np.ndarray]) -> NodeProto | None:
    for node in nodes:
        if op_of(node) in _OPS:
            operands = [values[name] if name in values else _scalar(graph, name) for name in node.input]
            if all(operand is not None for operand in operands):
                with np.errstate(all="ignore"):
                    values[node.output[0]] = _OPS[op_of(node)](*operands)
                return node
    return None


def _scalar(graph: Graph, name: str) -> float | None:
    value = graph.constant(name)
    return float(value.item()) if value is not None and value.shape in ((), (1,)) else None

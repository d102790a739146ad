"""Reads nodes as users write them, and puts them in an order that can run."""

import dataclasses
import graphlib
import heapq
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm.ops.matmul import MatMul
from gemm.spec.epilogue import errors_within, parse_step
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.steps import OPERANDS, Step

NAME = r"[\w.:/-]{1,100}"  # holds none of the log's separators, and none of the names that `own_name` makes
_PRODUCT_OPERANDS = ("a", "a_scale", "a_zero_point")


@dataclass(frozen=True, eq=False)
class ProductNode:
    name: str
    op: MatMul
    operands: Mapping[str, str]  # from a field to the name of a tensor


@dataclass(frozen=True, eq=False)
class StepNode:
    step: Step
    constants: Mapping[str, np.ndarray]
    counts_positions: bool  # a RoPE that names no positions

    @property
    def name(self) -> str:
        return self.step.result

    @property
    def operands(self) -> Mapping[str, str]:
        return dict(zip(OPERANDS[self.step.op], self.step.inputs, strict=True))


Node = ProductNode | StepNode


def label(name: str) -> str:
    """What every error about a node starts with."""
    return f"node {name!r}"


def own_name(node: str, field: str) -> str:
    """For a tensor that a node holds itself."""
    return f"{node}[{field}]"


def checked_name(field: str, name: Any) -> str:
    if not isinstance(name, str):
        raise BadTypeError(field, f"must be a name, not {type(name).__name__}")
    if not re.fullmatch(NAME, name):
        raise BadValueError(field, f"must be 1 to 100 letters, digits or _ . : / -, not {name[:120]!r}")
    return name


def parse_nodes(specs: Sequence[Mapping[str, Any]]) -> list[Node]:
    if not isinstance(specs, list | tuple):
        raise BadTypeError("nodes", f"must be a list of dicts, not {type(specs).__name__}")
    if not specs:
        raise BadValueError("nodes", "must hold a node")
    nodes: dict[str, Node] = {}
    for index, spec in enumerate(specs):
        if not isinstance(spec, Mapping):
            raise TypeError(f"nodes[{index}] must be a dict with a name and an op, not {type(spec).__name__}")
        name = checked_name(f"nodes[{index}].name", spec.get("name"))
        fields = {field: value for field, value in spec.items() if field != "name" and value is not None}
        with errors_within(label(name)):
            if name in nodes:
                raise ValueError("another node has this name")
            nodes[name] = _product(name, fields) if isinstance(fields.get("op"), MatMul) else _step(name, fields)
    return _in_order(list(nodes.values()))


def _product(name: str, fields: dict[str, Any]) -> ProductNode:
    op = fields.pop("op")
    if op._epilogue:
        raise BadValueError("op", "has an epilogue; in a graph, write its steps as nodes")
    for field in fields.keys() - set(_PRODUCT_OPERANDS):
        raise BadValueError(field, f"is not a field of a product, which has {', '.join(_PRODUCT_OPERANDS)}")
    if "a" not in fields:
        raise BadValueError("a", "is required for a product")
    return ProductNode(name, op, {f: checked_name(f, fields[f]) for f in _PRODUCT_OPERANDS if f in fields})


def _step(name: str, fields: dict[str, Any]) -> StepNode:
    if isinstance(op := fields.get("op"), str) and op == "matmul":
        raise BadValueError("op", "must be the gemm.MatMul itself, which holds the weights")
    step, given = parse_step(fields, None, name)
    inputs, constants = [], {}
    for operand, tensor in zip(OPERANDS[step.op], step.inputs, strict=True):
        if operand in given:
            tensor = own_name(name, operand)
            constants[tensor] = given[operand].copy()
        inputs.append(tensor if operand in given else checked_name(operand, tensor))
    counts_positions = step.op == "rope" and "positions" not in fields
    return StepNode(dataclasses.replace(step, inputs=tuple(inputs)), constants, counts_positions)


def _in_order(nodes: list[Node]) -> list[Node]:
    """Steps go before products where they can, so that a product's epilogue finds its other operands ready."""
    rank = {node.name: (isinstance(node, ProductNode), index) for index, node in enumerate(nodes)}
    sorter = graphlib.TopologicalSorter({n.name: [t for t in n.operands.values() if t in rank] for n in nodes})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise ValueError(f"{label(cycle[0])}: is in a cycle, {' -> '.join(cycle)}") from None
    ready: list[tuple[bool, int]] = []
    ordered = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, rank[name])
        ordered.append(nodes[heapq.heappop(ready)[1]])
        sorter.done(ordered[-1].name)
    return ordered


def needed_for(nodes: Sequence[Node], outputs: Iterable[str]) -> list[Node]:
    wanted = set(outputs)
    for node in reversed(nodes):
        if node.name in wanted:
            wanted.update(node.operands.values())
    return [node for node in nodes if node.name in wanted]

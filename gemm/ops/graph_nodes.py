"""Reads a graph's nodes as users write them, and puts them in an order that can run."""

import dataclasses
import graphlib
import heapq
import re
from collections.abc import Mapping, Sequence
from typing import Any

from gemm.lower import PRODUCT_OPERANDS, Node, ProductNode, StepNode, own_name
from gemm.spec import BadTypeError, BadValueError
from gemm.spec.errors import in_node
from gemm.steps import parse_step

from .matmul import MatMul, product_of

NAME = r"[\w.:/-]{1,100}"  # holds none of the log's separators, and none of the names that `own_name` makes


def checked_name(field: str, name: Any) -> str:
    if not isinstance(name, str):
        raise BadTypeError(field, f"must be a name, not {type(name).__name__}")
    if not re.fullmatch(NAME, name):
        raise BadValueError(field, f"must be 1 to 100 letters, digits or _ . : / -, not {name[:120]!r}")
    return name


def parse_nodes(specs: Sequence[Mapping[str, Any]], threads: int | None) -> list[Node]:
    if not isinstance(specs, list | tuple):
        raise BadTypeError("nodes", f"must be a list of dicts, not {type(specs).__name__}")
    if not specs:
        raise BadValueError("nodes", "must hold a node")
    nodes: dict[str, Node] = {}
    for index, spec in enumerate(specs):
        if not isinstance(spec, Mapping):
            raise BadTypeError(f"nodes[{index}]", f"must be a dict with a name and an op, not {type(spec).__name__}")
        name = checked_name(f"nodes[{index}].name", spec.get("name"))
        fields = {field: value for field, value in spec.items() if field != "name" and value is not None}
        with in_node(name):
            if name in nodes:
                raise BadValueError.saying("name", "another node has this name")
            parse = _product if isinstance(fields.get("op"), MatMul) else _step
            nodes |= {node.name: node for node in parse(name, fields, threads)}
    return _in_order(list(nodes.values()))


def _product(name: str, fields: dict[str, Any], threads: int | None) -> list[Node]:
    product = product_of(fields.pop("op"))
    if product.epilogue:
        raise BadValueError("op", "has an epilogue; in a graph, write its steps as nodes")
    for field in fields.keys() - set(PRODUCT_OPERANDS):
        raise BadValueError(field, f"is not a field of a product, which has {', '.join(PRODUCT_OPERANDS)}")
    if "a" not in fields:
        raise BadValueError("a", "is required for a product")
    operands = {field: checked_name(field, fields[field]) for field in PRODUCT_OPERANDS if field in fields}
    return product.own_nodes(name, operands, threads=min(product.threads, threads or product.threads), scope=name)


def _step(name: str, fields: dict[str, Any], threads: int | None) -> list[Node]:
    if isinstance(op := fields.get("op"), str) and op == "matmul":
        raise BadValueError("op", "must be the gemm.MatMul itself, which holds the weights")
    step, given = parse_step(fields, None, name)
    inputs, constants = [], {}
    for operand, tensor in step.operands.items():
        is_own = operand in given or (operand == "positions" and operand not in fields)
        inputs.append(own_name(name, operand) if is_own else checked_name(operand, tensor))
        if operand in given:
            constants[inputs[-1]] = given[operand].copy()
    return [StepNode(dataclasses.replace(step, inputs=tuple(inputs)), constants, threads=threads, scope=name)]


def _in_order(nodes: list[Node]) -> list[Node]:
    """Steps go before products where they can, so that a product's epilogue finds its other operands ready."""
    rank = {node.name: (isinstance(node, ProductNode), index) for index, node in enumerate(nodes)}
    sorter = graphlib.TopologicalSorter({n.name: [t for t in n.operands.values() if t in rank] for n in nodes})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        with in_node(cycle[0]):
            raise BadValueError.saying("name", f"is in a cycle, {' -> '.join(cycle)}") from None
    ready: list[tuple[bool, int]] = []
    ordered = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, rank[name])
        ordered.append(nodes[heapq.heappop(ready)[1]])
        sorter.done(ordered[-1].name)
    return ordered

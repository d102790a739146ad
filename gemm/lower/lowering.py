"""From nodes and the types of their tensors to a program."""

from collections.abc import Mapping, Sequence

from gemm.cpu import Cpu
from gemm.spec import BadTypeError, BadValueError
from gemm.spec.errors import in_node

from .fusion import groups_of
from .infer import infer
from .loop import loop_launch
from .memory import in_place_pairs, share_buffers
from .nodes import Node
from .overlap import overlaps_itself
from .product import product_launch
from .program import Program
from .tensors import TensorType, Types


def lower(
    nodes: Sequence[Node],
    types: Types,
    cpu: Cpu,
    outputs: Sequence[str] | None = None,
    *,
    fuse: bool = True,
    fields: Mapping[str, str] | None = None,
    row_axes: int | None = None,
) -> Program:
    """The program for any CPU. Nothing is compiled, and no array is needed.

    `nodes` are in an order that can run. `types` holds the inputs, and those of the `outputs` (by default the last
    node) that the caller has arrays for. With `row_axes`, a loop keeps that many axes of rows, and merges none.
    """
    outputs, fields = tuple(outputs or (nodes[-1].name,)), fields or {}
    found = infer(nodes, types)
    for node in nodes:
        if node.name in types:
            with in_node(node.scope):
                field = "out" if node.scope else fields.get(node.name, node.name)
                _require_destination(field, types[node.name], found.types[node.name])
    read = {name for node in found.nodes for name in node.operands.values()}
    for name in types.keys() - read - {node.name for node in nodes}:
        raise BadValueError.at("inputs", f"no node reads {name!r}")
    every = {**found.types, **types}
    needed = _needed_for(found.nodes, outputs)
    groups = groups_of(needed, every, fuse)
    buffer_of, buffer_bytes = share_buffers(groups, every, outputs)
    stored, launches = {*outputs, *buffer_of}, []
    for group in groups:
        with in_node(group.branches[0].nodes[0].scope):
            if group.products:
                launches.append(product_launch(group, every, stored, cpu))
            else:
                launches.append(loop_launch(group, every, stored, cpu, row_axes))
    return Program(
        nodes=tuple(needed),
        launches=tuple(launches),
        types=every,
        given=tuple(types),
        outputs=outputs,
        constants=found.constants,
        buffer_of=buffer_of,
        buffer_bytes=tuple(buffer_bytes),
        guards=tuple(found.guards),
        in_place=in_place_pairs(groups, outputs),
        fields=fields,
    )


def _needed_for(nodes: Sequence[Node], outputs: Sequence[str]) -> list[Node]:
    wanted = set(outputs)
    for node in reversed(nodes):
        if node.name in wanted:
            wanted.update(node.operands.values())
    return [node for node in nodes if node.name in wanted]


def _require_destination(field: str, given: TensorType, result: TensorType) -> None:
    if given.dtype != result.dtype:
        raise BadTypeError(field, f"must be a {result.dtype} array, not {given.dtype}")
    if given.shape != result.shape:
        raise BadValueError(field, f"must have shape {list(result.shape)}, not {list(given.shape)}")
    if overlaps_itself(given):
        raise BadValueError(field, "overlaps itself")

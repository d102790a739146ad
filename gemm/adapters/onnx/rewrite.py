"""A model with calls in place of the nodes that they do, and without what only those nodes needed."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, NodeProto, helper

from gemm.spec.errors import BadValueError

from .calls import Call
from .graph import Graph, names_read

DOMAIN = "gemmtune"


def model_with(source: ModelProto, graph: GraphProto) -> ModelProto:
    model = ModelProto()
    _copy_fields(source, model, "graph")
    model.graph.CopyFrom(graph)
    return model


def rewritten(graph: Graph, nodes: Mapping[Call, NodeProto]) -> ModelProto:
    model = model_with(graph.source.model, _rewritten_graph(graph, nodes))
    if nodes:
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    return model


def _copy_fields(source: Message, target: Message, *left_out: str) -> None:
    target.MergeFrom(
        type(target)(**{field.name: value for field, value in source.ListFields() if field.name not in left_out})
    )


def _rewritten_graph(graph: Graph, replacements: Mapping[Call, NodeProto]) -> GraphProto:
    own = {call: node for call, node in replacements.items() if call.graph is graph}
    replaced = {node.output[0] for call in own for product in call.products for node in product.nodes}
    by_first = {call.products[0].nodes[0].output[0]: call for call in own}
    nodes: list[NodeProto] = []
    made: set[str] = set()
    for node in graph.nodes:
        first = next(iter(node.output), "")
        if call := by_first.get(first):
            nodes += [*(maker for maker in call.makers if maker.output[0] not in made), own[call]]
            made.update(maker.output[0] for maker in call.makers)
        elif first not in replaced:
            nodes.append(
                _with_subgraphs(
                    node, [_rewritten_graph(inner, replacements) for inner in graph.inner.get(id(node), ())]
                )
            )

    needed, kept = set(graph.outputs), []
    for node in reversed(_in_order(nodes)):
        was_unread = not any(graph.readers(name) for name in node.output)
        if was_unread or not needed.isdisjoint(node.output):
            kept.append(node)
            needed.update(names_read(node))
    gone = {tensor.name for tensor in graph.proto.initializer if graph.initializer(tensor.name)} - needed
    present = needed.union(*(node.output for node in kept))

    result = GraphProto()
    _copy_fields(graph.proto, result, "node", "initializer", "input", "value_info")
    result.node.extend(reversed(kept))
    result.initializer.extend(tensor for tensor in graph.proto.initializer if tensor.name not in gone)
    result.input.extend(value for value in graph.proto.input if value.name not in gone)
    result.value_info.extend(value for value in graph.proto.value_info if value.name in present)
    return result


def _with_subgraphs(node: NodeProto, graphs: Sequence[GraphProto]) -> NodeProto:
    if not graphs:
        return node
    copy = NodeProto()
    copy.CopyFrom(node)
    for attribute, graph in zip((each for each in copy.attribute if each.HasField("g")), graphs, strict=True):
        attribute.g.CopyFrom(graph)
    return copy


def _in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Each node after those that it reads, and otherwise as they were."""
    maker = {name: index for index, node in enumerate(nodes) for name in node.output}
    awaited = [
        {maker[name] for name in names_read(node) if name in maker} - {index} for index, node in enumerate(nodes)
    ]
    followers = defaultdict(list)
    for index, earlier in enumerate(awaited):
        for each in earlier:
            followers[each].append(index)
    ready, order = [index for index, earlier in enumerate(awaited) if not earlier], []
    while ready:
        order.append(nodes[done := heapq.heappop(ready)])
        for index in followers[done]:
            awaited[index].remove(done)
            if not awaited[index]:
                heapq.heappush(ready, index)
    if len(order) < len(nodes):
        raise BadValueError("model", "has nodes that read each other's outputs in a circle")
    return order

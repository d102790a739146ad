"""An ONNX graph as the matcher reads it: who makes and reads each value, and which values are constant."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from .files import Source

MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Form:
    dtype: str
    shape: tuple[int | None, ...] | None  # None is a length, or a rank, that is not known


def op_of(node: NodeProto | None) -> str:
    """Such as `MatMul` or `com.microsoft.QGemm`."""
    if node is None:
        return ""
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def label(node: NodeProto) -> str:
    return node.name or next(iter(node.output), "")


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def inputs_of(node: NodeProto, count: int) -> list[str]:
    """One that the node leaves out is empty."""
    return [*node.input, *[""] * count][:count]


def other_input(node: NodeProto, name: str) -> str:
    """Of a node with two inputs; empty if both are `name`."""
    return next((each for each in node.input[:2] if each != name), "")


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def names_read(node: NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs read."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        names += (name for inner in graph.node for name in names_read(inner))
        names += (output.name for output in graph.output)
    return names


def declared_form(value: ValueInfoProto) -> Form | None:
    tensor = value.type.tensor_type
    if tensor.elem_type not in helper.get_all_tensor_dtypes():
        return None
    lengths = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim
    )
    return Form(helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, lengths if tensor.HasField("shape") else None)


class Graph:
    """`seen` holds the forms that values had in a run. A subgraph also knows the values of the graphs around it."""

    def __init__(
        self, proto: GraphProto, source: Source, seen: Mapping[str, Form], outer: "Graph | None" = None
    ) -> None:
        self.proto, self.source, self.seen, self._outer = proto, source, seen, outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.nodes = list(proto.node)
        self.outputs = {value.name for value in proto.output}
        self._inputs = {value.name for value in proto.input}
        self._initializers = {tensor.name: tensor for tensor in proto.initializer}
        self._declared = {value.name: value for value in (*proto.value_info, *proto.output, *proto.input)}
        self._producers = {name: node for node in self.nodes for name in node.output if name}
        self._readers: defaultdict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(names_read(node)):
                self._readers[name].append(node)
        self.inner = {
            id(node): [Graph(each, source, seen, self) for each in graphs]
            for node in self.nodes
            if (graphs := subgraphs(node))
        }

    def with_subgraphs(self) -> Iterator["Graph"]:
        yield self
        for graphs in self.inner.values():
            for graph in graphs:
                yield from graph.with_subgraphs()

    def _home(self, name: str) -> "Graph":
        is_own = name in self._producers or name in self._initializers or name in self._inputs
        return self if is_own or self._outer is None else self._outer._home(name)

    def producer(self, name: str) -> NodeProto | None:
        return self._home(name)._producers.get(name)

    def readers(self, name: str) -> list[NodeProto]:
        return self._readers.get(name, [])

    def only_reader(self, name: str, *ops: str) -> NodeProto | None:
        """The node, if it is one of `ops`, and nothing else needs the value."""
        readers = self.readers(name)
        return readers[0] if len(readers) == 1 and name not in self.outputs and op_of(readers[0]) in ops else None

    def initializer(self, name: str) -> TensorProto | None:
        """One that is also an input is only a default, which a caller may replace. Before IR 4, all were inputs."""
        home = self._home(name)
        return None if name in home._inputs and self.source.model.ir_version >= 4 else home._initializers.get(name)

    def constant(self, name: str) -> np.ndarray | None:
        if tensor := self.initializer(name):
            return self.source.array(tensor)
        node = self.producer(name)
        if node is None:
            return None
        if op_of(node) == "Constant" and len(node.attribute) == 1:
            value = helper.get_attribute_value(node.attribute[0])
            if isinstance(value, TensorProto):
                return self.source.array(value)
            return np.array(value, np.float32) if node.attribute[0].name in ("value_float", "value_floats") else None
        if op_of(node) in ("Identity", "Transpose") and (inner := self.constant(node.input[0])) is not None:
            return inner if op_of(node) == "Identity" else inner.transpose(attribute(node, "perm", None))
        return None

    def number(self, name: str) -> Any:
        """The value of a constant that holds one, or None."""
        value = self.constant(name)
        return value.item() if value is not None and value.size == 1 else None

    def declared(self, name: str) -> Form | None:
        """What holds in every run."""
        if (value := self.constant(name)) is not None:
            return Form(value.dtype.name, value.shape)
        described = self._home(name)._declared.get(name)
        return declared_form(described) if described else None

    def form(self, name: str) -> Form | None:
        return self.seen.get(name) or self.declared(name)

    def shape(self, name: str) -> tuple[int | None, ...] | None:
        form = self.form(name)
        return form.shape if form else None

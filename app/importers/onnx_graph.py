"""An ONNX graph with the size of every tensor.

ONNX's own inference stops at the first Reshape whose target is computed, as it is in every exported transformer.
So the nodes are inferred one at a time, and the small tensors that sizes are computed from are evaluated on the way.
Nothing here opens a file: a tensor that is stored outside the model has a size and no value.
"""

import contextlib
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from . import onnx_contrib
from .listing import Listing
from .onnx_nodes import Dims, attribute, channels_first, input_name, is_channels_last, matrix_axes, nested_nodes
from .refusals import unreadable

MAX_NODES = 200_000
MAX_RANK = 16
_MAX_EVALUATED = 1024  # elements
_MAX_VECTOR = 1 << 20  # scales and zero points are read up to this length
_EVALUATED = {
    "Abs", "Add", "And", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Expand", "Flatten", "Floor",
    "Gather", "Greater", "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul", "Neg", "Not",
    "Or", "Pow", "Range", "Reciprocal", "ReduceProd", "Reshape", "Slice", "Split", "Sqrt", "Squeeze", "Sub",
    "Transpose", "Unsqueeze", "Where",
}  # fmt: skip


class Graph:
    def __init__(self, model: onnx.ModelProto, listing: Listing) -> None:
        self.nodes: list[NodeProto] = []  # in order, with the branch taken in place of an If
        self.values: dict[str, np.ndarray] = {}
        self.constants: set[str] = set()
        self.outputs: set[str] = set()
        self.producer: dict[str, NodeProto] = {}
        self.consumers: defaultdict[str, list[NodeProto]] = defaultdict(list)
        self.open_names: dict[str, None] = {}  # symbolic dimensions with no value
        self._types: dict[str, TypeProto] = {}
        self._listing = listing
        self._inputs = {each.name for each in model.graph.input}
        versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
        self._opset = max(1, min([*versions, onnx.defs.onnx_opset_version()]))
        weights = {tensor.name for tensor in model.graph.initializer}
        for each in model.graph.input:
            if each.name not in weights:
                self._types[each.name] = self._substituted(each, ask=True)
        self._walk(model.graph)

    def dims(self, name: str) -> Dims | None:
        """None unless every size is known."""
        return _dims(self._types.get(name))

    def dtype(self, name: str) -> str:
        code = self._types[name].tensor_type.elem_type if name in self._types else 0
        return TensorProto.DataType.Name(code).lower() if code in TensorProto.DataType.values() else "undefined"

    def matrices(self, node: NodeProto, a_name: str, b_name: str) -> tuple[Dims | None, Dims | None]:
        """The sizes of a product's operands, as [..., M, K] and [..., K, N]."""
        a, b = self.dims(a_name), self.dims(b_name)
        if node.op_type == "MatMulNBits":
            b = attribute(node, "K", 0), attribute(node, "N", 0)
        elif node.op_type == "MatMulBnb4":
            b = attribute(node, "N", 0), attribute(node, "K", 0)
        elif node.op_type == "MatMulFpQ4":
            stated = self.values.get(input_name(node, 2))
            b = (
                tuple(stated.tolist())
                if stated is not None and (stated.shape, stated.dtype) == ((2,), "int64")
                else None
            )
        a = a and tuple(a[axis] for axis in matrix_axes(node, "A", len(a)))
        b = b and tuple(b[axis] for axis in matrix_axes(node, "B", len(b)))
        return (1, *a) if a and len(a) == 1 else a, (*b, 1) if b and len(b) == 1 else b

    def _substituted(self, declared: onnx.ValueInfoProto, *, ask: bool) -> TypeProto:
        result = TypeProto()
        result.CopyFrom(declared.type)
        for axis, dim in enumerate(result.tensor_type.shape.dim):
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                continue
            terms = [term.strip() for term in str(dim.dim_param or f"{declared.name}.{axis}").split("+")]
            given = {term: self._listing.value(term, required=False) for term in terms}
            given |= {term: int(term) for term in terms if re.fullmatch("[0-9]{1,9}", term)}
            dim.Clear()
            if None not in given.values():
                dim.dim_value = sum(given[term] or 0 for term in terms)
            elif ask:
                self.open_names |= {term: None for term, value in given.items() if value is None}
        return result

    def _walk(self, graph: onnx.GraphProto) -> None:
        declared = {each.name: each for each in (*graph.value_info, *graph.output)}
        self.outputs |= {each.name for each in graph.output}
        for tensor in graph.initializer:
            self._add_constant(tensor.name, tensor)
        for node in graph.node:
            if len(self.nodes) > MAX_NODES:
                raise unreadable(f"the model has more than {MAX_NODES} nodes")
            if not node.output or (node.op_type == "If" and self._take_branch(node)):
                continue
            self.nodes.append(node)
            for name in {*node.input, *(name for inner in nested_nodes(node) for name in inner.input)}:
                self.consumers[name].append(node)
            self.producer |= dict.fromkeys(node.output, node)
            # A node that ONNX rejects leaves its sizes unknown, and the products that need them are reported.
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                self._infer(node)
            for name in node.output:
                if self.dims(name) is None and name in declared:
                    self._types[name] = self._substituted(declared[name], ask=False)

    def _take_branch(self, node: NodeProto) -> bool:
        name = input_name(node, 0)
        if name in self.values and self.values[name].size == 1:
            condition = self.values[name].item()
        elif name not in self._inputs:
            return False
        elif (condition := self._listing.value(name, required=False)) is None:
            self.open_names[name] = None
            return False
        for each in node.attribute:
            if each.name == ("then_branch" if condition else "else_branch"):
                self._walk(each.g)
                for inner, outer in zip(each.g.output, node.output, strict=False):
                    self._types[outer] = self._types.get(inner.name, TypeProto())
                    if inner.name in self.values:
                        self.values[outer] = self.values[inner.name]
        return True

    def _add_constant(self, name: str, tensor: TensorProto) -> None:
        self.constants.add(name)
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims))
        dims = self.dims(name)
        if dims is None or tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
            return
        if math.prod(dims) <= (_MAX_VECTOR if len(dims) == 1 else _MAX_EVALUATED):
            with contextlib.suppress(Exception):  # data that does not fit its dims
                self._set_value(name, numpy_helper.to_array(tensor))

    def _set_value(self, name: str, value: np.ndarray) -> None:
        if value.dtype.kind in "biuf":
            self._types[name] = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            self.values[name] = value

    def _infer(self, node: NodeProto) -> None:
        op, output, inputs = node.op_type, node.output[0], [name for name in node.input if name]
        if all(name in self.constants for name in inputs):
            self.constants.update(node.output)
        if op == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            if isinstance(value, TensorProto):
                self._add_constant(output, value)
            else:
                self._set_value(output, np.array(value, np.float32 if "float" in node.attribute[0].name else np.int64))
        elif op in ("Shape", "Size"):
            if (dims := self.dims(inputs[0])) is not None:
                part = dims[attribute(node, "start", 0) : attribute(node, "end", len(dims))]
                self._set_value(output, np.array(part if op == "Shape" else math.prod(dims), np.int64))
        elif any(each.HasField("g") or each.t.data_location or each.t.external_data for each in node.attribute):
            return
        elif op in ("QuantizeLinear", "DequantizeLinear"):
            source = self._types.get(input_name(node, 2 if op == "QuantizeLinear" else 1))
            self._set_type(output, source.tensor_type.elem_type if source else TensorProto.UINT8, self.dims(inputs[0]))
        elif node.domain in ("", "ai.onnx") and onnx.defs.has(op, self._opset):
            self._types |= self._standard_types(node, {name: self._types[name] for name in inputs}, self._opset)
            self._evaluate(node, inputs)
        else:
            self._infer_runtime_op(node)

    def _set_type(self, name: str, element: int, dims: Sequence[int] | None) -> None:
        self._types[name] = helper.make_tensor_type_proto(element, dims)

    def _standard_types(self, node: NodeProto, types: dict[str, TypeProto], opset: int) -> dict[str, TypeProto]:
        if any(_dims(each) is None for each in types.values() if each.HasField("tensor_type")):
            return {}  # ONNX's inference is not hardened against missing or negative sizes
        small = {name: self.values[name] for name in types if name in self.values}
        data = {name: numpy_helper.from_array(value) for name, value in small.items() if value.size <= _MAX_EVALUATED}
        schema, imports = onnx.defs.get_schema(node.op_type, opset), [helper.make_opsetid("", opset)]
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=imports)

    def _evaluate(self, node: NodeProto, inputs: list[str]) -> None:
        if node.op_type not in _EVALUATED or not all(name in self.values for name in inputs):
            return
        if all((dims := self.dims(name)) is not None and math.prod(dims) <= _MAX_EVALUATED for name in node.output):
            feeds = {name: self.values[name] for name in inputs}
            outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
            alone = helper.make_graph([node], "", [], outputs)  # given a bare node, the evaluator ignores the opset
            results = ReferenceEvaluator(alone, opsets={"": self._opset}).run(None, feeds)
            for name, value in zip(node.output, results, strict=True):
                self._set_value(name, np.asarray(value))

    def _infer_runtime_op(self, node: NodeProto) -> None:
        op = node.op_type
        element = self._types[node.input[onnx_contrib.TYPED_AS.get(op, 0)]].tensor_type.elem_type
        if op == "QGemm" and not input_name(node, 7):
            element = TensorProto.FLOAT
        elif op in ("MatMulInteger16", "GemmFloat8"):
            element = attribute(node, "dtype", TensorProto.FLOAT) if op == "GemmFloat8" else TensorProto.INT32
        sizes: Sequence[Dims | None] = ()
        if op in onnx_contrib.PRODUCTS:
            sizes = [self._product_dims(node)]
        elif op in onnx_contrib.SIZED_AS:
            sizes = [self._stand_in_dims(node)]
        elif op in onnx_contrib.RULES:
            sizes = onnx_contrib.RULES[op](node, self._rule_inputs(node))
        for name, dims in zip(node.output, sizes, strict=False):
            if name:
                self._set_type(name, element, dims)

    def _product_dims(self, node: NodeProto) -> Dims | None:
        a, b = self.matrices(node, node.input[0], node.input[1])
        if not (a and b):
            return None
        rows = () if len(self.dims(node.input[0]) or ()) == 1 else (a[-2],)
        return (*np.broadcast_shapes(a[:-2], b[:-2]), *rows, b[-1])

    def _stand_in_dims(self, node: NodeProto) -> Dims | None:
        standard, taken = onnx_contrib.SIZED_AS[node.op_type]
        stand_in = helper.make_node(standard, node.input[taken], node.output[:1])
        allowed = onnx.defs.get_schema(standard, 17).attributes
        stand_in.attribute.extend(each for each in node.attribute if each.name in allowed)
        sizes = {name: self.dims(name) for name in stand_in.input}
        sizes[stand_in.input[0]] = channels_first(node, sizes[stand_in.input[0]])
        types = {name: helper.make_tensor_type_proto(TensorProto.FLOAT, dims) for name, dims in sizes.items()}
        dims = _dims(self._standard_types(stand_in, types, 17).get(node.output[0]))
        return (dims[0], *dims[2:], dims[1]) if dims and is_channels_last(node) else dims

    def _rule_inputs(self, node: NodeProto) -> list[Dims]:
        """An unknown size is negative, which leaves unknown whatever a rule takes from it."""
        given = [input_name(node, index) for index in range(5)]
        inputs = [() if not name else (-1,) if (dims := self.dims(name)) is None else dims for name in given]
        if node.op_type == "GatherBlockQuantized" and self.dtype(given[0]) == "uint8":
            inputs[0] = (*inputs[0][:-1], inputs[0][-1] * 8 // attribute(node, "bits", 4))  # several values a byte
        return inputs


def _dims(declared: TypeProto | None) -> Dims | None:
    if declared is None or not declared.tensor_type.HasField("shape"):
        return None
    dims = declared.tensor_type.shape.dim
    if len(dims) > MAX_RANK or not all(dim.HasField("dim_value") and 0 <= dim.dim_value < 2**40 for dim in dims):
        return None
    return tuple(dim.dim_value for dim in dims)

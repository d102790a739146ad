"""What surrounds a product in an ONNX graph: its quantization, and the nodes after it that can be fused."""

import math
from typing import Any

from onnx import NodeProto

from .listing import type_name
from .onnx_graph import Graph, attribute, input_name
from .shapes import INTEGER_TYPES
from .transformer import BIAS

_MAX_STEPS = 16
_BINARY = {"Add": "addf", "Sub": "subf", "Mul": "mulf", "Div": "divf"}
_UNARY = {"Relu": "relu", "Gelu": "gelu", "FastGelu": "gelu_tanh", "Exp": "expf", "Neg": "negf", "Abs": "absf"}


class Workload:
    """`inputs` says which input of the node each operand is. A node that one product has fused goes into `taken`."""

    def __init__(self, graph: Graph, node: NodeProto, inputs: dict[str, int], n: int, taken: set[int]) -> None:
        self._graph, self._n, self._taken = graph, n, taken
        self._types: dict[str, str] = {}
        self._quant: dict[str, Any] = {}
        self._steps: list[dict[str, Any]] = []
        self._bias = False
        for operand in "ab":
            self._read_operand(operand, input_name(node, inputs[operand]))
        for keyword, index in inputs.items():
            if keyword[1:2] == "_":
                self._set(keyword, input_name(node, index))
        self._read_node(node, input_name(node, inputs.get("bias")))
        result = self._follow(node.output[0])
        self._types["c"] = type_name(graph.dtype(result))
        if "c_scale" in self._quant:
            self._quant["rounding"] = "onnx"

    def fields(self) -> dict[str, Any]:
        """Those of a Shape."""
        types = {operand: name for operand, name in self._types.items() if name != "undefined"}
        quant = self._quant if types.get("b") in INTEGER_TYPES else None
        return {"types": types, "quant": quant, "bias": self._bias, "epilogue": self._steps}

    def _dequantizer(self, name: str) -> NodeProto | None:
        """The DequantizeLinear that a float tensor comes from, perhaps through a change of layout."""
        for _ in range(4):
            node = self._graph.producer.get(name)
            if node is None or node.op_type not in ("Transpose", "Reshape", "Flatten", "Identity"):
                return node if node is not None and node.op_type == "DequantizeLinear" else None
            name = input_name(node, 0)
        return None

    def _read_operand(self, operand: str, name: str) -> None:
        self._types[operand] = type_name(self._graph.dtype(name))
        if source := self._dequantizer(name):
            blocks = attribute(source, "block_size", 0)
            self._types[operand] = self._graph.dtype(input_name(source, 0)) + f" in blocks of {blocks}" * (blocks > 0)
            self._set(f"{operand}_scale", input_name(source, 1))
            self._set(f"{operand}_zero_point", input_name(source, 2))

    def _read_node(self, node: NodeProto, bias: str) -> None:
        if node.op_type == "DynamicQuantizeMatMul":
            self._types["a"] = "uint8"
            self._quant |= {"a_scale": "per_call", "a_zero_point": "per_call"}
        elif node.op_type in ("MatMulNBits", "MatMulBnb4"):
            self._types["b"] = f"int{attribute(node, 'bits', 4)} in blocks of {attribute(node, 'block_size', 0)}"
        if math.isfinite(alpha := attribute(node, "alpha", 1.0)) and alpha != 1:
            self._steps.append({"op": "mulf", "rhs": alpha})
        if bias:
            self._bias = self._graph.dtype(bias) == "int32" or self._dequantizer(bias) is not None
            self._steps += [] if self._bias else BIAS
        if attribute(node, "activation", b"") == b"Relu":
            self._steps.append({"op": "relu"})

    def _set(self, keyword: str, name: str) -> None:
        if not name:
            return
        value, size = self._graph.values.get(name), math.prod(self._graph.dims(name) or ())
        if value is not None and keyword.endswith("zero_point") and not value.any():
            return
        if (number := self._number(name)) is not None:
            self._quant[keyword] = number
        elif size > 1 and keyword[0] != "c":
            self._quant[keyword] = "per_row" if keyword[0] == "a" else "per_column"
        else:
            self._quant[keyword] = (
                "per_call" if keyword[0] == "a" and name not in self._graph.constants else "per_tensor"
            )

    def _number(self, name: str) -> Any:
        value = self._graph.values.get(name)
        return value.item() + 0 if value is not None and value.size == 1 and abs(value.item()) < 1e38 else None

    def _only_reader(self, name: str, *ops: str) -> NodeProto | None:
        readers = self._graph.consumers.get(name, [])
        if len(readers) != 1 or name in self._graph.outputs or id(readers[0]) in self._taken:
            return None
        return readers[0] if readers[0].op_type in ops else None

    def _follow(self, value: str) -> str:
        """Fuses what it can, and returns the name of the last value."""
        if self._graph.dtype(value) == "int32":
            value = self._dequantize(value)
        if self._graph.dtype(value) in ("int32", *INTEGER_TYPES):
            return value
        while len(self._steps) < _MAX_STEPS and (found := self._activation(value) or self._step(value)):
            step, last = found
            self._steps.append(step)
            self._taken.add(id(last))
            value = last.output[0]
        if "b_scale" in self._quant and (node := self._only_reader(value, "QuantizeLinear")):
            self._set("c_scale", input_name(node, 1))
            self._set("c_zero_point", input_name(node, 2))
            return node.output[0]
        return value

    def _dequantize(self, value: str) -> str:
        """Dynamic quantization writes it as Cast, then Mul by the product of the two scales."""
        if (add := self._only_reader(value, "Add")) and _other(add, value) in self._graph.constants:
            self._bias, value = True, add.output[0]
        if not (cast := self._only_reader(value, "Cast")) or not (mul := self._only_reader(cast.output[0], "Mul")):
            return value
        scale = _other(mul, cast.output[0])
        both = self._graph.producer.get(scale)
        if both is not None and both.op_type == "Mul" and len(both.input) == 2:
            a_scale, b_scale = sorted(both.input, key=lambda name: name in self._graph.constants)
            self._set("a_scale", a_scale)
            self._set("b_scale", b_scale)
        else:
            self._quant["a_scale"] = 1.0
            self._set("b_scale", scale)
        return mul.output[0]

    def _step(self, value: str) -> tuple[dict[str, Any], NodeProto] | None:
        if node := self._only_reader(value, *_UNARY, "BiasGelu"):
            self._steps += BIAS * (len(node.input) > 1)
            tanh = attribute(node, "approximate", b"") == b"tanh"
            return {"op": "gelu_tanh" if tanh else _UNARY.get(node.op_type, "gelu")}, node
        node, dims = self._only_reader(value, *_BINARY), self._graph.dims
        if not node or not (other := _other(node, value)) or dims(node.output[0]) != dims(value):
            return None
        if (operand := self._number(other)) is None:
            per_column = other in self._graph.constants and math.prod(dims(other) or ()) == self._n
            adds = node.op_type == "Add"
            operand = ("bias" if adds else "scale") if per_column else "residual" if adds else "other"
        side = "lhs" if node.op_type in ("Sub", "Div") and node.input[1] == value else "rhs"
        return {"op": _BINARY[node.op_type], side: operand}, node

    def _activation(self, value: str) -> tuple[dict[str, Any], NodeProto] | None:
        """SiLU and GELU as exporters spell them out. Both read their input twice."""
        readers = self._graph.consumers.get(value, [])
        if len(readers) != 2 or value in self._graph.outputs:
            return None
        for first, second in (readers, readers[::-1]):
            if first.op_type == "Sigmoid" and self._only_reader(first.output[0], "Mul") is second:
                return {"op": "silu"}, second
            if not self._scales_by(first, value, 0.5**0.5):
                continue
            erf = self._only_reader(first.output[0], "Erf")
            add = erf and self._only_reader(erf.output[0], "Add")
            if not add or not (mul := self._only_reader(add.output[0], "Mul")):
                continue
            if self._scales_by(second, value, 0.5) and self._only_reader(second.output[0], "Mul") is mul:
                return {"op": "gelu"}, mul
            half = self._only_reader(mul.output[0], "Mul")
            if mul is second and half and self._scales_by(half, mul.output[0], 0.5):
                return {"op": "gelu"}, half
            if half is second and self._scales_by(mul, add.output[0], 0.5):
                return {"op": "gelu"}, second
        return None

    def _scales_by(self, node: NodeProto, value: str, factor: float) -> bool:
        wanted = {"Mul": factor, "Div": 1 / factor}.get(node.op_type)
        return wanted is not None and math.isclose(self._number(_other(node, value)) or 0, wanted, rel_tol=1e-3)


def _other(node: NodeProto, value: str) -> str:
    """The operand of a binary node that is not `value`."""
    return next((name for name in node.input[:2] if name != value), "")

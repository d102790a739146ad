"""What surrounds a product in an ONNX graph: its quantization, and the nodes after it that can be fused."""

import math
import re
from typing import Any

from onnx import NodeProto

from .listing import Listing, type_name
from .onnx_graph import Graph
from .onnx_nodes import attribute, input_name, matrix_axes
from .onnx_scales import dequantized
from .shapes import INTEGER_TYPES

_MAX_STEPS = 16
_BIAS = [{"op": "addf", "rhs": "bias"}]
_BINARY = {"Add": "addf", "Sub": "subf", "Mul": "mulf", "Div": "divf"}
_UNARY = {"Relu": "relu", "Gelu": "gelu", "FastGelu": "gelu_tanh", "Exp": "expf", "Neg": "negf", "Abs": "absf"}


class Workload:
    """`inputs` says which input of the node each operand is. A node that one product has fused goes into `taken`."""

    def __init__(
        self, graph: Graph, node: NodeProto, inputs: dict[str, int], n: int, taken: set[int], listing: Listing
    ) -> None:
        self._graph, self._n, self._taken, self._listing = graph, n, taken, listing
        self._blocks: dict[str, Any] | None = None
        self._sums_integers = True  # unless a scale changes along K
        self._types: dict[str, str] = {}
        self._quant: dict[str, Any] = {}
        self._steps: list[dict[str, Any]] = []
        self._bias = False
        for operand in "ab":
            self._read_operand(node, operand, input_name(node, inputs[operand]))
        for keyword, index in inputs.items():
            if keyword[1:2] == "_":
                self._set(keyword, input_name(node, index))
        self._read_weights(node)
        self._read_addends(node, *(input_name(node, inputs.get(addend)) for addend in ("bias", "residual")))
        result = self._follow(node.output[0]) if self._read_activation(node) else node.output[0]
        self._types["c"] = type_name(graph.dtype(result))
        if "c_scale" in self._quant:
            self._quant["rounding"] = "onnx"

    def fields(self) -> dict[str, Any]:
        """Those of a Shape."""
        types = {operand: name for operand, name in self._types.items() if name != "undefined"}
        quant = self._quant if types.get("b") in INTEGER_TYPES and self._sums_integers else None
        return {"types": types, "quant": quant, "blocks": self._blocks, "bias": self._bias, "epilogue": self._steps}

    def _read_operand(self, node: NodeProto, operand: str, name: str) -> None:
        self._types[operand] = type_name(self._graph.dtype(name))
        if not (source := dequantized(self._graph, name)):
            return
        values, scales, zero_points = (input_name(source.node, index) for index in range(3))
        self._types[operand] = stored = self._graph.dtype(values)
        depth = self._depth_axes(node, operand, len(self._graph.dims(name) or ()))
        if (block_size := attribute(source.node, "block_size", 0)) > 0:
            along_k = bool(source.axes and source.axes <= depth)
            self._types[operand] += f" in blocks of {block_size}" + " across K" * (not along_k)
            self._sums_integers = False
            if operand == "b" and along_k and (bits := re.fullmatch(r"u?int([248])", stored)):
                given = self._graph.values.get(zero_points)
                has_zero_points = bool(zero_points) and (given is None or bool(given.any()))
                self._blocks = {"bits": int(bits[1]), "size": block_size, "zero_points": has_zero_points}
        elif source.axes is None or source.axes & depth:
            self._types[operand] += " with scales along " + ("an unknown axis" if source.axes is None else "K")
            self._sums_integers = False
            self._listing.note(f"Some {operand.upper()} is {self._types[operand]}, which no sum of integers can apply.")
        else:
            self._set(f"{operand}_scale", scales)
            self._set(f"{operand}_zero_point", zero_points)

    @staticmethod
    def _depth_axes(node: NodeProto, operand: str, rank: int) -> set[int]:
        """Those of an operand that make up K."""
        if "Conv" in node.op_type:
            return set(range(1, rank))
        axes = matrix_axes(node, operand.upper(), rank)
        return set(axes[-1:] if operand == "a" else axes[-2:][:1])

    def _read_weights(self, node: NodeProto) -> None:
        """Of the ops that take floats and weights in a form of their own."""
        block_size = attribute(node, "block_size", 0)
        if node.op_type == "DynamicQuantizeMatMul":
            self._types["a"] = "uint8"
            self._quant |= {"a_scale": "per_call", "a_zero_point": "per_call"}
        elif node.op_type == "MatMulNBits":
            bits = attribute(node, "bits", 4)
            self._types["b"] = f"int{bits} in blocks of {block_size}"
            zero_points = input_name(node, 3)
            kind = "float" if zero_points and "float" in self._graph.dtype(zero_points) else bool(zero_points)
            self._blocks = {"bits": bits, "size": block_size, "zero_points": kind}
        elif node.op_type == "MatMulBnb4":
            self._types["b"] = f"{'nf4' if attribute(node, 'quant_type', 0) else 'fp4'} in blocks of {block_size}"
        elif node.op_type == "MatMulFpQ4":
            self._types["b"] = "int4 in blocks"

    def _read_addends(self, node: NodeProto, bias: str, residual: str) -> None:
        """Gemm gives alpha × AB + beta × C, where C may be a number, a row or a whole matrix."""
        if math.isfinite(alpha := attribute(node, "alpha", 1.0)) and alpha != 1:
            self._steps.append({"op": "mulf", "rhs": alpha})
        if bias and (beta := attribute(node, "beta", 1.0)) != 0:
            dims, number = self._graph.dims(bias) or (), self._number(bias)
            if math.prod(dims[:-1]) > 1:
                self._steps.append({"op": "addf", "rhs": "residual"})
            elif self._graph.dtype(bias) == "int32" or dequantized(self._graph, bias):
                self._bias = True
            elif number is not None and self._n > 1 and math.isfinite(beta):
                self._steps += [{"op": "addf", "rhs": beta * number}] * (number != 0)
            else:
                self._steps += _BIAS
        if residual:
            self._steps.append({"op": "addf", "rhs": "residual"})

    def _read_activation(self, node: NodeProto) -> bool:
        """Whether the steps now give the node's result, so that more may follow."""
        name = "FastGelu" if node.op_type == "GemmFastGelu" else attribute(node, "activation", b"").decode("latin-1")
        if name in _UNARY:
            self._steps.append({"op": _UNARY[name]})
        elif name not in ("", "NONE"):
            self._listing.note(f"The fused activation {name}, and any step after it, is left out of the timing.")
            return False
        return "Attention" not in node.op_type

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
            if math.prod(self._graph.dims(input_name(node, 1)) or ()) > 1 or not self._sums_integers:
                return value  # C has one scale or none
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
            self._steps += _BIAS * (len(node.input) > 1)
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

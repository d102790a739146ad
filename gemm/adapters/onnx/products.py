"""Each way in which ONNX writes a quantized product, read as a Product with no steps but its own bias."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import NodeProto

from gemm.pack.sources import matmul_nbits
from gemm.spec import InputError

from .calls import Activations, BlockWeights, ByteWeights, Product, Quantization, Step, UnfitError
from .graph import MICROSOFT, Graph, attribute, inputs_of, op_of, other_input

DEQUANTIZE = ("DequantizeLinear", f"{MICROSOFT}.DequantizeLinear")
QUANTIZE = ("QuantizeLinear", f"{MICROSOFT}.QuantizeLinear")
BYTES = ("int8", "uint8")
INT8_LEVEL = 4  # MatMulNBits's accuracy_level at which A may be rounded to int8
_LARGEST_SCALE = 2.0**30  # of a requantization


def _constant(graph: Graph, name: str, what: str) -> np.ndarray:
    if (value := graph.constant(name)) is None:
        raise UnfitError(f"its {what} not constant")
    return value


def _require_scales(scales: np.ndarray) -> None:
    if scales.dtype != np.float32:
        raise UnfitError(f"it computes in {scales.dtype}, not in float32")
    if not ((scales > 0) & np.isfinite(scales)).all():
        raise UnfitError("a scale is not positive and finite")


def _per_column(values: np.ndarray, n: int, what: str) -> np.ndarray:
    if values.shape not in ((), (1,), (n,), (1, 1), (1, n)):
        raise UnfitError(f"its {what} not one value or one for each column")
    return np.broadcast_to(values.reshape(-1), n)


def _byte_weights(graph: Graph, b: str, scale: str, zero_point: str, transposed: bool = False) -> ByteWeights:
    values = _constant(graph, b, "weights are")
    if values.dtype.name not in BYTES:
        raise UnfitError(f"its weights are {values.dtype.name}, with no blocks")
    if values.ndim != 2:
        raise UnfitError("its weights are not one matrix")
    values = values.T if transposed else values
    n = values.shape[1]
    zero_points = _constant(graph, zero_point, "weights' zero points are") if zero_point else np.zeros((), values.dtype)
    if zero_points.dtype != values.dtype:
        raise UnfitError("its weights and their zero points differ in type")
    scales = None
    if scale:
        scales = _per_column(_constant(graph, scale, "weights' scales are"), n, "weights' scales are")
        _require_scales(scales)
    return ByteWeights(values, _per_column(zero_points, n, "weights' zero points are").astype(np.int32), scales)


def _one_value(graph: Graph, name: str, what: str) -> Any:
    """The number, or else the name of a value that holds one in every run."""
    if (number := graph.number(name)) is not None:
        return number
    declared = graph.declared(name)
    if op_of(graph.producer(name)) == "DynamicQuantizeLinear" or (declared and declared.shape in ((), (1,))):
        return name
    raise UnfitError(f"A's {what} is not known to be one value")


def _dynamic_source(graph: Graph, a: str, scale: str, zero_point: str) -> Activations | None:
    node = graph.producer(a)
    if node and op_of(node) == "DynamicQuantizeLinear" and list(node.output) == [a, scale, zero_point]:
        return Activations(node.input[0])
    return None


def _byte_activations(graph: Graph, a: str, scale: str, zero_point: str) -> Activations:
    forms = [graph.form(name) for name in (zero_point, a) if name]
    dtype = next((form.dtype for form in forms if form), None)
    if op_of(graph.producer(a)) == "DynamicQuantizeLinear":
        dtype = "uint8"
    if dtype not in BYTES:
        raise UnfitError(f"A is {dtype}, not int8 or uint8" if dtype else "the type of A is not known")
    if scale and (value := graph.constant(scale)) is not None:
        _require_scales(value)
    return Activations(
        a,
        dtype,
        _one_value(graph, scale, "scale") if scale else None,
        _one_value(graph, zero_point, "zero point") if zero_point else 0,
    )


def _scaled_activations(graph: Graph, a: str, scale: str, zero_point: str) -> Activations:
    return _dynamic_source(graph, a, scale, zero_point) or _byte_activations(graph, a, scale, zero_point)


def quantization_of(graph: Graph, scale: str, zero_point: str) -> Quantization:
    scales = _constant(graph, scale, "output's scale is")
    zero_points = _constant(graph, zero_point, "output's zero point is") if zero_point else np.zeros((), np.uint8)
    if scales.size != 1 or zero_points.size != 1 or zero_points.dtype.name not in BYTES:
        raise UnfitError("its output is not int8 or uint8 with one scale")
    _require_scales(scales)
    return Quantization(scales.item(), zero_points.item(), zero_points.dtype.name)


def _float_bias(graph: Graph, name: str, n: int, factor: float = 1.0) -> list[Step]:
    if not name:
        return []
    bias = _constant(graph, name, "bias is")
    if bias.dtype != np.float32:
        raise UnfitError(f"its bias is {bias.dtype}, not float32")
    return [Step("addf", _per_column(bias, n, "bias is") * np.float32(factor))]


def _matmul_integer(graph: Graph, node: NodeProto) -> Product:
    """Dynamic quantization follows it with a Cast, and a Mul by the product of the two scales."""
    a, b, a_zero_point, b_zero_point = inputs_of(node, 4)
    sums = node.output[0]
    if not any(op_of(reader) == "Cast" for reader in graph.readers(sums)):
        return Product(_byte_activations(graph, a, "", a_zero_point), _byte_weights(graph, b, "", b_zero_point), [node])
    _constant(graph, b, "weights are")
    if not (cast := graph.only_reader(sums, "Cast")):
        raise UnfitError("its sums have a second reader")
    if not (scaling := graph.only_reader(cast.output[0], "Mul")):
        raise UnfitError("its sums, as floats, are not read by one Mul alone")
    both = graph.producer(other_input(scaling, cast.output[0]))
    if both is None or op_of(both) != "Mul":
        raise UnfitError("its sums are not scaled by a scale of A times a scale of the weights")
    # The weights' is constant; if both are, it is the longer.
    a_scale, b_scale = sorted(both.input, key=lambda name: getattr(graph.constant(name), "size", 0))
    weights = _byte_weights(graph, b, b_scale, b_zero_point)
    rank = _constant(graph, b_scale, "weights' scales are").ndim
    return Product(
        _scaled_activations(graph, a, a_scale, a_zero_point), weights, [node, cast, scaling], least_rank=max(rank, 1)
    )


def _matmul_integer_to_float(graph: Graph, node: NodeProto) -> Product:
    a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias = inputs_of(node, 7)
    weights = _byte_weights(graph, b, b_scale, b_zero_point)
    steps = _float_bias(graph, bias, weights.n)
    return Product(_scaled_activations(graph, a, a_scale, a_zero_point), weights, [node], steps)


def _dynamic_quantize_matmul(graph: Graph, node: NodeProto) -> Product:
    a, b, b_scale, b_zero_point, bias = inputs_of(node, 5)
    weights = _byte_weights(graph, b, b_scale, b_zero_point)
    return Product(Activations(a), weights, [node], _float_bias(graph, bias, weights.n))


def _qlinear_matmul(graph: Graph, node: NodeProto) -> Product:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, c_scale, c_zero_point = inputs_of(node, 8)
    weights = _byte_weights(graph, b, b_scale, b_zero_point)
    activations = _byte_activations(graph, a, a_scale, a_zero_point)
    return Product(activations, weights, [node], quantization=quantization_of(graph, c_scale, c_zero_point))


def _require_plain_a(node: NodeProto) -> None:
    if attribute(node, "transA", 0):
        raise UnfitError("A is transposed")


def _with_alpha(weights: ByteWeights, node: NodeProto) -> ByteWeights:
    assert weights.scales is not None
    with np.errstate(over="ignore"):
        scales = weights.scales * np.float32(attribute(node, "alpha", 1.0))
    _require_scales(scales)
    return dataclasses.replace(weights, scales=scales)


def _qgemm(graph: Graph, node: NodeProto) -> Product:
    a, a_scale, a_zero_point, b, b_scale, b_zero_point, bias, c_scale, c_zero_point = inputs_of(node, 9)
    _require_plain_a(node)
    weights = _with_alpha(_byte_weights(graph, b, b_scale, b_zero_point, attribute(node, "transB", 0)), node)
    if bias:
        weights = dataclasses.replace(
            weights, bias=_per_column(_constant(graph, bias, "bias is"), weights.n, "bias is")
        )
    quantization = quantization_of(graph, c_scale, c_zero_point) if c_scale else None
    return Product(_byte_activations(graph, a, a_scale, a_zero_point), weights, [node], quantization=quantization)


def _dequantized(graph: Graph, node: NodeProto) -> Product:
    """A MatMul or a Gemm between DequantizeLinear nodes: the QDQ format."""
    a, b, bias = inputs_of(node, 3)
    _require_plain_a(node)
    transposed, source = bool(attribute(node, "transB", 0)), graph.producer(b)
    if source and op_of(source) == "Transpose" and attribute(source, "perm", [1, 0]) == [1, 0]:
        transposed, source = not transposed, graph.producer(source.input[0])
    if source is None or op_of(source) not in DEQUANTIZE:
        _constant(graph, b, "weights are")
        raise UnfitError("its weights are not quantized")
    if attribute(source, "block_size", 0):
        if op_of(node) != "MatMul" or transposed:
            raise UnfitError("its weights are in blocks, and it is not a plain MatMul")
        return Product(Activations(a), _dequantized_blocks(graph, source), [node])
    values, scale, zero_point = inputs_of(source, 3)
    along_k = attribute(source, "axis", 1) % 2 == (1 if transposed else 0)
    if along_k and _constant(graph, scale, "weights' scales are").size > 1:
        raise UnfitError("its weights' scales do not lie along N")
    weights = _with_alpha(_byte_weights(graph, values, scale, zero_point, transposed), node)
    a_source = graph.producer(a)
    if a_source is None or op_of(a_source) not in DEQUANTIZE:
        raise UnfitError("A is not quantized")
    product = Product(_scaled_activations(graph, *inputs_of(a_source, 3)), weights, [node])
    _add_gemm_bias(graph, product, bias, attribute(node, "beta", 1.0))
    return product


def _add_gemm_bias(graph: Graph, product: Product, name: str, beta: float) -> None:
    """An int32 bias with the scale of the sums joins the sums, as in QGemm."""
    weights, source = product.weights, graph.producer(name)
    assert isinstance(weights, ByteWeights) and weights.scales is not None
    if source is None or op_of(source) not in DEQUANTIZE:
        product.steps += _float_bias(graph, name, weights.n, beta)
        return
    values, scales, zero_points = (
        _per_column(_constant(graph, each, "bias is"), weights.n, "bias is") if each else np.zeros((), np.int32)
        for each in inputs_of(source, 3)
    )
    whole, scales = values.astype(np.int32) - zero_points.astype(np.int32), scales * np.float32(beta)
    if isinstance(product.a.scale, float) and np.allclose(scales, weights.scales * product.a.scale, 1e-6, 0):
        product.weights = dataclasses.replace(weights, bias=whole)
    else:
        product.steps.append(Step("addf", whole.astype(np.float32) * scales))


def _block_weights(codes: np.ndarray, scales: np.ndarray, zero_points: np.ndarray | None, *sizes: int) -> BlockWeights:
    """`sizes` are K, N, the bits and the block's size."""
    if scales.dtype != np.float32:
        raise UnfitError(f"it computes in {scales.dtype}, not in float32")
    try:
        source = matmul_nbits(codes, scales, zero_points, *sizes)
    except InputError as error:
        raise UnfitError(f"its {error}") from None
    if not all(np.isfinite(array).all() for array in source.arrays.values() if array.dtype.kind == "f"):
        raise UnfitError("a scale or a zero point is not finite")
    # ONNX Runtime also rounds A with one scale for each block.
    encoding = source.encoding.with_a_group(max(source.encoding.a_group, source.encoding.group))
    return BlockWeights(source.k, source.n, sizes[-1], encoding, source.arrays)


def _dequantized_blocks(graph: Graph, node: NodeProto) -> BlockWeights:
    """ONNX Runtime makes a MatMulNBits of these, which rounds A to int8."""
    b, scale, zero_point = inputs_of(node, 3)
    values, scales = _constant(graph, b, "weights are"), _constant(graph, scale, "weights' scales are")
    if values.dtype.name not in ("int4", "uint4") or values.ndim != 2:
        raise UnfitError("its weights are in blocks, and are not one matrix of 4 bits")
    (k, n), block_size = values.shape, attribute(node, "block_size", 0)
    if attribute(node, "axis", 1) % 2 or scales.shape != (-(-k // block_size), n):
        raise UnfitError("its weights' blocks do not lie along K")
    zero_points = _constant(graph, zero_point, "weights' zero points are") if zero_point else np.zeros(scales.shape)

    def nibbles(signed: np.ndarray, multiple: int) -> np.ndarray:
        codes = (signed.astype(np.int8) + 8 * (values.dtype.name == "int4")).astype(np.uint8).T
        codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % multiple)))
        return codes[:, ::2] | codes[:, 1::2] << 4

    is_symmetric = values.dtype.name == "int4" and not zero_points.astype(np.int8).any()
    codes = nibbles(values, block_size).reshape(n, len(scales), -1)
    return _block_weights(codes, scales.T, None if is_symmetric else nibbles(zero_points, 2), k, n, 4, block_size)


def _matmul_nbits(graph: Graph, node: NodeProto) -> Product:
    a, b, scale, zero_point, order, bias = inputs_of(node, 6)
    codes, scales = _constant(graph, b, "weights are"), _constant(graph, scale, "weights' scales are")
    zero_points = _constant(graph, zero_point, "weights' zero points are") if zero_point else None
    if order:
        raise UnfitError("its groups are reordered by g_idx")
    sizes = [attribute(node, name, default) for name, default in (("K", 0), ("N", 0), ("bits", 4), ("block_size", 0))]
    weights = _block_weights(codes, scales, zero_points, *sizes)
    return Product(Activations(a), weights, [node], _float_bias(graph, bias, weights.n))


_READERS: dict[str, Callable[[Graph, NodeProto], Product]] = {
    "MatMulInteger": _matmul_integer,
    "QLinearMatMul": _qlinear_matmul,
    "MatMul": _dequantized,
    "Gemm": _dequantized,
    f"{MICROSOFT}.MatMulIntegerToFloat": _matmul_integer_to_float,
    f"{MICROSOFT}.DynamicQuantizeMatMul": _dynamic_quantize_matmul,
    f"{MICROSOFT}.QGemm": _qgemm,
    f"{MICROSOFT}.MatMulNBits": _matmul_nbits,
}
_OTHER_PRODUCTS = ("Conv", "MatMul", "Gemm", "Attention", "LSTM", "GRU", "RNN", "Einsum", "MoE")  # parts of op names


def is_product(node: NodeProto) -> bool:
    return any(part in node.op_type for part in _OTHER_PRODUCTS)


def read_product(graph: Graph, node: NodeProto, any_accuracy_level: bool) -> Product:
    if op_of(node) not in _READERS:
        raise UnfitError(f"{node.op_type} is not an op that gemmtune takes over")
    product = _READERS[op_of(node)](graph, node)
    weights = product.weights
    if weights.n < 2 or weights.k < 1:
        raise UnfitError("its weights are empty or a single column")
    if isinstance(weights, ByteWeights):
        _require_room(weights)
    if node.op_type == "MatMulNBits" and not any_accuracy_level and attribute(node, "accuracy_level", 0) != INT8_LEVEL:
        raise UnfitError(
            f"its accuracy_level is not {INT8_LEVEL}, so A may not be rounded to int8: see --round-activations"
        )
    if isinstance(weights, BlockWeights) and weights.encoding.zero_points == "float" and not any_accuracy_level:
        raise UnfitError("with float zero points, ONNX Runtime does not round A to int8: see --round-activations")
    if product.quantization and not can_requantize(product, product.quantization):
        raise UnfitError("A's quantization is not constant, or its scales multiply to 2^30 or more")
    return product


def _require_room(weights: ByteWeights) -> None:
    largest_bias = 0 if weights.bias is None else int(np.abs(weights.bias.astype(np.int64)).max())
    if weights.k * 255 * 255 + largest_bias < 2**31:
        return
    sizes = np.abs(weights.values.astype(np.int16) - weights.zero_points.astype(np.int16)).sum(0, dtype=np.int64)
    if int(sizes.max()) * 255 + largest_bias >= 2**31:
        raise UnfitError("its sums could overflow int32")


def can_requantize(product: Product, quantization: Quantization) -> bool:
    """With no steps between, the scales of A and C become part of the packed weights."""
    a, weights = product.a, product.weights
    if not (isinstance(a.scale, float) and isinstance(a.zero_point, int) and isinstance(weights, ByteWeights)):
        return False
    return weights.scales is not None and a.scale * float(weights.scales.max()) / quantization.scale < _LARGEST_SCALE

"""The nodes after a product that its kernel can do as steps."""

import contextlib
import math

import numpy as np
from onnx import NodeProto, helper

from gemm.spec.rope import MAX_HEAD_DIM

from .activation import spelled_activation, swish
from .calls import ByteWeights, Product, Step, UnfitError
from .graph import MICROSOFT, Graph, attribute, inputs_of, op_of, other_input
from .products import QUANTIZE, can_requantize, quantization_of

MOST_STEPS = 12
MOST_COLUMN_OPERANDS = 2
MOST_VALUE_OPERANDS = 3

_BINARY = {"Add": "addf", "Sub": "subf", "Mul": "mulf", "Div": "divf"}
_GELUS = {
    "Gelu": "gelu",
    f"{MICROSOFT}.Gelu": "gelu",
    f"{MICROSOFT}.BiasGelu": "gelu",
    f"{MICROSOFT}.FastGelu": "gelu_tanh",
}
_SWISHES = {"Swish": 1.0, f"{MICROSOFT}.QuickGelu": 1.702}  # with the default of their alpha
_ROPES = ("RotaryEmbedding", f"{MICROSOFT}.RotaryEmbedding")


def fuse_steps(graph: Graph, product: Product, taken: set[str]) -> None:
    """Extends the product. `taken` holds the first output of each node that some product does, and gains these."""
    while product.dtype == "float32" and (found := _next_steps(graph, product)):
        steps, nodes = found
        if not _has_room([*product.steps, *steps]) or any(node.output[0] in taken for node in nodes):
            break
        product.steps += steps
        product.nodes += nodes
        constants = (graph.constant(name) for node in nodes if op_of(node) in _BINARY for name in node.input)
        product.least_rank = max([product.least_rank, *(each.ndim for each in constants if each is not None)])
    if product.dtype == "float32" and (node := graph.only_reader(product.result, *QUANTIZE)):
        _fuse_quantization(graph, product, node)
    taken.update(node.output[0] for node in product.nodes)


def _has_room(steps: list[Step]) -> bool:
    return (
        len(steps) <= MOST_STEPS
        and sum(isinstance(step.operand, np.ndarray) for step in steps) <= MOST_COLUMN_OPERANDS
        and sum(isinstance(step.operand, str) for step in steps) <= MOST_VALUE_OPERANDS
        and sum(bool(step.head_dim) for step in steps) <= 1
    )


def _next_steps(graph: Graph, product: Product) -> tuple[list[Step], list[NodeProto]] | None:
    value, n = product.result, product.weights.n
    if len(graph.readers(value)) > 1:
        return spelled_activation(graph, value)
    if not (node := graph.only_reader(value, *_BINARY, *_GELUS, *_SWISHES, *_ROPES, "Relu")):
        return None
    op = op_of(node)
    if op in _BINARY:
        steps = _binary(graph, node, value, n)
    elif node.input[0] != value or value in node.input[1:]:
        return None
    elif op in _GELUS:
        steps = _gelu(graph, node, n)
    elif op in _SWISHES:
        alpha = attribute(node, "alpha", _SWISHES[op])
        steps = swish(alpha) if 1e-3 < alpha < 1e3 else None
    else:
        steps = _rope(graph, node, n) if op in _ROPES else [Step("relu")]
    return (steps, [node]) if steps else None


def _is_row(constant: np.ndarray, n: int) -> bool:
    return constant.dtype == np.float32 and constant.size == n == constant.shape[-1]


def _binary(graph: Graph, node: NodeProto, value: str, n: int) -> list[Step] | None:
    if not (other := other_input(node, value)):
        return None
    op = _BINARY[op_of(node)]
    side = "lhs" if op in ("subf", "divf") and node.input[0] == other else "rhs"
    if (constant := graph.constant(other)) is not None:
        if constant.size == 1 and math.isfinite(constant.item()):
            return [Step(op, float(constant.item()), side)]
        return [Step(op, constant.reshape(n), side)] if _is_row(constant, n) else None
    # An operand of another shape would be right too, but it would be copied in every run.
    own, others = graph.seen.get(value), graph.seen.get(other)
    return None if own and others and own != others else [Step(op, other, side)]


def _gelu(graph: Graph, node: NodeProto, n: int) -> list[Step] | None:
    gelu = Step("gelu_tanh" if attribute(node, "approximate", b"") == b"tanh" else _GELUS[op_of(node)])
    if not (name := inputs_of(node, 2)[1]):
        return [gelu]
    bias = graph.constant(name)
    return [Step("addf", bias.reshape(n)), gelu] if bias is not None and _is_row(bias, n) else None


def _rope(graph: Graph, node: NodeProto, n: int) -> list[Step] | None:
    """Of whole heads, by halves, on [batch, tokens, heads × head_dim]. Its table is made once, for all the layers."""
    if node.domain == MICROSOFT:
        x, positions, cos, sin = inputs_of(node, 4)
    else:
        x, cos, sin, positions = inputs_of(node, 4)
    x_shape, cos_shape = graph.shape(x), graph.shape(cos)
    if attribute(node, "interleaved", 0) or attribute(node, "is_packed_batching", 0) or len(x_shape or ()) != 3:
        return None
    if not (cos_shape and cos_shape[-1]) or (positions and len(graph.shape(positions) or ()) != 2):
        return None
    head_dim = 2 * cos_shape[-1]
    if head_dim > MAX_HEAD_DIM or n % head_dim or attribute(node, "num_heads", 0) not in (0, n // head_dim):
        return None
    if attribute(node, "rotary_embedding_dim", 0) not in (0, head_dim):
        return None
    table = f"gemmtune/rope({cos}, {sin}, {positions})@{graph.depth}"
    halves = [f"{table}/cos", f"{table}/sin"] if positions else [cos, sin]
    rows = [
        helper.make_node("Gather", [cache, positions], [half]) for cache, half in zip((cos, sin), halves, strict=True)
    ]
    makers = (*rows * bool(positions), helper.make_node("Concat", halves, [table], axis=2))
    return [Step("rope_with_weights", table, "weights", head_dim, makers)]


def _fuse_quantization(graph: Graph, product: Product, node: NodeProto) -> None:
    value, scale, zero_point = inputs_of(node, 3)
    if value != product.result or not zero_point or not isinstance(product.weights, ByteWeights):
        return
    with contextlib.suppress(UnfitError):
        quantization = quantization_of(graph, scale, zero_point)
        if product.steps or can_requantize(product, quantization):
            product.quantization = quantization
            product.nodes.append(node)

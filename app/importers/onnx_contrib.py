"""The size of what each of ONNX Runtime's own ops gives. ONNX's inference does not know them."""

from collections.abc import Callable, Sequence

import numpy as np
from onnx import NodeProto

from .onnx_nodes import Dims, attribute

# Takes the sizes of the inputs, which are empty where there is no such input, and gives those of the outputs.
Rule = Callable[[NodeProto, Sequence[Dims]], Sequence[Dims | None]]

PRODUCTS = (
    "FusedMatMul", "FusedMatMulActivation", "TransposeMatMul", "GemmFastGelu", "GemmFloat8", "MatMulInteger16",
    "MatMulNBits", "MatMulBnb4", "MatMulFpQ4", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "FusedGemm",
)  # fmt: skip

# The standard op that gives the same size, and which inputs that op gets.
SIZED_AS = {
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), ("Add", slice(0, 4, 3))),
    **dict.fromkeys(("FusedConv", "Conv"), ("Conv", slice(2))),
    "QGemm": ("Gemm", slice(0, 4, 3)),
    "QLinearConv": ("Conv", slice(0, 4, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", slice(1)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", slice(1)),
    "QLinearReduceMean": ("ReduceMean", slice(1)),
    "NhwcMaxPool": ("MaxPool", slice(1)),
}

# The input whose type the result has, where that is not the first.
TYPED_AS = {
    "MatMulIntegerToFloat": 2, "QAttention": 3, "GatherBlockQuantized": 2, "EmbedLayerNormalization": 2,
    "QEmbedLayerNormalization": 8, "QLinearConcat": 1, "QLinearWhere": 1,
}  # fmt: skip


def _with_width(dims: Dims, width: int) -> Dims:
    return (*dims[:-1], width)


def _grouped_attention(node: NodeProto, inputs: Sequence[Dims]) -> list[Dims]:
    """With no key, the first input stacks Q, K and V."""
    query, heads = inputs[0], attribute(node, "num_heads", 0)
    stacked = heads if inputs[1] else heads + 2 * attribute(node, "kv_num_heads", 0)
    return [_with_width(query, heads * attribute(node, "v_head_size", query[-1] // stacked))]


def _multi_head_attention(node: NodeProto, inputs: Sequence[Dims]) -> list[Dims]:
    query, value = inputs[0], inputs[2]
    if len(query) > 3:  # [..., heads, 3, head size]
        return [(*query[:-3], query[-3] * query[-1])]
    if len(value) == 4:  # [batch, heads, tokens, head size]
        return [_with_width(query, value[1] * value[3])]
    stacked = node.op_type == "DecoderMaskedMultiHeadAttention" and not inputs[1]
    return [_with_width(query, value[-1] if value else query[-1] // (3 if stacked else 1))]


def _projecting_attention(node: NodeProto, inputs: Sequence[Dims]) -> list[Dims]:
    return [_with_width(inputs[0], attribute(node, "qkv_hidden_sizes", (inputs[1][-1] // 3,))[-1])]


def _gather(node: NodeProto, inputs: Sequence[Dims]) -> list[Dims]:
    table, indices = inputs[:2]
    axis = attribute(node, "gather_axis", 0) % len(table)
    return [(*table[:axis], *indices, *table[axis + 1 :])]


def _embedding(_: NodeProto, inputs: Sequence[Dims]) -> list[Dims | None]:
    embedded = (*inputs[0], inputs[2][-1])
    return [embedded, None, embedded]


def _stacked_projection(node: NodeProto, inputs: Sequence[Dims]) -> list[Dims]:
    return [*(_with_width(inputs[0], attribute(node, width, -1)) for width in ("Nq", "Nkv", "Nkv")), inputs[0]]


_KEEP_THEIR_SIZE = (
    "Gelu", "FastGelu", "BiasGelu", "QuickGelu", "BiasSoftmax", "BiasAdd", "BiasDropout", "RotaryEmbedding",
    "MRotaryEmbedding", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", "LayerNormalization",
    "SimplifiedLayerNormalization", "GroupNorm", "GatedRMSNorm", "LongformerAttention", "MoE", "QMoE", "Trilu",
    "CausalConvWithState", "Inverse",
)  # fmt: skip
RULES: dict[str, Rule] = {
    **dict.fromkeys(_KEEP_THEIR_SIZE, lambda _, inputs: inputs[:1]),
    **dict.fromkeys(
        ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), lambda _, x: [x[0], None, None, x[0]]
    ),
    **dict.fromkeys(("GroupQueryAttention", "SparseAttention", "PagedAttention"), _grouped_attention),
    **dict.fromkeys(
        ("MultiHeadAttention", "PackedMultiHeadAttention", "DecoderMaskedMultiHeadAttention"), _multi_head_attention
    ),
    **dict.fromkeys(
        ("Attention", "QAttention", "PackedAttention", "DecoderMaskedSelfAttention"), _projecting_attention
    ),
    **dict.fromkeys(("GatherBlockQuantized", "TorchEmbedding"), _gather),
    **dict.fromkeys(("EmbedLayerNormalization", "QEmbedLayerNormalization"), _embedding),
    **dict.fromkeys(
        ("MatMulNBitsMlp", "MatMulNBitsQLoRA", "MatMulPacked"),
        lambda node, inputs: [_with_width(inputs[0], attribute(node, "N", -1)), inputs[0]],
    ),
    "MatMulNBitsQkv": _stacked_projection,
    "SkipGroupNorm": lambda _, inputs: [inputs[0], inputs[0]],
    "BiasSplitGelu": lambda _, inputs: [_with_width(inputs[0], inputs[0][-1] // 2)],
    "QLinearWhere": lambda _, inputs: [np.broadcast_shapes(inputs[0], inputs[1], inputs[4])],
}

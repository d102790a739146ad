"""BERT and Llama as float ONNX graphs, from their checkpoints, in the forms that the usual exporters write."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Weights = Mapping[str, np.ndarray]


class Builder:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        array = np.float32(value) if isinstance(value, float) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(np.asarray(array), name := f"constant{len(self._constants)}"))
        return name

    def node(self, op: str, inputs: Sequence[Any], outputs: Sequence[str], **attributes: Any) -> None:
        """An input that is not a name becomes a constant."""
        domain, _, op = op.rpartition(".")
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self._nodes.append(helper.make_node(op, names, outputs, f"{op}{len(self._nodes)}", domain=domain, **attributes))

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        self.node(op, inputs, [name := f"value{len(self._nodes)}"], **attributes)
        return name

    def model(self, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]) -> ModelProto:
        graph = helper.make_graph(self._nodes, "model", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def _floats(name: str, *shape: int | str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _integers(name: str, length: str = "sequence_length") -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", length])


def bert(config: Mapping[str, Any], weights: Weights) -> ModelProto:
    """As PyTorch's exporter writes it at opset 17: attention and GELU are spelled out."""
    op, hidden_size, heads = Builder(), config["hidden_size"], config["num_attention_heads"]

    def linear(x: str, name: str) -> str:
        return op("Add", weights[f"{name}.bias"], op("MatMul", x, weights[f"{name}.weight"].T))

    def norm(x: str, name: str) -> str:
        scale, bias = (weights[f"{name}.LayerNorm.{part}"] for part in ("gamma", "beta"))
        return op("LayerNormalization", x, scale, bias, epsilon=config["layer_norm_eps"])

    def by_heads(x: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", x, [0, 0, heads, hidden_size // heads]), perm=order)

    positions = op("Range", 0, op("Gather", op("Shape", "input_ids"), 1), 1)
    words, places, kinds = (
        op("Gather", weights[f"bert.embeddings.{table}_embeddings.weight"], ids)
        for table, ids in (("word", "input_ids"), ("position", positions), ("token_type", "token_type_ids"))
    )
    x = norm(op("Add", op("Add", words, kinds), places), "bert.embeddings")
    mask = op("Mul", op("Sub", 1.0, op("Cast", op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.FLOAT)), -1e30)
    for index in range(config["num_hidden_layers"]):
        layer = f"bert.encoder.layer.{index}"
        q, k, v = (linear(x, f"{layer}.attention.self.{name}") for name in ("query", "key", "value"))
        scores = op("MatMul", by_heads(q, [0, 2, 1, 3]), by_heads(k, [0, 2, 3, 1]))
        shares = op("Softmax", op("Add", op("Div", scores, math.sqrt(hidden_size // heads)), mask))
        attended = op("Transpose", op("MatMul", shares, by_heads(v, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        attended = linear(op("Reshape", attended, [0, 0, hidden_size]), f"{layer}.attention.output.dense")
        x = norm(op("Add", attended, x), f"{layer}.attention.output")
        wide = linear(x, f"{layer}.intermediate.dense")
        wide = op("Mul", op("Mul", wide, op("Add", op("Erf", op("Div", wide, math.sqrt(2))), 1.0)), 0.5)
        x = norm(op("Add", linear(wide, f"{layer}.output.dense"), x), f"{layer}.output")
    op.node("Identity", [x], ["last_hidden_state"])
    inputs = [_integers(name) for name in ("input_ids", "attention_mask", "token_type_ids")]
    return op.model(inputs, [_floats("last_hidden_state", "batch_size", "sequence_length", hidden_size)])


def llama(config: Mapping[str, Any], weights: Weights, context: int = 2048) -> ModelProto:
    """With ONNX Runtime's own ops for attention, RoPE and the norms, and a cache of keys and values."""
    op, heads, kv_heads = Builder(), config["num_attention_heads"], config["num_key_value_heads"]
    head_dim, epsilon = config["hidden_size"] // heads, config["rms_norm_eps"]
    angles = np.outer(range(context), config["rope_theta"] ** (-np.arange(0, head_dim, 2) / head_dim))
    caches = [op.constant(turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)]
    last_positions = op("Cast", op("Sub", op("ReduceSum", "attention_mask", [1], keepdims=0), 1), to=TensorProto.INT32)
    total_length = op("Cast", op("Gather", op("Shape", "attention_mask"), 1), to=TensorProto.INT32)
    inputs = [_integers("input_ids"), _integers("position_ids")]
    inputs.append(_integers("attention_mask", "past_sequence_length + sequence_length"))
    outputs = [_floats("logits", "batch_size", "sequence_length", config["vocab_size"])]

    def linear(x: str, name: str) -> str:
        return op("MatMul", x, weights[f"{name}_proj.weight"].T)

    def add_and_norm(x: str, residual: str, name: str) -> tuple[str, str]:
        made = [f"{name}.out", "", "", f"{name}.sum"]
        op.node(
            "com.microsoft.SkipSimplifiedLayerNormalization",
            [residual, x, weights[f"{name}.weight"]],
            made,
            epsilon=epsilon,
        )
        return made[0], made[3]

    residual = op("Gather", weights["embed_tokens.weight"], "input_ids")
    x = op("SimplifiedLayerNormalization", residual, weights["layers.0.input_layernorm.weight"], epsilon=epsilon)
    for index in range(layers := config["num_hidden_layers"]):
        layer = f"layers.{index}"
        q, k, v = (linear(x, f"{layer}.self_attn.{name}") for name in "qkv")
        q, k = (op("com.microsoft.RotaryEmbedding", each, "position_ids", *caches) for each in (q, k))
        past, present = (
            [f"{stem}.{index}.{part}" for part in ("key", "value")] for stem in ("past_key_values", "present")
        )
        inputs += (_floats(name, "batch_size", kv_heads, "past_sequence_length", head_dim) for name in past)
        outputs += (_floats(name, "batch_size", kv_heads, "total_sequence_length", head_dim) for name in present)
        op.node(
            "com.microsoft.GroupQueryAttention", [q, k, v, *past, last_positions, total_length],
            [f"{layer}.attended", *present], num_heads=heads, kv_num_heads=kv_heads,
        )  # fmt: skip
        attended = linear(f"{layer}.attended", f"{layer}.self_attn.o")
        x, residual = add_and_norm(attended, residual, f"{layer}.post_attention_layernorm")
        gate, up = (linear(x, f"{layer}.mlp.{name}") for name in ("gate", "up"))
        down = linear(op("Mul", op("Mul", gate, op("Sigmoid", gate)), up), f"{layer}.mlp.down")
        x, residual = add_and_norm(
            down, residual, f"layers.{index + 1}.input_layernorm" if index + 1 < layers else "norm"
        )
    op.node(
        "MatMul",
        [x, weights["embed_tokens.weight"].T],
        ["logits"],
    )
    return op.model(inputs, outputs)

"""Generates text with SmolLM2, or another Llama without biases, on quantized products.

    pip install '.[llm]'
    python examples/smollm2.py "Why is the sky blue?"
    python examples/smollm2.py "Why is the sky blue?" --model SmolLM2-135M-Instruct-Q4_K_M.gguf

Float weights become int8 with a scale for each column, and a GGUF file's quantized ones run as they are. Activations
stay float32 between products, and each product quantizes its own. The norms and the attention are NumPy.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (lets NumPy hold the file's bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

import gemm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
GGUF_KEYS = {
    "hidden_size": "embedding_length",
    "num_hidden_layers": "block_count",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "rope.dimension_count",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "rope_theta": "rope.freq_base",
}
GGUF_MODULES = {
    "token_embd": "embed_tokens", "output_norm": "norm", "output": "lm_head", "blk": "layers",
    "attn_norm": "input_layernorm", "attn_q": "self_attn.q_proj", "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj", "attn_output": "self_attn.o_proj", "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj", "ffn_up": "mlp.up_proj", "ffn_down": "mlp.down_proj",
}  # fmt: skip

Config = dict[str, Any]
Weights = dict[str, Any]  # float32 [outputs, inputs], or GroupedWeights


def read_tokenizer(path: Path) -> Any:
    return tokenizer_of(json.loads(path.read_bytes()))


def tokenizer_of(description: dict[str, Any]) -> Any:
    """Without padding. tokenizers 1.0 encodes only once it has compiled, and 0.23 has no such step."""
    tokenizer = Tokenizer.from_str(json.dumps(description | {"padding": None}))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def load(model: str) -> tuple[Config, Weights, Any]:
    """From a GGUF file, from a folder, or by its name on the Hugging Face Hub."""
    if Path(model).is_file():
        return load_gguf(gguf.GGUFReader(model))
    config, weights, tokenizer = (
        Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))
        for name in ("config.json", "model.safetensors", "tokenizer.json")
    )
    floats = {name.removeprefix("model."): array.astype(np.float32) for name, array in load_file(weights).items()}
    return json.loads(config.read_text()), floats, read_tokenizer(tokenizer)


def as_stored(data: np.ndarray, kind: gguf.GGMLQuantizationType) -> np.ndarray | gemm.GroupedWeights:
    if data.dtype != np.uint8 or kind.name == "BF16":
        return gguf.dequantize(data, kind)
    n, k = gguf.quant_shape_from_byte_shape(data.shape, kind)
    return gemm.GroupedWeights.from_gguf(data, kind.name, (n, k))


def load_gguf(file: gguf.GGUFReader, convert: Callable[..., Any] = as_stored) -> tuple[Config, Weights, Any]:
    """With the names that Hugging Face gives. `convert` takes each tensor's data and type."""

    def value(key: str) -> Any:
        return file.fields[key].contents()

    if (kind := (value("general.architecture"), value("tokenizer.ggml.pre"))) != ("llama", "smollm"):
        raise ValueError(f"the file must hold a llama with SmolLM's tokenizer, not a {kind[0]} with {kind[1]}")
    config = {name: value(f"llama.{key}") for name, key in GGUF_KEYS.items()}
    config["eos_token_id"] = value("tokenizer.ggml.eos_token_id")
    weights = {}
    for tensor in file.tensors:
        data = np.asarray(tensor.data)
        if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):  # llama.cpp's RoPE pairs neighbours, not halves
            data = data.reshape(-1, config["head_dim"] // 2, 2, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        name = ".".join(GGUF_MODULES.get(part, part) for part in tensor.name.split("."))
        weights[name] = convert(data, tensor.tensor_type)
    words, kinds, merges = (value(f"tokenizer.ggml.{key}") for key in ("tokens", "token_type", "merges"))
    return config, weights, smollm_tokenizer(words, kinds, merges)


def smollm_tokenizer(words: list[str], kinds: list[int], merges: list[str]) -> Any:
    as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    whole = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    controls = [id for id, kind in enumerate(kinds) if kind == gguf.TokenType.CONTROL]
    splits = [{"type": "Digits", "individual_digits": True}, as_bytes]
    return tokenizer_of(
        {
            "version": "1.0",
            "added_tokens": [{"id": id, "content": words[id]} | whole for id in controls],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
            "decoder": as_bytes,
            "model": {"type": "BPE", "vocab": {word: id for id, word in enumerate(words)}, "merges": merges},
        }
    )


def linear(weight: np.ndarray | gemm.GroupedWeights, threads: int | None) -> gemm.MatMul:
    """An array is [outputs, inputs], as PyTorch keeps it."""
    if isinstance(weight, gemm.GroupedWeights):
        return gemm.MatMul(weight, threads=threads)
    scale = np.maximum(np.abs(weight).max(axis=1), 1e-30) / 127
    b = np.rint(weight / scale[:, None]).astype(np.int8).T
    return gemm.MatMul(b, gemm.Dequantize(b_scale=scale), threads=threads)


class Layer:
    def __init__(self, config: Config, weights: Weights, index: int, context: int, threads: int | None) -> None:
        def product(name: str, module: str, a: str) -> dict[str, Any]:
            return {"name": name, "op": linear(weights[f"layers.{index}.{module}_proj.weight"], threads), "a": a}

        self.head_dim = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        self.attention_norm = weights[f"layers.{index}.input_layernorm.weight"]
        self.mlp_norm = weights[f"layers.{index}.post_attention_layernorm.weight"]
        self.keys, self.values = np.zeros((2, context, config["num_key_value_heads"] * self.head_dim), np.float32)
        qkv = [  # one kernel, which quantizes x once
            product("q0", "self_attn.q", "x"),
            product("k0", "self_attn.k", "x"),
            product("v", "self_attn.v", "x"),
            {"name": "q", "op": "rope", "lhs": "q0", "positions": "positions", "hf_config": config},
            {"name": "k", "op": "rope", "lhs": "k0", "positions": "positions", "hf_config": config},
        ]
        mix = [product("o", "self_attn.o", "attended"), {"name": "sum", "op": "addf", "lhs": "hidden", "rhs": "o"}]
        mlp = [
            product("gate", "mlp.gate", "x"),
            product("up", "mlp.up", "x"),
            {"name": "opened", "op": "silu", "lhs": "gate"},
            {"name": "inner", "op": "mulf", "lhs": "opened", "rhs": "up"},
            product("down", "mlp.down", "inner"),
            {"name": "sum", "op": "addf", "lhs": "hidden", "rhs": "down"},
        ]
        self.qkv, self.mix, self.mlp = (gemm.Graph(nodes, threads=threads) for nodes in (qkv, mix, mlp))

    def attend(self, q: np.ndarray, end: int, out: np.ndarray) -> None:
        """Each of the last tokens before `end` looks at those up to itself. Several heads of Q share one of K."""
        tokens, size = len(q), self.head_dim
        keys, values = (
            cache[:end].reshape(end, -1, 1, size).transpose(1, 2, 0, 3) for cache in (self.keys, self.values)
        )
        q, out = (x.reshape(tokens, len(keys), -1, size).transpose(1, 2, 0, 3) for x in (q, out))
        scores = q * size**-0.5 @ keys.mT
        if tokens > 1:
            scores += np.triu(np.full((tokens, end), -np.inf, np.float32), end - tokens + 1)
        scores -= scores.max(axis=-1, keepdims=True)
        np.exp(scores, out=scores)
        np.divide(scores @ values, scores.sum(axis=-1, keepdims=True), out=out)


class Llama:
    def __init__(self, config: Config, weights: Weights, context: int = 2048, threads: int | None = None) -> None:
        self.config, self.context = config, context
        self.embeddings, self.final_norm = weights["embed_tokens.weight"], weights["norm.weight"]
        self.head = linear(weights["lm_head.weight" if "lm_head.weight" in weights else "embed_tokens.weight"], threads)
        if isinstance(self.embeddings, gemm.GroupedWeights):
            self.embeddings = self.embeddings.dequantize().T
        self.layers = [Layer(config, weights, index, context, threads) for index in range(config["num_hidden_layers"])]

    def norm(self, x: np.ndarray, gain: np.ndarray, out: np.ndarray) -> np.ndarray:
        mean_square = np.vecdot(x, x)[:, None] / x.shape[1]
        return np.multiply(x, gain / np.sqrt(mean_square + self.config["rms_norm_eps"]), out=out)

    def bind(self, count: int) -> Callable[[list[int], int], np.ndarray]:
        """A function from `count` tokens, and the position of the first, to the rows that `head` makes logits of."""
        hidden, x = np.empty((2, count, self.config["hidden_size"]), np.float32)
        q, attended = np.empty((2, count, self.config["num_attention_heads"] * self.layers[0].head_dim), np.float32)
        positions = np.arange(count, dtype=np.int32)
        bound = [
            (
                layer,
                layer.qkv.bind(
                    {"x": x, "positions": positions}, {"q": q, "k": layer.keys[:count], "v": layer.values[:count]}
                ),
                layer.mix.bind({"attended": attended, "hidden": hidden}, {"sum": hidden}),
                layer.mlp.bind({"x": x, "hidden": hidden}, {"sum": hidden}),
            )
            for layer in self.layers
        ]

        def forward(tokens: list[int], start: int) -> np.ndarray:
            end = start + count
            hidden[:], positions[:] = self.embeddings[tokens], range(start, end)
            for layer, qkv, mix, mlp in bound:
                self.norm(hidden, layer.attention_norm, x)
                qkv({"k": layer.keys[start:end], "v": layer.values[start:end]})  # straight into the cache
                layer.attend(q, end, attended)
                mix()
                self.norm(hidden, layer.mlp_norm, x)
                mlp()
            return self.norm(hidden, self.final_norm, x)

        return forward

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """The likeliest token each time, until the model ends its turn or the context is full."""
        if not 0 < len(prompt) < self.context:
            raise ValueError(f"the prompt must have 1 to {self.context - 1} tokens, not {len(prompt)}")
        rows, decode = self.bind(len(prompt))(prompt, 0), self.bind(1)
        for position in range(len(prompt), self.context):
            token = int(self.head(rows[-1:]).argmax())
            if token in np.ravel(self.config["eos_token_id"]):
                return
            yield token
            rows = decode([token], position)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--model", default=MODEL, help="a name on the Hugging Face Hub, a folder or a GGUF file")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate")
    args = parser.parse_args()
    config, weights, tokenizer = load(args.model)
    prompt, answer, shown = tokenizer.encode(CHAT.format(args.question)).ids, [], 0
    with threadpool_limits(1):  # idle BLAS threads spin on the cores that the products need
        for token in Llama(config, weights, len(prompt) + args.tokens).generate(prompt):
            answer.append(token)
            text = tokenizer.decode(answer).rstrip("\ufffd")  # a character may span several tokens
            print(text[shown:], end="", flush=True)
            shown = len(text)
    print()


if __name__ == "__main__":
    main()

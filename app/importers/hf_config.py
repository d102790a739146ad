"""A Hugging Face config.json. It gives sizes only, so the layers follow from the model's family."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from gemm.spec.rope import KEYWORDS, Rotation
from gemm.spec.rope_config import read_hf_config

from .listing import Listing, type_name
from .shapes import MAX_SIZE
from .text import printable
from .transformer import BIAS, GATED, MAX_LAYERS, NORM_BEFORE_ROPE, RESIDUAL, Projection, Steps, add_passes

HIDDEN = ("hidden_size", "n_embd", "d_model", "dim", "n_embed")
_LAYERS = ("num_hidden_layers", "n_layer", "num_layers", "n_layers")
_HEADS = ("num_attention_heads", "n_head", "num_heads", "n_heads", "encoder_attention_heads")
_INNER = ("intermediate_size", "n_inner", "d_ff", "ffn_dim", "ffn_hidden_size", "hidden_dim")
_ACTIVATION = ("hidden_activation", "hidden_act", "activation_function", "activation", "feed_forward_proj")
_ACTIVATIONS = {
    "relu": "relu", "silu": "silu", "swish": "silu", "gelu": "gelu", "gelu_python": "gelu", "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "gated-gelu": "gelu_tanh", "gated-silu": "silu",
}  # fmt: skip

# Families, by a pattern for model_type.
_LLAMA = r"llama|mistral|mixtral|qwen[23](_moe)?|gemma[23]?(_text)?|phi3|olmo[2e]?|granite|smollm3|stablelm|cohere2?"
_ENCODER = r".*bert.*|electra|mpnet|vit|deit|beit|dinov2|wav2vec2"
_UNGATED = r"gpt2|gpt_bigcode|gpt_neo|gpt_neox|gptj|opt|bloom|mpt|falcon|phi|starcoder2"
_NO_ROPE = r"gpt2|gpt_bigcode|gpt_neo|opt|bloom|mpt"
_STACKED_QKV = r"gpt2|gpt_bigcode|bloom|mpt"
_NO_BIAS = r"mpt|falcon|modernbert|m?t5|umt5"
_QK_NORM = r"qwen3.*|gemma3.*|olmo[23e]"
_NORM_BEFORE_RESIDUAL = r"gemma[23].*|olmo[23]"
_ADJACENT_PAIRS = r"gptj|cohere2?|glm4?"


def read(config: dict[str, Any], listing: Listing) -> None:
    if isinstance(config.get("text_config"), dict) and not config.keys() & set(_HEADS):
        for part in ("vision_config", "audio_config"):
            if part in config:
                listing.skip(part, part, "only the text model is read")
        config = {key: config.get(key) for key in ("torch_dtype", "dtype")} | config["text_config"]
    model = _Model(config, listing)
    layers = model.layers(*_LAYERS)
    if model.two_stacks:
        layers = model.layers("encoder_layers", *_LAYERS)
        projections = list(model.encoder_and_decoder(layers))
    else:
        projections = [each for index in range(layers) for each in model.layer(index)] + list(model.head())
    if config.keys() & {"patch_size", "num_mel_bins", "conv_dim"}:
        listing.skip("the input", "convolutions before the first layer", "the config is read for its layers only")
    add_passes(listing, projections, layers * model.heads * model.head_dim, decodes=not model.encoder)


class _Model:
    def __init__(self, config: dict[str, Any], listing: Listing) -> None:
        self.config = {key: value for key, value in config.items() if value is not None}
        self.listing = listing
        self.family = printable(str(self.config.get("model_type", "llama"))).lower()
        self.hidden, self.heads = self.size(*HIDDEN), self.size(*_HEADS)
        self.head_dim = self.size("head_dim", "d_kv", default=self.hidden // self.heads)
        shared_kv = self.config.get("multi_query") and not self.config.get("new_decoder_architecture")
        self.kv_heads = 1 if shared_kv else self.size("num_key_value_heads", "num_kv_heads", default=self.heads)
        self.two_stacks = bool(self.config.get("is_encoder_decoder"))
        self.encoder = self.among(_ENCODER) and not self.two_stacks
        if not (self.two_stacks or self.among(f"{_LLAMA}|{_ENCODER}|{_UNGATED}")):
            listing.note(f"The model type {self.family!r} is not a known one; its layers are taken to be like Llama's.")
        self.gated = not (self.encoder or self.two_stacks or self.among(_UNGATED)) or self.family == "modernbert"
        self.gated |= str(self.config.get("feed_forward_proj")).startswith("gated")
        biased = not self.gated and not self.among(_NO_BIAS)
        self.qkv_bias = BIAS if self.config.get("attention_bias", biased or self.among("qwen2.*")) else []
        self.out_bias = BIAS if self.config.get("attention_bias", biased) else []
        self.mlp_bias = BIAS if self.config.get("mlp_bias", biased) else []
        self.residual = [] if self.among(_NORM_BEFORE_RESIDUAL) else RESIDUAL
        self.weight_type, self.activation, self.rope = self._weight_type(), self._activation(), self._rope()

    def among(self, families: str) -> bool:
        return bool(re.fullmatch(families, self.family))

    def size(self, *keys: str, default: int | None = None, low: int = 1, high: int = MAX_SIZE) -> int:
        key = next((key for key in keys if key in self.config), None)
        if key is None:
            if default is None:
                raise ValueError(f"the config has no {keys[0]}; only transformers are read from a config.json")
            return default
        value = self.config[key]
        if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high or value % 1:
            raise ValueError(f"{key} must be a whole number from {low} to {high}, not {printable(repr(value), 40)}")
        return int(value)

    def layers(self, *keys: str) -> int:
        return self.size(*keys, high=MAX_LAYERS)

    def projection(self, name: str, n: int, k: int, steps: Steps, rows: str = "tokens") -> Projection:
        return Projection(name, n, k, steps, self.weight_type, rows)

    def layer(self, index: int) -> Iterator[Projection]:
        kinds = self.config.get("layer_types")
        kind = str(kinds[index]) if isinstance(kinds, list) and index < len(kinds) else "attention"
        if "attention" not in kind or "linear" in kind:
            self.listing.skip(f"layer {index}", f"{kind} layers", "only their feed-forward part is read")
        elif "kv_lora_rank" in self.config:
            yield from self._latent_attention(f"layers.{index}")
        else:
            yield from self._attention(f"layers.{index}", "tokens")
        experts = self.size("num_local_experts", "num_experts", "n_routed_experts", default=0, low=0)
        if experts > 1 and index >= self.size("first_k_dense_replace", default=0, low=0):
            yield from self._experts(f"layers.{index}", experts)
        else:
            yield from self._feed_forward(f"layers.{index}", self._inner(), "tokens")

    def head(self) -> Iterator[Projection]:
        if self.encoder and "ForMaskedLM" not in str(self.config.get("architectures")):
            return
        if self.encoder:
            yield self.projection("lm_head.dense", self.hidden, self.hidden, self.mlp_bias + self.activation, "logits")
        yield self.projection("lm_head", self.size("vocab_size"), self.hidden, BIAS if self.encoder else [], "logits")

    def encoder_and_decoder(self, layers: int) -> Iterator[Projection]:
        """The prompt goes through the encoder, and gives each decoder layer its keys and values once."""
        for index in range(layers):
            yield from self._attention(f"encoder.{index}", "prompt")
            yield from self._feed_forward(f"encoder.{index}", self._inner("encoder_ffn_dim"), "prompt")
        width = self.heads * self.head_dim
        for index in range(self.layers("decoder_layers", "num_decoder_layers", *_LAYERS)):
            name = f"decoder.{index}"
            yield from self._attention(name, "decode")
            for part, rows in (("q", "decode"), ("k", "prompt"), ("v", "prompt")):
                yield self.projection(f"{name}.cross_{part}", width, self.hidden, self.qkv_bias, rows)
            yield self.projection(f"{name}.cross_o", self.hidden, width, self.out_bias + RESIDUAL, "decode")
            yield from self._feed_forward(name, self._inner("decoder_ffn_dim"), "decode")
        yield self.projection("lm_head", self.size("vocab_size"), self.hidden, [], "decode")

    def _inner(self, *keys: str) -> int:
        by_ratio = self.size("mlp_ratio", "expansion_ratio", default=4) * self.hidden
        return self.size(*keys, *_INNER, default=None if self.gated else by_ratio)

    def _attention(self, layer: str, rows: str) -> Iterator[Projection]:
        q, kv = self.heads * self.head_dim, self.kv_heads * self.head_dim
        parts = [("q", q, self.rope), ("k", kv, self.rope), ("v", kv, [])]
        for name, n, steps in [("qkv", q + 2 * kv, [])] if self.among(_STACKED_QKV) else parts:
            yield self.projection(f"{layer}.{name}", n, self.hidden, self.qkv_bias + steps, rows)
        yield self.projection(f"{layer}.o", self.hidden, q, self.out_bias + self.residual, rows)

    def _latent_attention(self, layer: str) -> Iterator[Projection]:
        """DeepSeek's: keys and values, and perhaps queries, go through a narrow layer."""
        rotated, plain, value = (self.size(f"{part}_head_dim") for part in ("qk_rope", "qk_nope", "v"))
        q_rank, kv_rank = self.size("q_lora_rank", default=0), self.size("kv_lora_rank")
        if q_rank:
            yield self.projection(f"{layer}.q_a", q_rank, self.hidden, [])
        yield self.projection(f"{layer}.q", self.heads * (plain + rotated), q_rank or self.hidden, [])
        yield self.projection(f"{layer}.kv_a", kv_rank + rotated, self.hidden, [])
        yield self.projection(f"{layer}.kv_b", self.heads * (plain + value), kv_rank, [])
        yield self.projection(f"{layer}.o", self.hidden, self.heads * value, self.residual)

    def _feed_forward(self, layer: str, inner: int, rows: str, *, residual: bool = True) -> Iterator[Projection]:
        if self.gated:
            yield self.projection(f"{layer}.gate", inner, self.hidden, self.mlp_bias + self.activation, rows)
        steps = GATED if self.gated else self.activation
        yield self.projection(f"{layer}.up", inner, self.hidden, self.mlp_bias + steps, rows)
        yield self.projection(f"{layer}.down", self.hidden, inner, self.mlp_bias + self.residual * residual, rows)

    def _experts(self, layer: str, experts: int) -> Iterator[Projection]:
        used, inner = self.size("num_experts_per_tok", high=experts), self._inner("moe_intermediate_size")
        yield self.projection(f"{layer}.router", experts, self.hidden, [])
        for projection in self._feed_forward(f"{layer}.experts", inner, "tokens", residual=False):
            yield dataclasses.replace(projection, experts=(experts, used))
        shared = self.size("n_shared_experts", default=0, low=0) * inner
        if shared := self.size("shared_expert_intermediate_size", default=shared, low=0):
            yield from self._feed_forward(f"{layer}.shared_expert", shared, "tokens", residual=False)

    def _weight_type(self) -> str:
        quantized = self.config.get("quantization_config")
        if isinstance(quantized, dict):
            bits = f"{quantized['bits']}-bit " if "bits" in quantized else ""
            return printable(f"{bits}{quantized.get('quant_method', 'quantized form')}", 40)
        return type_name(str(self.config.get("dtype") or self.config.get("torch_dtype") or "float32"))

    def _activation(self) -> Steps:
        default = "silu" if self.gated else "relu" if self.among("m?t5") else "gelu"
        key = next((key for key in _ACTIVATION if key in self.config), None)
        name = unicodedata.normalize("NFKC", str(self.config[key])).strip(" .").lower() if key else default
        if name not in _ACTIVATIONS:
            self.listing.note(f"{key} is {printable(name, 40)!r}, which is no step of ours, so it is not timed.")
        return [{"op": _ACTIVATIONS[name]}] if name in _ACTIVATIONS else []

    def _rope(self) -> Steps:
        config = self.config
        if self.two_stacks or self.among(_NO_ROPE) or config.get("alibi") or "kv_lora_rank" in config:
            return []
        if self.encoder and not any("rope" in key for key in config):
            return []
        if self.among(_QK_NORM) or config.get("use_qk_norm"):
            self.listing.note(NORM_BEFORE_ROPE)
            return []
        older = {"rope_theta": config.get("rotary_emb_base"), "partial_rotary_factor": config.get("rotary_pct")}
        if "rotary_dim" in config:
            older["partial_rotary_factor"] = self.size("rotary_dim") / max(1, self.head_dim)
        keys = ["rope_theta", "rope_scaling", "rope_parameters", "partial_rotary_factor", "model_type"]
        keys += ["max_position_embeddings", "original_max_position_embeddings"]
        settings = {key: value for key in keys if (value := config.get(key, older.get(key))) is not None}
        settings["head_dim"] = self.head_dim
        try:
            rotation, _ = read_hf_config(settings)
        except (TypeError, ValueError) as error:
            self.listing.note(f"RoPE is not fused and not timed: {error}")
            return []
        if rotation.long_context:  # no keyword says how it changes with the length
            return [{"op": "rope", "head_dim": self.head_dim, "hf_config": settings}]
        mode = "normal" if self.among(_ADJACENT_PAIRS) or config.get("rope_interleaved") else "neox"
        changed = {key: value for key in KEYWORDS if (value := getattr(rotation, key)) != getattr(Rotation, key)}
        return [{"op": "rope", "head_dim": self.head_dim, "mode": mode, "freq_base": rotation.freq_base} | changed]

"""The facts of one family. Their defaults are Llama's."""

# ruff: noqa: RUF009 (a rule is a function, and cannot be changed)

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from . import rules
from .config import Rule
from .rules import flag, optional, size, text

NO_ROPE, UNTOLD_ROPE = "none", "untold"


@dataclass(frozen=True, kw_only=True)
class Experts:
    count: Rule[int] = size("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
    used: Rule[int] = size("num_experts_per_tok", "moe_k", "moe_topk", "top_k_experts")
    inner: Rule[int] = size("moe_intermediate_size")
    shared: Rule[int] = 0  # the width of an expert that every token goes through
    shared_gate: bool = False
    latent: Rule[int] = 0  # a narrower width in which the routed experts work


@dataclass(frozen=True, kw_only=True)
class Family:
    kind: str = "decoder"  # or "encoder", or "encoder_decoder"
    described: Rule[bool] = True  # if not, the row does not give its weights, and only a checkpoint does
    omits: Rule[str] = ""  # products that a listing leaves out

    # The blocks, by their names in gemmtune.importers.blocks. An empty name is no block.
    inputs: tuple[Rule[str], ...] = ()  # outside the layers
    layers: Rule[int] = rules.layer_count
    mixer: Rule[str] = "attention"
    feed_forward: Rule[str] = "mlp"
    extras: tuple[Rule[str], ...] = ()  # in each layer
    reuses_layers: bool = False  # so that a checkpoint does not tell how often a weight is used

    heads: Rule[int] = rules.heads
    kv_heads: Rule[int] = size("num_key_value_heads", default=rules.heads)
    head_dim: Rule[int] = size("head_dim", default=rules.hidden_per_head)
    fused_qkv: bool = False
    projects: Rule[str] = "qkv"  # a layer may take K and V from an earlier one, or V from its K
    attention_gate: str = ""  # "in_q", which doubles Q's width, or "own"
    state_width: Rule[int] = 0  # of a state-space block

    inner: Rule[int] = size("intermediate_size")
    gated: Rule[bool] = True
    fused_gate: bool = False
    activation: Rule[str] = text("hidden_activation", "hidden_act", "activation_function", "activation")
    experts: Experts = Experts()
    has_head: Rule[bool] = True  # a decoder's
    vocabulary: Rule[int] = size("vocab_size")
    masked_head: bool = True  # an encoder's is a dense layer, then the vocabulary
    embedding: Rule[int] = optional("embedding_size", "input_embedding_size", "word_embed_proj_dim")

    qkv_bias: Rule[bool] = flag("attention_bias")
    key_bias: bool = True  # where Q and V have one
    out_bias: Rule[bool] = flag("attention_bias")
    mlp_bias: Rule[bool] = flag("mlp_bias")
    state_bias: Rule[bool] = flag("use_bias", "mamba_proj_bias")
    state_out_bias: Rule[bool] = flag("use_bias", "mamba_proj_bias")
    expert_bias: bool = False
    head_bias: Rule[bool] = False
    residual: Rule[bool] = True  # is added to a block's result at once, with no norm or scale between

    rope: Rule[str] = "neox"  # the pairing in this layer: "neox" or "normal"; or NO_ROPE or UNTOLD_ROPE
    qk_norm: Rule[bool] = False  # or a scale or a clamp, between Q and K and their RoPE
    rotated: Rule[int] = 0  # channels of a head, where the config counts them and gives no share
    full_attention: Rule[bool] = rules.full_attention(otherwise=True)  # chooses among settings by layer type
    base_key: Rule[str] = "rope_theta"
    share_key: str = "partial_rotary_factor"
    scaled: Rule[bool] = True  # whether rope_scaling holds in this layer
    rope_types: Mapping[str, str] = field(default_factory=dict)  # older names

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def biased(self, rule: Rule[bool] = True) -> Self:
        return self.but(qkv_bias=rule, out_bias=rule, mlp_bias=rule)

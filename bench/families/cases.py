"""Small configs of every family: its own, one for each switch turned over, and those that the tables below add."""

import copy
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import transformers as hf

SMALL = {  # each is set where the config class has it
    "hidden_size n_embd d_model dim": 96, "num_hidden_layers n_layer n_layers num_layers encoder_layers": 6,
    "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads": 4,
    "num_key_value_heads": 2, "head_dim d_kv": 32, "decoder_layers num_decoder_layers": 3, "vocab_size": 211,
    "intermediate_size d_ff ffn_dim hidden_dim encoder_ffn_dim": 136, "decoder_ffn_dim intermediate_size_mlp": 152,
    "num_experts num_local_experts n_routed_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 56,
    "shared_expert_intermediate_size moe_shared_expert_intermediate_size": 88, "n_group topk_group": 1,
    "pad_token_id bos_token_id eos_token_id decoder_start_token_id": 1, "max_source_positions": 8, "image_size": 32,
}  # fmt: skip
_PER_LAYER = {"vocab_size_per_layer_input": 211, "hidden_size_per_layer_input": 24}
_FACTORS = {"short_factor": [1.0 + i / 9 for i in range(12)], "long_factor": [2.0 + i for i in range(12)]}
_LONGROPE = {"rope_type": "longrope", "original_max_position_embeddings": 4096, **_FACTORS}
_LATENT = {"num_key_value_heads": 4, "head_dim": 16, "qk_rope_head_dim": 16, "qk_nope_head_dim": 20, "v_head_dim": 28,
           "q_lora_rank": 40, "kv_lora_rank": 48}  # fmt: skip
_MAMBA2 = {"mamba_n_heads": 8, "mamba_d_state": 16, "mamba_chunk_size": 8}
_HYBRID = ["linear_attention", "full_attention"] * 3
SETTINGS: dict[str, dict[str, Any]] = {  # what checkpoints set and the class's defaults do not, and more sizes
    "gemma3n_text": _PER_LAYER | {"num_kv_shared_layers": 1},
    "gemma4_text": _PER_LAYER | {"global_head_dim": 64, "top_k_experts": 2, "num_global_key_value_heads": 1,
                                 "num_hidden_layers": 12, "num_kv_shared_layers": 3},
    "qwen3_moe": {"mlp_only_layers": [1]}, "qwen2_moe": {"decoder_sparse_step": 2}, "lfm2": {"full_attn_idxs": [2, 5]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 3}, "llama4_text": {"interleave_moe_layer_step": 2},
    "nemotron_h": {"mamba_num_heads": 8, "mamba_head_dim": 24, "ssm_state_size": 16, "n_groups": 2, "chunk_size": 8},
    "hunyuan_v1_dense": {"rope_scaling": {"rope_type": "dynamic", "factor": 1.0, "alpha": 1000.0}},
    "phimoe": {"rope_scaling": _LONGROPE | {"short_mscale": 1.243, "long_mscale": 1.243}},
    "gptj": {"rotary_dim": 8}, "codegen": {"rotary_dim": 8}, "helium": {"head_dim": 24},
    "dots1": {"n_shared_experts": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 3]]}, "opt": {"word_embed_proj_dim": 40},
    "falcon": {"num_kv_heads": 2}, "bamba": _MAMBA2 | {"attn_layer_indices": [1]}, "falcon_h1": _MAMBA2,
    "granitemoehybrid": _MAMBA2 | {"layer_types": _HYBRID, "position_embedding_type": "rope"},
    "granitemoeshared": {"shared_intermediate_size": 72}, "mamba2": {"num_heads": 6, "n_groups": 2, "chunk_size": 8},
    "hunyuan_v1_moe": {"moe_topk": 2}, "esm": {"position_embedding_type": "rotary"},
    **dict.fromkeys(("deepseek_v2", "deepseek_v3", "sarvam_mla", "glm4_moe_lite", "youtu", "minicpm3"), _LATENT),
}  # fmt: skip
_LINEAR = {"rope_scaling": {"rope_type": "linear", "factor": 2.0}}
OLDER: dict[str, dict[str, Any]] = {  # RoPE spelled as before transformers 5
    "llama": {"rope_theta": 500000.0, "rope_scaling": {"type": "linear", "factor": 2.0}},
    "gpt_neox": {"rotary_pct": 0.5, "rotary_emb_base": 20000},
    "gemma3_text": {"rope_theta": 1000000.0, "rope_local_base_freq": 10000.0, "sliding_window_pattern": 3} | _LINEAR,
    "modernbert": {"global_rope_theta": 160000.0, "local_rope_theta": 10000.0},
    "olmo3": {"rope_theta": 500000.0} | _LINEAR,
    "minimax_m2": {"rope_theta": 5000000.0, "rotary_dim": 16},
    "phi3": {"rope_scaling": _LONGROPE, "max_position_embeddings": 131072},
}
_NO_BEARING = re.compile(
    r"use_cache|^output_|return_dict|^is_(encoder_)?decoder|^_|scale_emb|kernels|_scan|tie_word|quant_mode"
)


@dataclass(frozen=True)
class Case:
    family: str
    variant: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # given to the config class
    older: dict[str, Any] | None = None  # put in place of what the class makes of RoPE

    @property
    def name(self) -> str:
        return f"{self.family}+{self.variant}" if self.variant else self.family

    def keywords(self) -> dict[str, Any]:
        kind = hf.CONFIG_MAPPING[self.family]
        fields = kind().to_dict().keys() | declared(self.family).keys()
        sizes = {key: size for keys, size in SMALL.items() for key in keys.split() if key in fields}
        return sizes | copy.deepcopy(SETTINGS.get(self.family, {}) | self.settings)


def declared(family: str) -> dict[str, Any]:
    """The keywords of a config class, with their defaults."""
    return {key: each.default for key, each in inspect.signature(hf.CONFIG_MAPPING[family]).parameters.items()}


def variants(family: str) -> Iterator[Case]:
    if family in OLDER:
        yield Case(family, "older keys", older=OLDER[family])
    for key, value in declared(family).items():
        if isinstance(value, bool) and not _NO_BEARING.search(key):
            yield Case(family, key, {key: not value})

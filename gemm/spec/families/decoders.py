"""The rows of the models that only decode. `python -m bench.families` holds them against transformers."""

from . import rules
from .row import NO_ROPE, Experts, Family
from .rules import (
    among,
    both,
    either,
    equals,
    every,
    flag,
    from_layer,
    full_attention,
    has,
    hidden,
    last_layers,
    marked,
    no,
    optional,
    size,
    sparse,
    text,
    times,
    when,
)

LLAMA = Family()
_ADJACENT = LLAMA.but(rope="normal")
_QWEN2 = LLAMA.but(qkv_bias=True, out_bias=False)
_QWEN3 = LLAMA.but(qk_norm=True)
_OLMO2 = _QWEN3.but(residual=False)
_GRANITE = LLAMA.but(residual=False)
_GLM = _ADJACENT.but(out_bias=False, fused_gate=True)
_UNGATED = LLAMA.but(gated=False)
_ROPE_BY_LIST = marked("no_rope_layers", 1, otherwise=no(every(size("no_rope_layer_interval"))))
_EVERY_FOURTH_FULL = full_attention(every(size("sliding_window_pattern", default=4)))
_EXAONE4 = _OLMO2.but(rope=when(both(has("sliding_window"), _EVERY_FOURTH_FULL), NO_ROPE, "neox"))

# Layers with one head for each query, and no gate.
CLASSIC = _UNGATED.biased().but(rope=NO_ROPE, kv_heads=rules.heads, head_dim=rules.hidden_per_head)
_GPT2 = CLASSIC.but(fused_qkv=True, inner=size("n_inner", default=times(4, hidden)))
_GPTJ = _GPT2.but(
    fused_qkv=False, qkv_bias=False, out_bias=False, head_bias=True, rope="normal", rotated=optional("rotary_dim")
)
_NEOX = CLASSIC.but(
    fused_qkv=True,
    qkv_bias=flag("attention_bias"),
    out_bias=flag("attention_bias"),
    rope="neox",
    base_key="rotary_emb_base",
    share_key="rotary_pct",
)

_GEMMA2 = LLAMA.but(residual=False)
_GEMMA3 = _GEMMA2.but(qk_norm=True, full_attention=full_attention(every(size("sliding_window_pattern", default=6))))
_GEMMA3 = _GEMMA3.but(
    base_key=when(_GEMMA3.full_attention, "rope_theta", "rope_local_base_freq"), scaled=_GEMMA3.full_attention
)
_SHARES_KV = last_layers(optional("num_kv_shared_layers"))
_GEMMA3N_FULL = full_attention(every(5))
_GEMMA4_FULL = either(full_attention(every(6)), last_layers(lambda _: 1))
_GEMMA4_GLOBAL = both(_GEMMA4_FULL, lambda config: config.get("per_layer_config") is None)  # as older configs say it
_GEMMA4 = _GEMMA2.but(
    qk_norm=True,
    full_attention=_GEMMA4_FULL,
    head_dim=when(_GEMMA4_GLOBAL, size("global_head_dim", default=512), LLAMA.head_dim),
    kv_heads=when(
        both(_GEMMA4_GLOBAL, flag("attention_k_eq_v")),
        size("num_global_key_value_heads", default=LLAMA.kv_heads),
        LLAMA.kv_heads,
    ),
    projects=when(_SHARES_KV, "q", when(both(_GEMMA4_FULL, flag("attention_k_eq_v")), "qk", "qkv")),
    inner=times(LLAMA.inner, when(both(_SHARES_KV, flag("use_double_wide_mlp")), 2, 1)),
)
_PER_LAYER_INPUT = has("hidden_size_per_layer_input")

_WIDE_EXPERTS = Experts(inner=LLAMA.inner)
_SHARED_COUNT = optional("n_shared_experts", "num_shared_experts", "moe_num_shared_experts")
_WITH_SHARED = Experts(shared=times(_SHARED_COUNT, size("moe_intermediate_size")))
_QWEN_EXPERTS = Experts(shared=optional("shared_expert_intermediate_size"), shared_gate=True)
_QWEN_SPARSE = when(both(no(among("mlp_only_layers")), every(size("decoder_sparse_step"))), "experts", "mlp")
_AFTER_DENSE = from_layer(optional("first_k_dense_replace", "num_dense_layers"))
_MIXTRAL = LLAMA.but(feed_forward="experts", experts=_WIDE_EXPERTS)
_GRANITE_MOE = _MIXTRAL.but(
    residual=False, experts=Experts(inner=LLAMA.inner, shared=optional("shared_intermediate_size"))
)
_DENSE_FIRST = LLAMA.but(feed_forward=when(sparse(_AFTER_DENSE), "experts", "mlp"), experts=_WITH_SHARED)
_ONE_DENSE_FIRST = _DENSE_FIRST.but(feed_forward=when(sparse(from_layer(1)), "experts", "mlp"))
_DEEPSEEK = _DENSE_FIRST.but(
    mixer="latent_attention", head_dim=size("qk_rope_head_dim"), rope=when(flag("rope_interleave"), "normal", "neox")
)

_QWEN3_NEXT = _QWEN3.but(
    mixer=when(full_attention(every(size("full_attention_interval", default=4))), "attention", "delta_net"),
    attention_gate="in_q",
)
_QWEN3_5 = _QWEN3_NEXT.but(
    mixer=when(full_attention(every(size("full_attention_interval", default=4))), "attention", "split_delta_net")
)
_LFM2 = _QWEN3.but(
    mixer=when(full_attention(among("full_attn_idxs", otherwise=True)), "attention", "short_convolution"),
    activation="silu",
)
_EXPANDED = times(size("mamba_expand", "expand"), hidden)
_MAMBA = LLAMA.but(
    mixer="mamba", feed_forward="", rope=NO_ROPE, state_width=size("intermediate_size", default=_EXPANDED)
)

DECODERS: dict[str, Family] = {
    "llama mistral ministral ministral3 gemma vaultgemma cwm diffllama exaone internlm3 iquestcoder": LLAMA,
    "bitnet hunyuan_v1_dense": LLAMA,  # Hunyuan's norms come after RoPE
    "helium": _ADJACENT.but(out_bias=False),
    "ernie4_5": _ADJACENT.biased(flag("use_bias")),
    "qwen2 qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text": _QWEN2,
    "qwen3": _QWEN3,
    "qwen3_vl_text": _QWEN3.but(has_head=rules.in_multimodal),
    "molmo2_text molmo3_text": _QWEN3.but(has_head=rules.in_multimodal, out_bias=False),
    "granite_docling_text": _GRANITE.but(has_head=rules.in_multimodal),
    "seed_oss": LLAMA.but(out_bias=flag("attention_out_bias")),
    "stablelm": LLAMA.but(qkv_bias=flag("use_qkv_bias"), qk_norm=flag("qk_layernorm")),
    "smollm3": LLAMA.but(rope=when(_ROPE_BY_LIST, "neox", NO_ROPE)),
    "phi3 phi4_multimodal": LLAMA.but(
        fused_qkv=True, fused_gate=True, rope_types={"su": "longrope", "yarn": "longrope"}
    ),
    "glm": _GLM,
    "glm4": _GLM.but(residual=False),
    "granite hyperclovax": _GRANITE,
    "olmo": LLAMA.but(qk_norm=has("clip_qkv")),
    "olmo2": _OLMO2,
    "olmo3": _OLMO2.but(full_attention=_EVERY_FOURTH_FULL, scaled=_EVERY_FOURTH_FULL),
    "exaone4": _EXAONE4,
    "cohere": _ADJACENT.but(qk_norm=flag("use_qk_norm")),
    "cohere2": LLAMA.but(rope=when(_EVERY_FOURTH_FULL, NO_ROPE, "normal")),
    "gemma2": _GEMMA2,
    "gemma3_text": _GEMMA3,
    "gemma3n_text": _GEMMA3.but(
        full_attention=_GEMMA3N_FULL,
        base_key=when(_GEMMA3N_FULL, "rope_theta", "rope_local_base_freq"),
        scaled=_GEMMA3N_FULL,
        projects=when(_SHARES_KV, "q", "qkv"),
        activation=when(marked("activation_sparsity_pattern", 0, otherwise=True), LLAMA.activation, "sparse gelu"),
        inputs=("per_layer_embedding", "altup_streams"),
        extras=("altup", "per_layer_input"),
        reuses_layers=True,  # its router, twice in each layer
    ),
    "gemma4_text": _GEMMA4.but(
        inputs=(when(_PER_LAYER_INPUT, "per_layer_embedding", ""),),
        extras=(when(flag("enable_moe_block"), "experts", ""), when(_PER_LAYER_INPUT, "per_layer_input", "")),
    ),
    "gemma4_unified_text": _GEMMA4,
    # No gate
    "arcee jais2 nemotron": _UNGATED,
    "apertus apertus1p5_text": _UNGATED.but(qk_norm=True),
    "starcoder2": _UNGATED.biased(flag("use_bias")),
    "phi": _UNGATED.biased().but(head_bias=True, qk_norm=flag("qk_layernorm")),
    "persimmon": CLASSIC.but(fused_qkv=True, rope="neox", qk_norm=flag("qk_layernorm")),
    "gpt2 gpt-sw3": _GPT2,
    "openai-gpt": _GPT2.but(activation=when(equals("afn", "gelu"), "gelu_new", text("afn"))),
    "gpt_bigcode": _GPT2.but(kv_heads=when(flag("multi_query"), 1, rules.heads)),
    "bloom": _GPT2.but(activation="gelu_new"),
    "mpt": _GPT2.biased(False).but(activation="gelu", inner=times(size("expansion_ratio"), hidden)),
    "gptj": _GPTJ,
    "codegen": _GPTJ.but(fused_qkv=True),
    "gpt_neo": CLASSIC.but(qkv_bias=False, inner=size("intermediate_size", default=times(4, hidden))),
    "gpt_neox": _NEOX,
    "gpt_neox_japanese": _NEOX.biased(False).but(inner=times(size("intermediate_multiple_size"), hidden)),
    "falcon": CLASSIC.biased(flag("bias")).but(
        fused_qkv=True,
        kv_heads=when(
            flag("new_decoder_architecture"),
            size("num_kv_heads", default=rules.heads),
            when(flag("multi_query"), 1, rules.heads),
        ),
        inner=size("ffn_hidden_size", default=times(4, hidden)),
        rope=when(flag("alibi"), NO_ROPE, "neox"),
    ),
    "opt": CLASSIC.biased(flag("enable_bias")).but(inner=size("ffn_dim"), inputs=("embedding_in_and_out",)),
    "biogpt": CLASSIC,
    "bert-generation": CLASSIC.but(head_bias=True),
    "xglm": CLASSIC.but(inner=size("ffn_dim")),
    "ctrl": CLASSIC.but(inner=size("dff"), activation="relu", head_bias=True),
    # Experts
    "mixtral": _MIXTRAL,
    "phimoe": _MIXTRAL.but(head_bias=flag("lm_head_bias")),
    "olmoe": _MIXTRAL.but(qk_norm=True),
    "flex_olmo": _MIXTRAL.but(qk_norm=True, residual=False),
    "minimax_m2": _MIXTRAL.but(qk_norm=True, rotated=optional("rotary_dim")),
    "gpt_oss": _MIXTRAL.but(fused_gate=True, expert_bias=True, activation="clamped swiglu"),
    "granitemoe granitemoeshared": _GRANITE_MOE,
    "hunyuan_v1_moe": _MIXTRAL.but(experts=Experts(inner=LLAMA.inner, shared=LLAMA.inner)),
    "aria_text": _MIXTRAL.but(experts=Experts(inner=LLAMA.inner, shared=times(_SHARED_COUNT, LLAMA.inner))),
    "qwen2_moe": _QWEN2.but(qkv_bias=flag("qkv_bias"), feed_forward=_QWEN_SPARSE, experts=_QWEN_EXPERTS),
    "qwen3_moe": _QWEN3.but(feed_forward=_QWEN_SPARSE),
    "qwen3_vl_moe_text": _QWEN3.but(feed_forward=_QWEN_SPARSE, has_head=rules.in_multimodal),
    "kolibri1": _OLMO2.but(
        feed_forward="experts",
        experts=Experts(shared=_QWEN_EXPERTS.shared),
        rope=when(both(has("sliding_window"), full_attention(every(5))), NO_ROPE, "neox"),
    ),
    "mellum": _QWEN3.but(feed_forward=when(sparse(True), "experts", "mlp")),
    "solar_open": _DENSE_FIRST.but(out_bias=False),
    "glm4_moe param2moe sarvam_moe": _DENSE_FIRST.but(out_bias=False, qk_norm=flag("use_qk_norm")),
    "dots1": _DENSE_FIRST.but(qk_norm=True),
    "hy_v3": _ONE_DENSE_FIRST.but(qk_norm=True),
    "minicpm5_moe": _ONE_DENSE_FIRST.but(attention_gate="in_q"),
    "exaone_moe": _DENSE_FIRST.but(qk_norm=True, rope=_EXAONE4.rope),
    "afmoe": _DENSE_FIRST.but(
        qk_norm=True,
        residual=False,
        attention_gate="own",
        rope=when(full_attention(every(size("global_attn_every_n_layers"))), NO_ROPE, "neox"),
    ),
    "ernie4_5_moe": _ADJACENT.biased(flag("use_bias")).but(
        head_bias=flag("use_bias"), feed_forward=when(rules.ernie_experts, "experts", "mlp"), experts=_WITH_SHARED
    ),
    "llama4_text": LLAMA.but(
        rope=when(_ROPE_BY_LIST, "normal", NO_ROPE),
        feed_forward=when(among("moe_layers", every(size("interleave_moe_layer_step"))), "experts", "mlp"),
        inner=size("intermediate_size_mlp"),
        experts=Experts(inner=LLAMA.inner, shared=LLAMA.inner),
    ),
    # Latent attention
    "deepseek_v2": _DEEPSEEK.but(rope="normal"),
    "deepseek_v3 sarvam_mla": _DEEPSEEK,
    "glm4_moe_lite": _DEEPSEEK.but(feed_forward=_ONE_DENSE_FIRST.feed_forward),
    "youtu": _DEEPSEEK.but(feed_forward="mlp"),
    "minicpm3": _DEEPSEEK.but(feed_forward="mlp", rope="neox", residual=False),
    # Layers without attention
    "qwen3_next": _QWEN3_NEXT.but(feed_forward=_QWEN_SPARSE, experts=_QWEN_EXPERTS),
    "qwen3_5_text": _QWEN3_5,
    "qwen3_5_moe_text": _QWEN3_5.but(feed_forward="experts", experts=_QWEN_EXPERTS),
    "lfm2": _LFM2.but(inner=rules.lfm2_width),
    "lfm2_moe": _LFM2.but(feed_forward=when(_AFTER_DENSE, "experts", "mlp")),
    "mamba falcon_mamba": _MAMBA,
    "mamba2": _MAMBA.but(mixer="mamba2", state_width=_EXPANDED),
    "jamba": _MIXTRAL.but(
        mixer=when(every(size("attn_layer_period"), optional("attn_layer_offset")), "attention", "mamba"),
        feed_forward=when(every(size("expert_layer_period"), optional("expert_layer_offset")), "experts", "mlp"),
        state_width=_EXPANDED,
        rope=NO_ROPE,
    ),
    "bamba": LLAMA.but(mixer=when(among("attn_layer_indices"), "attention", "mamba2"), state_width=_EXPANDED),
    "falcon_h1": _GRANITE.but(
        qk_norm=True,
        extras=("mamba2",),
        state_out_bias=flag("projectors_bias"),
        state_width=size("mamba_d_ssm", default=_EXPANDED),
    ),
    "granitemoehybrid": _GRANITE_MOE.but(
        mixer=when(full_attention(False), "attention", "mamba2"),
        feed_forward=when(has("num_local_experts"), "experts", "mlp"),
        inner=size("shared_intermediate_size"),
        fused_gate=True,
        state_width=_EXPANDED,
        rope=when(equals("position_embedding_type", "rope"), "neox", NO_ROPE),
    ),
    "nemotron_h": _UNGATED.but(
        layers=lambda config: len(rules.nemotron_blocks(config)),
        mixer=lambda config: rules.nemotron_blocks(config)[config.layer],
        feed_forward="",
        activation=text("mlp_hidden_act"),
        qkv_bias=False,
        out_bias=False,
        state_bias=flag("use_bias"),
        state_out_bias=flag("use_bias"),
        state_width=times(size("mamba_num_heads"), size("mamba_head_dim")),
        experts=Experts(shared=size("moe_shared_expert_intermediate_size"), latent=optional("moe_latent_size")),
        rope=NO_ROPE,
    ),
}

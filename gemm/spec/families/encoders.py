"""The rows of the models that have an encoder. `python -m bench.families` holds them against transformers."""

from . import rules
from .decoders import CLASSIC, LLAMA
from .row import NO_ROPE, UNTOLD_ROPE, Family
from .rules import equals, every, flag, full_attention, has, no, size, text, when

_BERT = CLASSIC.but(kind="encoder", head_bias=True)
_LIKE_LLAMA = LLAMA.but(kind="encoder")
_VIT = _BERT.but(qkv_bias=flag("qkv_bias"))
_BEIT = _BERT.but(key_bias=False, residual=False)
_DEBERTA = _BERT.but(omits=when(flag("relative_attention"), "projections of the relative positions", ""))
_MODERNBERT_FULL = full_attention(every(size("global_attn_every_n_layers", default=3), 0))

BART = CLASSIC.but(kind="encoder_decoder", inner=size("encoder_ffn_dim"))
_T5 = BART.biased(False).but(
    head_dim=size("d_kv"),
    inner=size("d_ff"),
    gated=lambda config: config.text("feed_forward_proj").startswith("gated"),
    activation=text("feed_forward_proj"),
)

ENCODERS: dict[str, Family] = {
    "bert roberta xlm-roberta xlm-roberta-xl roberta-prelayernorm camembert data2vec-text ernie megatron-bert": _BERT,
    "mpnet ibert mra tapas dpr nystromformer yoso longformer layoutlm clip_text_model tipsv2_text_model": _BERT,
    "splinter wav2vec2 hubert clip_vision_model chinese_clip_vision_model": _BERT,
    "big_bird": _BERT.but(qkv_bias=flag("use_bias")),
    "electra": _BERT.but(inputs=("embedding_in",)),
    "rembert": _BERT.but(inputs=("factored_embedding",), masked_head=False),
    "albert": _BERT.but(inputs=("factored_embedding",), reuses_layers=True),
    "roformer": _BERT.but(inputs=("embedding_in",), rope=UNTOLD_ROPE),
    "esm": _BERT.but(
        qk_norm=True, activation="gelu", rope=when(equals("position_embedding_type", "rotary"), "neox", NO_ROPE)
    ),
    "distilbert": _BERT.but(inner=size("hidden_dim")),
    "deberta": _DEBERTA.but(fused_qkv=True, qkv_bias=False),
    "deberta-v2": _DEBERTA,
    "fnet": _BERT.but(mixer="", inputs=("factored_embedding",), embedding=rules.hidden),
    "mobilebert": _BERT.but(
        described=flag("use_bottleneck"),
        masked_head=False,
        inputs=("trigram_embedding",),
        mixer="bottleneck_layer",
        feed_forward="",
    ),
    "modernbert": _LIKE_LLAMA.but(
        fused_qkv=True,
        fused_gate=True,
        full_attention=_MODERNBERT_FULL,
        base_key=when(_MODERNBERT_FULL, "global_rope_theta", "local_rope_theta"),
    ),
    "nomic_bert": _LIKE_LLAMA.but(
        described=no(has("moe_every_n_layers")),
        inner=size("intermediate_size", "n_inner"),
        activation=when(equals("activation_function", "swiglu"), "silu", text("hidden_act")),
        base_key=when(has("rotary_emb_base"), "rotary_emb_base", "rope_theta"),
    ),
    "eurobert": _LIKE_LLAMA.but(masked_head=False),
    "ultrabert": _LIKE_LLAMA.but(masked_head=False, full_attention=full_attention(every(3))),
    "jina_embeddings_v3": _BERT.but(rope="neox"),
    "vit deit vit_mae vit_msn ijepa audio-spectrogram-transformer": _VIT,
    "beit data2vec-vision": _BEIT,
    "dinov2 dinov2_with_registers": _VIT.but(
        inner=rules.by_mlp_ratio,
        gated=flag("use_swiglu_ffn"),
        activation=when(flag("use_swiglu_ffn"), "silu", text("hidden_act")),
        residual=False,
    ),
    "bart mbart plbart blenderbot blenderbot-small pegasus m2m_100 led": BART,
    "mvp": BART.but(omits=when(flag("use_prompt"), "the networks that make its prompts", "")),
    "marian": BART.but(
        vocabulary=when(flag("share_encoder_decoder_embeddings"), BART.vocabulary, size("decoder_vocab_size"))
    ),
    "fsmt": BART.but(vocabulary=size("tgt_vocab_size")),
    "bigbird_pegasus": BART.but(qkv_bias=flag("use_bias"), out_bias=flag("use_bias")),
    "whisper": BART.but(key_bias=False),
    "t5 mt5 umt5": _T5,
    "longt5": _T5.but(described=equals("encoder_attention_type", "local")),
}

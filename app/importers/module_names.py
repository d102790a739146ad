"""What the name of a checkpoint's module says about it, in the spellings that transformers' families use."""

import re

EXPERT_NUMBER = re.compile(r"(?<=experts\.)(?:expert_)?[0-9]+\.")
EXPERTS = re.compile(r"expert|moe")
WORDS = re.compile(
    r"(^|\.)(embed_tokens|word_embeddings|wte|shared|embed_in|tok_embeddings|tokens_embed|embeddings|w)$"
)
OTHER_TABLE = re.compile(
    r"(emb|wpe|relative_attention_bias)(?!\w*(proj|transformation|mapping|_out))\w*$|(embed|_emb)\w*\.\d+$"
)
HEAD = re.compile(
    r"(^|\.)(lm_head(\.decoder)?|embed_out|proj_out|output_projection|predictions\.decoder)$"
    r"|^(output|head|decoder|vocab_projector)$"
)
BEFORE_HEAD = re.compile(r"predictions\.(transform\.)?dense$|(lm_)?head\.dense$|vocab_transform$")
CROSS_KV = re.compile(r"(encoder_attn|EncDecAttention|cross_att\w+)\.(k|v|key|value)(_proj)?$")
TOWER = re.compile(r"vision|visual|audio|multi_?modal|mm_projector|connector")

_LAYER = re.compile(r"(?:^|\.)(?:layers?|h|blocks?)\.([0-9]{1,6})\.")
_ATTENTION = re.compile(r"(?i)att(n|ention)(\.|$)")
_CROSS_ATTENTION = re.compile(r"encoder_attn|EncDec|cross_att")
_LEFT_OUT = {
    r"pooler|contact_head|seq_relationship|^(pre_)?classifier|^score|classification_head": "it runs once for an input",
    r"(^|\.)(mtp|nextn)": "it only drafts further tokens",
    r"(query|key|value)_global": "only tokens that attend globally go through it",
    r"lora_[AB]": "it is an adapter, which is merged into the model's own weights",
}
# A layer's parts, in the order in which it runs them.
_MIXER = ("qkv", "q", "k", "v", "other", "o")
_ORDER = (*_MIXER, "other feed-forward", "gate", "up", "down")
_ENDINGS = {  # the first that fits holds
    "qkv": "qkv_proj|query_key_value|c_attn|Wqkv|q_b_proj",
    "q": "q_proj|query|q_lin|query_proj|q",
    "k": "k_proj|key|k_lin|key_proj|k",
    "v": "v_proj|value|v_lin|value_proj|v",
    "o": r"o_proj|out_proj|out_lin|o|attn\.(Wo|c_proj|dense)|\w*attention\.(output\.)?dense|self_attn\.dense",
    "gate": r"(mlp|feed_forward|shared_experts?|shared_mlp|experts)\.(gate_proj|w1)|wi_0",
    "up": r"up_proj|w3|wi_1|wi|fc1|fc_in|c_fc|lin1|dense_h_to_4h|intermediate[._]dense|ffn",
    "down": r"down_proj|w2|wo|Wo|fc2|fc_out|c_proj|lin2|dense_4h_to_h|output[._]dense|ffn_output|output_linear",
    "other feed-forward": r"(mlp|\w*moe|feed_forward)\..*",
}


def part_of(name: str) -> str:
    return next((part for part, ending in _ENDINGS.items() if re.search(rf"(^|\.)({ending})$", name)), "other")


def layer_of(name: str) -> int | None:
    return int(found[1]) if (found := _LAYER.search(name)) else None


def as_in_config(name: str) -> str:
    """The name that the module has in a listing of its config.json, or its own if its part is not known."""
    layer, part = layer_of(name), part_of(name)
    if layer is None or part.startswith("other"):
        return name
    owner = "shared_expert." if "shared_expert" in name else "experts." if EXPERTS.search(name) else ""
    return f"layers.{layer}.{owner}{part}"


def ends_attention(name: str) -> bool:
    return part_of(name) == "o" and bool(_ATTENTION.search(name))


def why_left_out(name: str) -> str:
    return next((reason for pattern, reason in _LEFT_OUT.items() if re.search(pattern, name)), "")


def place(name: str) -> tuple[bool, int, int, bool, int, str]:
    """A key that puts modules in the order in which they run. A header lists them by name."""
    in_decoder, layer = "decoder." in name or bool(HEAD.search(name)), layer_of(name)
    if layer is None:
        return in_decoder, 2 if HEAD.search(name) or BEFORE_HEAD.search(name) else 0, 0, False, 0, name
    part = part_of(name)
    return in_decoder, 1, layer, part not in _MIXER or bool(_CROSS_ATTENTION.search(name)), _ORDER.index(part), name

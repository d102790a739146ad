"""The weight matrices of each kind of block, from a config's sizes. A family's row names its blocks."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gemm.plan import ceil_div
from gemm.spec.families import Family, ModelConfig, rules


@dataclass(frozen=True)
class Weight:
    name: str
    n: int
    k: int
    role: str = ""  # what may follow it: see FamilySteps
    bias: bool = False
    experts: tuple[int, int] = (1, 1)  # how many there are, and how many a token goes through


Weights = Iterator[Weight]


def attention(config: ModelConfig, family: Family) -> Weights:
    hidden, head_dim, bias = rules.hidden(config), config.tell(family.head_dim), config.tell(family.qkv_bias)
    q, kv = config.tell(family.heads) * head_dim, config.tell(family.kv_heads) * head_dim
    parts = config.tell(family.projects)
    if family.fused_qkv:
        yield Weight("qkv", q + 2 * kv, hidden, "qkv", bias)
        parts = ""
    if "q" in parts:
        doubled = family.attention_gate == "in_q"
        yield Weight("q", 2 * q if doubled else q, hidden, "qkv" if doubled else "q", bias)
    if "k" in parts:
        yield Weight("k", kv, hidden, "k", bias and family.key_bias)
    if "v" in parts:
        yield Weight("v", kv, hidden, bias=bias)
    if family.attention_gate == "own":
        yield Weight("attention_gate", q, hidden)
    yield Weight("o", hidden, q, "out", config.tell(family.out_bias))


def latent_attention(config: ModelConfig, family: Family) -> Weights:
    """DeepSeek's: keys and values, and perhaps queries, go through a narrow layer."""
    hidden, heads, bias = rules.hidden(config), config.tell(family.heads), config.tell(family.qkv_bias)
    rotated, plain = config.size("qk_rope_head_dim"), config.size("qk_nope_head_dim")
    value = config.size("v_head_dim", default=hidden // heads)
    q_rank, kv_rank = config.size("q_lora_rank", default=0, low=0), config.size("kv_lora_rank")
    if q_rank:
        yield Weight("q_a", q_rank, hidden, bias=bias)
    yield Weight("q", heads * (plain + rotated), q_rank or hidden, "qkv")
    yield Weight("kv_a", kv_rank + rotated, hidden, bias=bias)
    yield Weight("kv_b", heads * (plain + value), kv_rank)
    yield Weight("o", hidden, heads * value, "out", config.tell(family.out_bias))


def _feed_forward(config: ModelConfig, family: Family, width: int, inner: int, bias: bool, last: str) -> Weights:
    if config.tell(family.gated) and family.fused_gate:
        yield Weight("gate_up", 2 * inner, width, bias=bias)
    else:
        if config.tell(family.gated):
            yield Weight("gate", inner, width, "gate", bias)
        yield Weight("up", inner, width, "up", bias)
    yield Weight("down", width, inner, last, bias)


def mlp(config: ModelConfig, family: Family, inner: int = 0) -> Weights:
    inner = inner or config.tell(family.inner)
    return _feed_forward(config, family, rules.hidden(config), inner, config.tell(family.mlp_bias), "out")


def experts(config: ModelConfig, family: Family) -> Weights:
    hidden, row, bias = rules.hidden(config), family.experts, config.tell(family.mlp_bias)
    count, latent = config.tell(row.count), config.tell(row.latent)
    routed = count, min(count, config.tell(row.used))
    yield Weight("router", count, hidden, bias=family.expert_bias)
    if latent:
        yield Weight("to_latent", latent, hidden, bias=bias)
    for weight in _feed_forward(config, family, latent or hidden, config.tell(row.inner), family.expert_bias, ""):
        yield dataclasses.replace(weight, name=f"experts.{weight.name}", experts=routed)
    if latent:
        yield Weight("from_latent", hidden, latent, bias=bias)
    if shared := config.tell(row.shared):
        for weight in _feed_forward(config, family, hidden, shared, bias, ""):
            yield dataclasses.replace(weight, name=f"shared_expert.{weight.name}")
        if row.shared_gate:
            yield Weight("shared_expert_gate", 1, hidden)


def _delta_net_widths(config: ModelConfig) -> tuple[int, int, int]:
    """Of its queries and keys together, of its values, and the number of its value heads."""
    heads = config.size("linear_num_value_heads")
    keys = config.size("linear_num_key_heads") * config.size("linear_key_head_dim")
    return 2 * keys, heads * config.size("linear_value_head_dim"), heads


def delta_net(config: ModelConfig, family: Family) -> Weights:
    hidden, (keys, values, heads) = rules.hidden(config), _delta_net_widths(config)
    yield Weight("in_qkvz", keys + 2 * values, hidden)
    yield Weight("in_ba", 2 * heads, hidden)
    yield Weight("out", hidden, values, "out")


def split_delta_net(config: ModelConfig, family: Family) -> Weights:
    hidden, (keys, values, heads) = rules.hidden(config), _delta_net_widths(config)
    for name, n in (("qkv", keys + values), ("z", values), ("b", heads), ("a", heads)):
        yield Weight(f"in_{name}", n, hidden)
    yield Weight("out", hidden, values, "out")


def short_convolution(config: ModelConfig, family: Family) -> Weights:
    hidden, bias = rules.hidden(config), config.flag("conv_bias")
    yield Weight("in", 3 * hidden, hidden, bias=bias)
    yield Weight("out", hidden, hidden, "out", bias)


def mamba(config: ModelConfig, family: Family) -> Weights:
    hidden, width = rules.hidden(config), config.tell(family.state_width)
    rank = rules.size("time_step_rank", "mamba_dt_rank", default=ceil_div(hidden, 16))(config)
    bias = config.tell(family.state_bias)
    yield Weight("in", 2 * width, hidden, bias=bias)
    yield Weight("x", rank + 2 * config.size("state_size", "mamba_d_state"), width)
    yield Weight("dt", width, rank, bias=True)
    yield Weight("out", hidden, width, "out", bias)


def mamba2(config: ModelConfig, family: Family) -> Weights:
    hidden, width = rules.hidden(config), config.tell(family.state_width)
    state = config.size("mamba_n_groups", "n_groups") * config.size("mamba_d_state", "ssm_state_size", "state_size")
    heads = config.size("mamba_n_heads", "mamba_num_heads", "num_heads")
    yield Weight("in", 2 * width + 2 * state + heads, hidden, bias=config.tell(family.state_bias))
    yield Weight("out", hidden, width, "out", config.tell(family.state_out_bias))


def per_layer_embedding(config: ModelConfig, family: Family) -> Weights:
    width = config.tell(family.layers) * config.size("hidden_size_per_layer_input")
    yield Weight("per_layer_embedding", width, rules.hidden(config))


def per_layer_input(config: ModelConfig, family: Family) -> Weights:
    hidden, width = rules.hidden(config), config.size("hidden_size_per_layer_input")
    yield Weight("per_layer_gate", width, hidden)
    yield Weight("per_layer_out", hidden, width)


def altup_streams(config: ModelConfig, family: Family) -> Weights:
    """Gemma 3n keeps several streams. All but the first are projected on the way in, and on the way out."""
    hidden = rules.hidden(config)
    for stream in range(1, config.size("altup_num_inputs", high=64)):
        yield Weight(f"altup.{stream}.in", hidden, hidden)
        yield Weight(f"altup.{stream}.out", hidden, hidden)


def altup(config: ModelConfig, family: Family) -> Weights:
    hidden, streams, rank = rules.hidden(config), config.size("altup_num_inputs"), config.size("laurel_rank")
    for step, n in (("predict", streams * streams), ("correct", streams)):
        yield Weight(f"altup_{step}_router", streams, hidden)
        yield Weight(f"altup_{step}", n, streams)
    yield Weight("laurel_left", rank, hidden)
    yield Weight("laurel_right", hidden, rank)


def factored_embedding(config: ModelConfig, family: Family) -> Weights:
    yield Weight("embedding_in", rules.hidden(config), config.tell(family.embedding), bias=True)


def embedding_in(config: ModelConfig, family: Family) -> Weights:
    if config.tell(family.embedding) not in (0, rules.hidden(config)):
        yield from factored_embedding(config, family)


def embedding_in_and_out(config: ModelConfig, family: Family) -> Weights:
    hidden, width = rules.hidden(config), config.tell(family.embedding)
    if width not in (0, hidden):
        yield Weight("embedding_in", hidden, width)
        yield Weight("embedding_out", width, hidden)


def trigram_embedding(config: ModelConfig, family: Family) -> Weights:
    hidden, width = rules.hidden(config), config.tell(family.embedding)
    if config.flag("trigram_input") or width != hidden:
        yield Weight("embedding_in", hidden, width * (3 if config.flag("trigram_input") else 1), bias=True)


def bottleneck_layer(config: ModelConfig, family: Family) -> Weights:
    """MobileBERT's: attention and several feed-forward networks, all in a width of their own."""
    hidden, narrow = rules.hidden(config), config.size("intra_bottleneck_size")
    narrow_values = config.flag("use_bottleneck_attention")
    yield Weight("bottleneck_in", narrow, hidden, bias=True)
    if config.flag("key_query_shared_bottleneck") and not narrow_values:
        yield Weight("bottleneck_qk", narrow, hidden, bias=True)
    for name, k in (("q", narrow), ("k", narrow), ("v", narrow if narrow_values else hidden)):
        yield Weight(name, narrow, k, bias=True)
    yield Weight("o", narrow, narrow, "out", True)
    for _ in range(config.size("num_feedforward_networks", high=64)):
        yield from _feed_forward(config, family, narrow, config.tell(family.inner), True, "out")
    yield Weight("bottleneck_out", hidden, narrow, "out", True)


BLOCKS: dict[str, Callable[[ModelConfig, Family], Weights]] = {
    block.__name__: block
    for block in (
        attention, latent_attention, mlp, experts, delta_net, split_delta_net, short_convolution, mamba, mamba2,
        per_layer_embedding, per_layer_input, altup_streams, altup, factored_embedding, embedding_in,
        embedding_in_and_out, trigram_embedding, bottleneck_layer,
    )
}  # fmt: skip

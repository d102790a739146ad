"""The ways in which a fact of a family follows from its config, and from the layer."""

from collections.abc import Callable
from typing import Any

from ..errors import BadValueError
from .config import MAX_LAYERS, ModelConfig, Rule, T

Count = Callable[[ModelConfig], int]
Test = Callable[[ModelConfig], bool]

FULL, SLIDING = "full_attention", "sliding_attention"


def size(*keys: str, default: Rule[int] | None = None, low: int = 1) -> Count:
    def read(config: ModelConfig) -> int:
        if default is not None and config.get(*keys) in (None, "auto"):
            return config.tell(default)
        return config.size(*keys, low=low)

    return read


def optional(*keys: str) -> Count:
    """0 for a part that the model does not have."""
    return size(*keys, default=0, low=0)


def times(first: Rule[int], second: Rule[int]) -> Count:
    return lambda config: config.tell(first) * config.tell(second)


def text(*keys: str) -> Callable[[ModelConfig], str]:
    return lambda config: config.text(*keys)


def flag(*keys: str) -> Test:
    return lambda config: config.flag(*keys)


def has(*keys: str) -> Test:
    return lambda config: bool(config.get(*keys))


def equals(key: str, value: str) -> Test:
    return lambda config: config.text(key) == value


def no(test: Rule[bool]) -> Test:
    return lambda config: not config.tell(test)


def either(*tests: Rule[bool]) -> Test:
    return lambda config: any(config.tell(test) for test in tests)


def both(*tests: Rule[bool]) -> Test:
    return lambda config: all(config.tell(test) for test in tests)


def when(test: Rule[bool], then: Rule[T], otherwise: Rule[T]) -> Callable[[ModelConfig], T]:
    return lambda config: config.tell(then if config.tell(test) else otherwise)


def every(period: Rule[int], offset: Rule[int] = -1) -> Test:
    """The last layer of each period, or the one at `offset` in it."""
    return lambda config: (config.layer - config.tell(offset)) % config.tell(period) == 0


def from_layer(first: Rule[int]) -> Test:
    return lambda config: config.layer >= config.tell(first)


def among(key: str, otherwise: Rule[bool] = False) -> Test:
    """The layers whose numbers the config lists."""
    return lambda config: config.tell(otherwise) if (found := config.items(key)) is None else config.layer in found


def marked(key: str, *marks: Any, otherwise: Rule[bool]) -> Test:
    """The layers that have one of `marks` in a list with an item for each layer."""
    return lambda config: config.tell(otherwise) if (found := config.entry(key)) is None else found in marks


def full_attention(otherwise: Rule[bool]) -> Test:
    return marked("layer_types", FULL, "attention", otherwise=otherwise)


def sparse(otherwise: Rule[bool]) -> Test:
    return marked("mlp_layer_types", "sparse", otherwise=otherwise)


def in_multimodal(config: ModelConfig) -> bool:
    return config.is_part


def layer_count(config: ModelConfig) -> int:
    return config.size("num_hidden_layers", "n_layer", "num_layers", "n_layers", "encoder_layers", high=MAX_LAYERS)


def decoder_layer_count(config: ModelConfig) -> int:
    keys = "decoder_layers", "num_decoder_layers"
    return layer_count(config) if config.get(*keys) is None else config.size(*keys, high=MAX_LAYERS)


def last_layers(count: Count) -> Test:
    return lambda config: config.layer >= layer_count(config) - count(config)


HIDDEN_KEYS = "hidden_size", "n_embd", "d_model", "dim", "n_embed"
hidden = size(*HIDDEN_KEYS)
heads = size("num_attention_heads", "n_head", "num_heads", "n_heads", "encoder_attention_heads", "attention_heads")


def hidden_per_head(config: ModelConfig) -> int:
    return hidden(config) // heads(config)


def by_mlp_ratio(config: ModelConfig) -> int:
    """With SwiGLU, DINOv2 keeps two thirds of the width, rounded up to a multiple of 8."""
    width = int(hidden(config) * config.ratio("mlp_ratio"))
    return (int(width * 2 / 3) + 7) // 8 * 8 if config.flag("use_swiglu_ffn") else width


def lfm2_width(config: ModelConfig) -> int:
    width = config.size("block_ff_dim", "intermediate_size")
    if not config.flag("block_auto_adjust_ff_dim"):
        return width
    width = int(2 * width / 3)
    if config.get("block_ffn_dim_multiplier") is None:
        return width
    multiple = config.size("block_multiple_of")
    return -(-int(config.ratio("block_ffn_dim_multiplier") * width) // multiple) * multiple


def ernie_experts(config: ModelConfig) -> bool:
    last = config.size("moe_layer_end_index", low=-1)
    within = config.size("moe_layer_start_index", low=0) <= config.layer and (last < 0 or config.layer <= last)
    return within and (config.layer + 1) % config.size("moe_layer_interval") == 0


_NEMOTRON_BLOCKS = {
    "M": "mamba2", "mamba": "mamba2", "linear_attention": "mamba2", "*": "attention", "attention": "attention",
    FULL: "attention", "-": "mlp", "mlp": "mlp", "E": "experts", "moe": "experts",
}  # fmt: skip


def nemotron_blocks(config: ModelConfig) -> list[str]:
    """Each layer is one block. Older configs spell them as letters."""
    marks = config.items("layer_types", "layers_block_type") or str(config.get("hybrid_override_pattern") or "ME*-")
    if len(marks) > MAX_LAYERS or not all(str(mark) in _NEMOTRON_BLOCKS for mark in marks):
        raise BadValueError("layers_block_type", f"must be up to {MAX_LAYERS} of {', '.join(_NEMOTRON_BLOCKS)}")
    return [_NEMOTRON_BLOCKS[mark] for mark in marks]

"""The steps that follow a weight's product at once, by its role and the family's row."""

import unicodedata

from gemm.spec import InputError, layer_rope_step
from gemm.spec.families import NO_ROPE, UNTOLD_ROPE, Family, ModelConfig

from .blocks import Weight
from .listing import Listing
from .text import printable
from .transformer import BIAS, GATED, NORM_BEFORE_ROPE, RESIDUAL, ROPE_ON_A_PART, Steps

_ACTIVATIONS = {
    "relu": "relu", "silu": "silu", "swish": "silu", "gelu": "gelu", "gelu_python": "gelu", "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "gated-gelu": "gelu_tanh", "gated-silu": "silu",
    "gated-relu": "relu",
}  # fmt: skip


def steps_after(weight: Weight, config: ModelConfig, family: Family, listing: Listing) -> Steps:
    """The roles: q and k; qkv, of whose result only a part turns; gate and up; and out, which ends a block."""
    steps = BIAS * weight.bias
    if weight.role in ("q", "k", "qkv"):
        return steps + _rope(weight, config, family, listing)
    if weight.role == "up" and config.tell(family.gated):
        return steps + GATED
    if weight.role in ("gate", "up"):
        return steps + _activation(config.tell(family.activation), listing)
    return steps + RESIDUAL * (weight.role == "out" and config.tell(family.residual))


def _activation(name: str, listing: Listing) -> Steps:
    name = unicodedata.normalize("NFKC", name).strip(" .")
    if name in _ACTIVATIONS:
        return [{"op": _ACTIVATIONS[name]}]
    what = f"is {printable(name, 40)!r}, which is no step of ours" if name else "is not named"
    listing.note(f"The activation {what}, so it is not timed.")
    return []


def _rope(weight: Weight, config: ModelConfig, family: Family, listing: Listing) -> Steps:
    if config.tell(family.rope) in (NO_ROPE, UNTOLD_ROPE):
        return []
    if config.tell(family.qk_norm) or weight.role == "qkv":
        listing.note(NORM_BEFORE_ROPE if config.tell(family.qk_norm) else ROPE_ON_A_PART)
        return []
    try:
        step = layer_rope_step(config, family)
    except InputError as error:
        listing.note(f"RoPE is not fused and not timed: {error}")
        return []
    if step and weight.n % step["head_dim"]:
        listing.note(f"RoPE is not fused and not timed: {weight.n} columns are no whole heads of {step['head_dim']}.")
        return []
    return [step] if step else []

"""Turns a transformer's weights into products: one pass for each prompt length, and one for decoding."""

from dataclasses import dataclass, field
from typing import Any

from gemm.plan import ceil_div
from gemm.spec import BadValueError

from .listing import Listing, MissingDimensionsError

Steps = list[dict[str, Any]]

BIAS: Steps = [{"op": "addf", "rhs": "bias"}]
RESIDUAL: Steps = [{"op": "addf", "rhs": "residual"}]
GATED: Steps = [{"op": "mulf", "rhs": "gate"}]
NORM_BEFORE_ROPE = "A norm comes between Q and K and their RoPE, so RoPE is not fused and not timed."
ROPE_ON_A_PART = "RoPE turns only a part of a fused product's result, so it is not fused and not timed."


@dataclass(frozen=True)
class Projection:
    name: str
    n: int
    k: int
    steps: Steps = field(default_factory=list)
    weight_type: str = "float32"
    rows: str = "tokens"  # "tokens", "logits", or the one phase that it runs in: "prompt" or "decode"
    experts: tuple[int, int] = (1, 1)  # how many there are, and how many a token goes through
    assumed: tuple[str, ...] = ()


def add_passes(listing: Listing, projections: list[Projection], attention_width: int, *, decodes: bool) -> None:
    """`attention_width` is heads × head_dim, summed over the layers."""
    lengths = listing.values("tokens")
    if not lengths:
        raise MissingDimensionsError(["tokens"], "a model has no M of its own, so name the prompt lengths (128,512)")
    if 0 in lengths:
        raise BadValueError("tokens", "must be at least 1")
    listing.ordered = True
    has_encoder = any(projection.rows == "prompt" for projection in projections)
    prompts = [length for length in lengths if length > 1 or has_encoder or not decodes]
    for length in prompts:
        _add_pass(listing, projections, "prompt", length)
        _skip_attention(listing, f"attention in a prompt of {length}", length * length * attention_width)
    if decodes:
        _add_pass(listing, projections, "decode", 1)
        _skip_attention(listing, f"attention in decoding after {max(lengths)} tokens", max(lengths) * attention_width)


def _skip_attention(listing: Listing, what: str, macs: int) -> None:
    if macs:
        listing.skip("every layer", what, "Q·Kᵀ and its product with V have no fixed weights", 2 * macs)


def _add_pass(listing: Listing, projections: list[Projection], phase: str, tokens: int) -> None:
    for projection in projections:
        if projection.rows in ("prompt", "decode") and projection.rows != phase:
            continue
        rows = tokens
        if projection.rows == "logits":
            rows = min(tokens, listing.value("logits", required=False) or tokens)
        experts, used = projection.experts
        active = min(experts, rows * used)
        if experts > 1:
            listing.note("Tokens are taken to spread evenly over the experts.")
        listing.add(
            projection.name,
            name=projection.name,
            phase=f"prompt {tokens}" if phase == "prompt" else phase,
            m=ceil_div(rows * used, active),
            n=projection.n,
            k=projection.k,
            count=active,
            types={"a": "float32", "b": projection.weight_type, "c": "float32"},
            epilogue=projection.steps,
            assumed=list(projection.assumed),
        )

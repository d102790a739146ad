"""The products of a GGUF model: one for each weight matrix, in the order that llama.cpp runs them."""

import math
import re
from collections.abc import Mapping
from typing import Any

from gemm.spec import InputError
from gemm.steps import parse_epilogue

from .gguf_architectures import ARCHITECTURES, UNKNOWN
from .gguf_header import Header, Tensor
from .gguf_rope import Keys, rope_step
from .listing import Listing
from .text import printable
from .transformer import BIAS, GATED, NORM_BEFORE_ROPE, RESIDUAL, ROPE_ON_A_PART, Projection, Steps, add_passes

_NAME = re.compile(r"((?:enc\.|dec\.|v\.)?)blk\.([0-9]{1,6})\.([\w.]+)")
_NOT_A_PRODUCT = re.compile(r"embd|token_types|norm|rel_b|ssm_a$|ssm_d$|rope_|lerp|time_mix_first")
_ROLES = ("attn_qkv", "attn_q", "attn_k", "attn_v", "attn_output", "attn_o", "ffn_gate_inp", "ffn_gate", "ffn_up")
_UNREAD_FACTORS = "RoPE's frequency factors are tensor data that was not read, so they are taken to be 1."


def read(data: bytes | memoryview, listing: Listing) -> None:
    header = Header(data)
    if any(tensor.type.startswith("ggml type") for tensor in header.tensors.values()):
        listing.note(
            "Weight types are given by number. For their names: install gemmtune's extra `models`, or update it"
        )
    add_model(header.keys, header.tensors, listing, factors=header.floats("rope_freqs.weight"))


def add_model(
    keys: Mapping[str, Any], tensors: Mapping[str, Tensor], listing: Listing, *, factors: list[float] | None = None,
    assumed: tuple[str, ...] = (),
) -> None:  # fmt: skip
    """`factors` is the data of the tensor rope_freqs."""
    model = _Model(Keys(keys), tensors, listing, factors, assumed)
    projections = []
    for name, tensor in sorted(model.weights.items(), key=lambda item: _place(item[0])):
        if _NOT_A_PRODUCT.search(name) or len(tensor.dims) < 2:
            continue
        if reason := model.why_left_out(name, tensor):
            listing.skip(f"tensor {name}", re.sub(r"blk\.\d+", "blk.N", name), reason)
        else:
            projections.append(model.projection(name, tensor))
    if model.decodes and "output" not in model.weights and (tied := model.weights.get("token_embd")):
        projections.append(model.projection("output", Tensor((*tied.dims, 1, 1)[:2], tied.type)))
    if not projections:
        return
    if (parts := keys.get("split.count")) not in (None, 0, 1):
        listing.skip("split.count", f"the rest of {parts} files", "only this part of the model was read")
    width = sum(each.k for each in projections if each.name.endswith(("attn_output", "attn_o")))
    add_passes(listing, projections, width, decodes=model.decodes)


def _place(name: str) -> tuple[int, int, int]:
    """Files list their tensors in any order, often by name."""
    if not (parts := _NAME.fullmatch(name)):
        return 2, 0, 0
    role = parts[3].removesuffix("_exps").removesuffix("_shexp")
    rank = _ROLES.index(role) if role in _ROLES else len(_ROLES) if role.startswith("ffn") else 0
    return parts[1] == "dec.", int(parts[2]), rank


class _Model:
    def __init__(
        self, keys: Keys, tensors: Mapping[str, Tensor], listing: Listing, factors: list[float] | None,
        assumed: tuple[str, ...],
    ) -> None:  # fmt: skip
        self.keys, self.tensors, self.listing, self.factors, self.assumed = keys, tensors, listing, factors, assumed
        self.row = ARCHITECTURES.get(keys.architecture, UNKNOWN)
        self.weights = {name[:-7]: tensor for name, tensor in tensors.items() if name.endswith(".weight")}
        self.decodes = keys.get("attention.causal") is not False
        self.lacks_factors = not factors and any(re.search("rope_(freqs|factors)", name) for name in self.weights)
        if self.row is UNKNOWN:
            self.assumed += (
                f"The architecture {printable(keys.architecture, 60)!r} is not a known one, so each matrix is taken to "
                "be the weight of one product for each token, and no RoPE or activation is timed.",
            )

    def why_left_out(self, name: str, tensor: Tensor) -> str:
        if re.search(r"conv(?!\.(in|out)_proj)", name) or (math.prod(tensor.dims[2:]) > 1 and name[-5:] != "_exps"):
            return "it is not the weight of a plain product"
        drafting = self.keys.number("nextn_predict_layers")
        if drafting and _place(name)[1] >= self.keys.number("block_count", math.inf) - drafting:
            return "its layer only drafts further tokens"
        return ""

    def projection(self, name: str, tensor: Tensor) -> Projection:
        k, n, experts = (*tensor.dims, 1)[:3]
        used = max(1, min(experts, int(self.keys.number("expert_used_count", 1))))
        rows = "logits" if name == "output" else "tokens"
        if "enc.blk.0.attn_q" in self.weights:
            rows = "prompt" if name.startswith("enc.") or name.endswith(("cross_attn_k", "cross_attn_v")) else "decode"
        steps = BIAS * (f"{name}.bias" in self.tensors) + self._steps(name, n)
        turns = any(step["op"] == "rope" for step in steps)
        assumed = self.assumed + (_UNREAD_FACTORS,) * (turns and self.lacks_factors)
        return Projection(name, n, k, steps, tensor.type, rows, (max(1, experts), used), assumed)

    def _steps(self, name: str, n: int) -> Steps:
        layer, _, role = name.rpartition(".")
        kind = role.removesuffix("_exps").removesuffix("_shexp")
        if role in ("attn_q", "attn_k", "attn_qkv", "attn_q_b"):
            return self._rope(name, n)
        if kind == "ffn_gate":
            return self._activation(gated=True)
        if kind == "ffn_up":
            if f"{layer}.{role.replace('up', 'gate')}" in self.weights:
                return GATED
            down = self.weights.get(f"{layer}.{role.replace('up', 'down')}")
            stacked_with_gate = down and down.dims and n == 2 * down.dims[0]
            return [] if stacked_with_gate else self._activation(gated=False)
        ends_block = role in ("attn_output", "attn_o", "ffn_down") and f"{layer}.post_ffw_norm" not in self.weights
        return RESIDUAL * (ends_block and self.row.residual)

    def _activation(self, *, gated: bool) -> Steps:
        op = self.row.activation
        if op == "by gate":  # T5's
            op = "gelu_tanh" if gated else "relu"
        return [{"op": op}] if op else []

    def _rope(self, name: str, n: int) -> Steps:
        if not (step := rope_step(self.keys, self.row, _place(name)[1])):
            return []
        if self.factors:
            step["freq_factors"] = self.factors
        if f"{name}_norm" in self.weights:
            self.listing.note(NORM_BEFORE_ROPE)
        elif name.endswith(("attn_qkv", "attn_q_b")) or n % max(1, step["head_dim"]):
            self.listing.note(ROPE_ON_A_PART)
        elif not self.row.fusable:
            self.listing.note(f"RoPE is not fused and not timed: {self.keys.architecture} applies it in its own way.")
        else:
            try:
                parse_epilogue([step])
            except InputError as error:
                self.listing.note(f"RoPE is not fused and not timed: {error}")
            else:
                return [step]
        return []

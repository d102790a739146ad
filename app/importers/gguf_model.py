"""The products of a GGUF model: one for each weight matrix, in the order that llama.cpp runs them."""

import math
import re
from typing import Any

from gemm.spec.epilogue import parse_epilogue

from .gguf_header import Header, Tensor
from .listing import Listing, type_name
from .transformer import BIAS, GATED, NORM_BEFORE_ROPE, RESIDUAL, Projection, Steps, add_passes

_NAME = re.compile(r"((?:enc\.|dec\.|v\.)?)blk\.([0-9]{1,6})\.(\w+)")
_NOT_A_PRODUCT = re.compile(r"embd|token_types|norm|rel_b|ssm_a|ssm_d$|rope_|lerp|time_mix_first")
_ROLES = ("attn_qkv", "attn_q", "attn_k", "attn_v", "attn_output", "attn_o", "ffn_gate_inp", "ffn_gate", "ffn_up")
_ADJACENT_PAIRS = r"llama4?|deci|baichuan|internlm2|minicpm|xverse|command-r|cohere2|olmo|arctic|deepseek2?|granite.*"


def read(data: bytes | memoryview, listing: Listing) -> None:
    model = _Model(Header(data), listing)
    projections = []
    for name, tensor in sorted(model.weights.items(), key=lambda item: _place(item[0])):
        if _NOT_A_PRODUCT.search(name) or len(tensor.dims) < 2:
            continue
        if "conv" in name or (math.prod(tensor.dims[2:]) > 1 and not name.endswith("_exps")):
            listing.skip(
                f"tensor {name}", re.sub(r"blk\.\d+", "blk.N", name), "it is not the weight of a plain product"
            )
        else:
            projections.append(model.projection(name, tensor))
    if model.decodes and "output" not in model.weights and (tied := model.weights.get("token_embd")):
        projections.append(model.projection("output", Tensor((*tied.dims, 1, 1)[:2], tied.type_code)))
    if not projections:
        return
    if (parts := model.header.keys.get("split.count")) not in (None, 0, 1):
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
    def __init__(self, header: Header, listing: Listing) -> None:
        self.header, self.listing = header, listing
        self.family = str(header.keys.get("general.architecture", ""))
        self.weights = {name[:-7]: tensor for name, tensor in header.tensors.items() if name.endswith(".weight")}
        self.decodes = header.keys.get(f"{self.family}.attention.causal", True) is not False
        self.rope = self._rope()

    def number(self, key: str, default: Any = 0) -> Any:
        value = self.header.keys.get(f"{self.family}.{key}")
        return value if isinstance(value, int | float) and 0 < value < 1e18 else default

    def projection(self, name: str, tensor: Tensor) -> Projection:
        k, n, experts = (*tensor.dims, 1)[:3]
        used = max(1, min(experts, int(self.number("expert_used_count", 1))))
        rows = "logits" if name == "output" else "tokens"
        if "enc.blk.0.attn_q" in self.weights:
            rows = "prompt" if name.startswith("enc.") or name.endswith(("cross_attn_k", "cross_attn_v")) else "decode"
        steps = BIAS * (f"{name}.bias" in self.header.tensors) + self._steps(name, n)
        return Projection(name, n, k, steps, self._type_name(tensor.type_code), rows, (max(1, experts), used))

    def _steps(self, name: str, n: int) -> Steps:
        layer, _, role = name.rpartition(".")
        kind = role.removesuffix("_exps").removesuffix("_shexp")
        gated = f"{layer}.{role.replace('up', 'gate')}" in self.weights
        if role in ("attn_q", "attn_k") and self.rope and n % self.rope[0]["head_dim"] == 0:
            if f"{name}_norm" not in self.weights:
                return self.rope
            self.listing.note(NORM_BEFORE_ROPE)
        if role in ("attn_qkv", "attn_q_b") and self.rope:
            self.listing.note(f"RoPE turns only a part of {role}'s result, so it is not fused and not timed.")
        if kind == "ffn_gate":  # the file does not name its activation; these are the families' usual ones
            return [{"op": "gelu_tanh" if self.family.startswith(("gemma", "t5")) else "silu"}]
        if kind == "ffn_up":
            stacked_with_gate = n == 2 * self.number("feed_forward_length")
            return GATED if gated else [] if stacked_with_gate else [{"op": "gelu_tanh"}]
        if role in ("attn_output", "attn_o", "ffn_down") and f"{layer}.post_ffw_norm" not in self.weights:
            return RESIDUAL
        return []

    def _rope(self) -> Steps:
        if not any(key.startswith(f"{self.family}.rope.") for key in self.header.keys):
            return []
        per_head = self.number("embedding_length") // self.number("attention.head_count", 1)
        head_dim = int(self.number("attention.key_length", min(per_head, 2**31)))
        step = {
            "op": "rope",
            "head_dim": head_dim,
            "mode": "normal" if re.fullmatch(_ADJACENT_PAIRS, self.family) else "neox",
            "n_dims": self.number("rope.dimension_count", head_dim),
            "freq_base": self.number("rope.freq_base", 10000.0),
        }
        scaling = self.header.keys.get(f"{self.family}.rope.scaling.type")
        if scaling in ("linear", "yarn"):
            step["freq_scale"] = 1 / self.number("rope.scaling.factor", 1)
        if scaling == "yarn":
            original = self.number("rope.scaling.original_context_length", self.number("context_length"))
            step |= {"ext_factor": 1.0, "n_ctx_orig": original}
        if any(name.startswith("rope_") for name in self.weights):
            self.listing.note(
                "RoPE's frequency factors are tensor data, which is not read. They do not change the time."
            )
        try:
            parse_epilogue([step])
        except (TypeError, ValueError) as error:
            self.listing.note(f"RoPE is not fused and not timed: {error}")
            return []
        return [step]

    def _type_name(self, code: int) -> str:
        try:
            from gguf import GGMLQuantizationType

            return type_name(GGMLQuantizationType(code).name)
        except ImportError:
            self.listing.note("Weight types are given by number. For their names: install gemmtune's extra `models`")
        except ValueError:
            pass  # newer than the package
        return f"ggml type {code}"

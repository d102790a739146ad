"""The weight matrices among a checkpoint's tensors, with the sizes and types that they have once unpacked."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .listing import type_name
from .refusals import unreadable
from .safetensors_header import Tensor
from .text import printable

MAX_NAME = 500

_STORED = re.compile(r"(.+?)(\.weight|\.qweight|\.weight_packed|_blocks|_weight)?")
_NOT_A_MATRIX = re.compile(
    r"(bias|scales?|scale_inv|zeros|zero_point|biases|absmax|A_log|inv_freq|_token|_tokens|\.D|_ids|mask|_table|_index|_integer"
    r"|embeddings?|_embed)$"
)
_TYPES = {"F8_E4M3": "float8_e4m3", "F8_E5M2": "float8_e5m2"}
_WORDS = ("I32", "U32")


@dataclass(frozen=True)
class StoredWeight:
    name: str  # of its module
    shape: tuple[int, ...]  # [N, K] or [experts, N, K], if PyTorch's Linear made it; empty if the header does not tell
    type: str
    bias: int  # its length, or 0


def stored_weights(tensors: Mapping[str, Tensor], bits: int) -> Iterator[StoredWeight]:
    """`bits` is what the config gives for packed weights, or 0."""
    hidden_sizes = {name.partition(".quant_state.")[0] for name in tensors if ".quant_state." in name}
    for name, tensor in tensors.items():
        if len(name) > MAX_NAME:
            raise unreadable(f"a tensor's name is over {MAX_NAME} characters long: {printable(name, 40)}…")
        if len(tensor.shape) < 2 or _NOT_A_MATRIX.search(name) or not (parts := _STORED.fullmatch(name)):
            continue
        module, form = parts.groups("")
        shape, kind = ((), "") if name in hidden_sizes else _unpacked(tensor, form, module, tensors, bits)
        bias = tensors.get(f"{module}.bias") or tensors.get(f"{module}_bias")
        yield StoredWeight(module, shape, kind, bias.shape[-1] if bias and bias.shape else 0)


def _unpacked(
    tensor: Tensor, form: str, module: str, tensors: Mapping[str, Tensor], bits: int
) -> tuple[tuple[int, ...], str]:
    *outer, last = tensor.shape
    if form == "_blocks" and len(outer) > 1:  # MXFP4: the last axis is a block's bytes
        return (*outer[:-1], 2 * outer[-1] * last), "mxfp4"
    if form == ".qweight":
        return _gptq_or_awq(tensor, tensors.get(f"{module}.scales"), tensors.get(f"{module}.g_idx"), bits)
    if tensor.dtype in _WORDS:  # MLX and compressed-tensors pack along K
        return ((*outer, 32 * last // bits), f"int{bits}") if bits else ((), "")
    if form == ".weight_packed" or (tensor.dtype == "U8" and f"{module}.weight_scale_2" in tensors):
        return (*outer, 2 * last), "float4"
    if tensor.dtype == "U8" and f"{module}.weight_scale" in tensors:  # BitNet's and others, each packed its own way
        return (), ""
    return tensor.shape, _TYPES.get(tensor.dtype) or type_name(tensor.dtype)


def _gptq_or_awq(
    packed: Tensor, scales: Tensor | None, groups: Tensor | None, bits: int
) -> tuple[tuple[int, ...], str]:
    """Both are [K, N] in 32-bit words: GPTQ packs along K, and AWQ along N."""
    if packed.dtype not in _WORDS or len(packed.shape) != 2 or not scales or len(scales.shape) != 2:
        return (), ""
    n, (rows, columns) = scales.shape[1], packed.shape
    k = rows if columns != n else math.prod(groups.shape) if groups else 32 * rows // bits if bits else 0
    return ((n, k), f"int{32 * rows * columns // (n * k)}") if n and k else ((), "")

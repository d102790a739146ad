"""A GGUF model's RoPE in each layer, from its keys and its architecture's row."""

import math
from collections.abc import Mapping
from typing import Any

from .gguf_architectures import Architecture


class Keys:
    """The keys under the architecture's name."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.architecture = str(keys.get("general.architecture", ""))
        self._keys = keys

    def get(self, key: str) -> Any:
        return self._keys.get(f"{self.architecture}.{key}")

    def number(self, key: str, default: Any = 0, layer: int = 0) -> Any:
        """A positive number. A key may have one for each layer."""
        value = self.get(key)
        if isinstance(value, list):
            value = value[layer] if layer < len(value) else None
        return value if isinstance(value, int | float) and 0 < value < 1e18 else default

    def head_dim(self, layer: int) -> int:
        per_head = self.number("embedding_length") // self.number("attention.head_count", 1, layer)
        return int(self.number("attention.key_length", min(per_head, 2**31)))


def rope_step(keys: Keys, row: Architecture, layer: int) -> dict[str, Any] | None:
    """None if the layer does not turn."""
    switched_off = row.off_switch and keys.get(row.off_switch) is False
    if not row.rope or switched_off or (row.alibi_at and keys.number("block_count") == row.alibi_at):
        return None
    local = _is_local(keys, row, layer)
    if local is False and not row.global_turns:
        return None
    head_dim, base = keys.head_dim(layer), keys.number("rope.freq_base", 10000.0)
    step = {
        "op": "rope",
        "head_dim": head_dim,
        "mode": row.rope,
        "n_dims": keys.number("rope.dimension_count", head_dim),
        "freq_base": keys.number("rope.freq_base_swa", row.local_base or base) if local else base,
    }
    sections = keys.get("rope.dimension_sections")
    if row.sectioned and isinstance(sections, list) and len(sections) > 1 and all(sections[:2]):
        step["mode"] = "mrope"
    if step["mode"] in ("mrope", "imrope"):
        step["sections"] = sections
    return step if local and not row.local_scaled else step | _scaling(keys)


def _is_local(keys: Keys, row: Architecture, layer: int) -> bool | None:
    """None in a model whose layers are all alike."""
    window, pattern = keys.get("attention.sliding_window"), keys.get("attention.sliding_window_pattern")
    if not row.period or window == 0 or (row.needs_window and not window):
        return None
    if isinstance(pattern, list):
        return layer < len(pattern) and bool(pattern[layer])
    period = keys.number("attention.sliding_window_pattern", row.period)
    return bool((layer if row.global_first else layer + 1) % period)


def _scaling(keys: Keys) -> dict[str, Any]:
    kind = keys.get("rope.scaling.type") or "linear"
    factor = keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 1))
    fields: dict[str, Any] = {"freq_scale": 1 / factor} if kind != "none" and factor != 1 else {}
    magnitude = keys.number("rope.scaling.attn_factor", 1)
    if kind == "yarn":
        original = keys.number("rope.scaling.original_context_length", keys.number("context_length"))
        fields |= {"ext_factor": 1.0, "n_ctx_orig": original}
        magnitude /= 1 + 0.1 * keys.number("rope.scaling.yarn_log_multiplier") * math.log(max(factor, 1))
    return fields | ({"attn_factor": magnitude} if magnitude != 1 else {})

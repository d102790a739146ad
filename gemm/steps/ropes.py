"""The two steps that turn pairs of a head's channels: by a token's positions, or by its row of a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gemm.ir import Value
from gemm.ir.vector_math import as_float, to_half
from gemm.reference.rope import rotated_pieces
from gemm.spec import checks
from gemm.spec.rope import MAX_HEAD_DIM, MODES, ROPE_KEYWORDS, Rotation
from gemm.spec.rope_config import read_hf_config

from .opdef import FLOATS, OpDef, Option

_ERROR = 1e-6  # as a share of the head's largest rotated value
_HEAD_DIM = Option("head_dim", "RoPE head", "integer", required=True)
_TITLES = {
    "n_dims": ("Rotated channels", "integer"),
    "freq_base": ("Base", "number"),
    "freq_scale": ("Frequency scale", "number"),
    "ext_factor": ("YaRN's blend", "number"),
    "attn_factor": ("Magnitude", "number"),
    "beta_fast": ("YaRN's fast turns", "number"),
    "beta_slow": ("YaRN's slow turns", "number"),
    "n_ctx_orig": ("Original context", "integer"),
    "freq_factors": ("Frequency factors", "json"),
    "sections": ("Sections", "json"),
}
_OPTIONS = (
    _HEAD_DIM,
    Option("mode", "Pairs", "choice", Rotation.mode, MODES),
    *(Option(name, title, kind, getattr(Rotation, name)) for name, (title, kind) in _TITLES.items()),
    Option("hf_config", "A Hugging Face config.json", "json"),
)


def _rotated(step: Any, x: np.ndarray, table: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    return rotated_pieces(x, table, step.rotation)


def _turn(step: Any, parts: Sequence[Value], cos: Value, sin: Value) -> list[Value]:
    """`parts` is the pairs' first and second channels, or one vector of adjacent pairs with their sines signed."""
    if len(parts) == 2:
        a, b = map(as_float, parts)
        turned = [a * cos - b * sin, a * sin + b * cos]
    else:
        x = as_float(parts[0])
        turned = [x * cos + x.shuffle(lane ^ 1 for lane in range(x.type.lanes)) * sin]
    return turned if parts[0].type.is_float else [to_half(x) for x in turned]


def _error(heads: np.ndarray) -> np.ndarray:
    size = np.abs(np.nan_to_num(heads))
    allowed = (
        _ERROR * size.max(axis=-1, keepdims=True).astype(np.float64) + np.spacing(size) + np.finfo(np.float32).tiny
    )
    # With an infinite channel, or a result that nearly overflows, the order of rounding decides the result.
    return np.where(np.abs(heads) < np.finfo(heads.dtype).max / 2, allowed, np.inf)


def _read_head_dim(fields: dict[str, Any]) -> dict[str, Any]:
    return (
        {"head_dim": checks.integer("head_dim", fields.pop("head_dim"), 2, MAX_HEAD_DIM)}
        if "head_dim" in fields
        else {}
    )


def _read_rotation(fields: dict[str, Any]) -> dict[str, Any]:
    options = _read_head_dim(fields)
    if "hf_config" in fields:
        options["rotation"], head_dim = read_hf_config(fields.pop("hf_config"))
        options.setdefault("head_dim", head_dim)
    else:
        options["rotation"] = Rotation(**{key: fields.pop(key) for key in ROPE_KEYWORDS if key in fields})
    if "head_dim" in options:
        options["rotation"].frequencies(options["head_dim"])
    return options


ROPES = (
    OpDef(
        "rope",
        "RoPE",
        {"lhs": FLOATS, "positions": ("int32", "int64")},
        _rotated,
        _turn,
        _error,
        cost=4,
        options=_OPTIONS,
        read_options=_read_rotation,
        per_head=True,
    ),
    OpDef(
        "rope_with_weights",
        "RoPE from a table",
        {"lhs": FLOATS, "weights": FLOATS},
        _rotated,
        _turn,
        options=(_HEAD_DIM,),
        read_options=_read_head_dim,
        per_head=True,
    ),
)

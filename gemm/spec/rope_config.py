"""Reads RoPE parameters from a Hugging Face `config.json`."""

import dataclasses
import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .checks import INT32_RANGE, integer, real
from .errors import BadTypeError, BadValueError
from .rope import MAX_HEAD_DIM, LongContext, Rotation, pair_factors

_ORIGINAL_LENGTH = "original_max_position_embeddings"


class _Settings:
    """The RoPE section of a config, over its top level. A null counts as absent."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        section = config.get("rope_scaling") or config.get("rope_parameters") or {}
        if not isinstance(section, Mapping):
            raise BadTypeError("rope_scaling", "or rope_parameters must be an object")
        if any(isinstance(value, Mapping) for value in section.values()):
            raise BadValueError(
                "rope_parameters", "has settings for each layer type; put one type's settings in its place"
            )
        shared = config.get("rope_parameters")
        layers = (section, shared if isinstance(shared, Mapping) else {}, config)
        self.values = ChainMap(*({key: value for key, value in layer.items() if value is not None} for layer in layers))
        if config.get(_ORIGINAL_LENGTH) is not None:  # the one key whose top-level value wins
            self.values[_ORIGINAL_LENGTH] = config[_ORIGINAL_LENGTH]
        self.kind = section.get("rope_type") or section.get("type") or "default"
        if config.get("model_type") == "phi3" and self.kind in ("su", "yarn"):
            self.kind = "longrope"

    def required(self, key: str) -> Any:
        if key not in self.values:
            raise BadValueError.saying(key, f"the config has no {key}")
        return self.values[key]

    def number(self, key: str, default: float | None = None) -> float:
        return real(key, self.required(key) if default is None else self.values.get(key, default))

    def count(self, key: str) -> int:
        return integer(key, self.required(key), 1, INT32_RANGE[1])

    def original_length(self) -> int:
        return self.count(_ORIGINAL_LENGTH if _ORIGINAL_LENGTH in self.values else "max_position_embeddings")

    def stretch(self) -> float:
        if "factor" in self.values:
            return self.number("factor")
        return self.count("max_position_embeddings") / self.original_length()


def _linear(settings: _Settings, n_dims: int, plain: Rotation) -> dict[str, Any]:
    return {"freq_scale": 1 / settings.number("factor")}


def _dynamic(settings: _Settings, n_dims: int, plain: Rotation) -> dict[str, Any]:
    growth = settings.number("factor")
    if n_dims == 2 or growth > 1e9:
        raise BadValueError.saying(
            "factor", "dynamic RoPE needs more than 2 rotated channels (head_dim) and a factor of at most 1e9"
        )
    return {"long_context": LongContext(settings.count("max_position_embeddings"), base_growth=growth)}


def _blended(factor: float, kept: np.ndarray) -> np.ndarray:
    """Frequency factors: 1 where a pair's frequency is kept, and `factor` where it is stretched."""
    with np.errstate(over="ignore"):  # Rotation refuses what is left of an extreme factor
        return 1 / ((1 - kept) / factor + kept)


def _yarn(settings: _Settings, n_dims: int, plain: Rotation) -> dict[str, Any]:
    factor = settings.stretch()

    def gain(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    magnitude = gain(1)
    if settings.values.get("mscale") and settings.values.get("mscale_all_dim"):
        magnitude = gain(settings.number("mscale")) / gain(settings.number("mscale_all_dim"))
    ramp = dataclasses.replace(
        plain,
        ext_factor=1.0,
        n_ctx_orig=settings.original_length(),
        beta_fast=settings.values.get("beta_fast") or 32.0,
        beta_slow=settings.values.get("beta_slow") or 1.0,
    ).yarn_ramp(n_dims, n_dims // 2, truncate=bool(settings.values.get("truncate", True)))
    # ggml's own ramp is always truncated, so this one goes into the frequency factors.
    return {"freq_factors": _blended(factor, ramp), "attn_factor": settings.number("attention_factor", magnitude)}


def _llama3(settings: _Settings, n_dims: int, plain: Rotation) -> dict[str, Any]:
    low, high = settings.number("low_freq_factor"), settings.number("high_freq_factor")
    if high < low:
        raise BadValueError("high_freq_factor", "must be at least low_freq_factor")
    turns = settings.original_length() * plain.frequencies(n_dims).radians / (2 * math.pi)
    kept = np.clip((turns - low) / (high - low), 0, 1) if high > low else 1.0 * (turns >= low)
    return {"freq_factors": _blended(settings.number("factor"), kept)}


def _longrope(settings: _Settings, n_dims: int, plain: Rotation) -> dict[str, Any]:
    factors = {key: pair_factors(key, settings.required(key)) for key in ("short_factor", "long_factor")}
    for key, values in factors.items():
        if len(values) != n_dims // 2:
            raise BadValueError(key, f"must hold {n_dims // 2} values, one for each pair, not {len(values)}")
    length = settings.original_length()
    magnitude = math.sqrt(1 + math.log(max(settings.stretch(), 1)) / math.log(max(length, 2)))
    return {
        "freq_factors": factors["short_factor"],
        "attn_factor": settings.number("attention_factor", magnitude),
        "long_context": LongContext(length, freq_factors=factors["long_factor"]),
    }


_KINDS: dict[str, Callable[[_Settings, int, Rotation], dict[str, Any]]] = {
    "default": lambda *_: {},
    "linear": _linear,
    "dynamic": _dynamic,
    "yarn": _yarn,
    "llama3": _llama3,
    "longrope": _longrope,
}


def read_hf_config(config: Mapping[str, Any]) -> tuple[Rotation, int]:
    """The rotation that a model's config describes, and its head_dim."""
    if not isinstance(config, Mapping):
        raise BadTypeError("config", f"must be a dict, not {type(config).__name__}")
    settings = _Settings(config)
    if not isinstance(settings.kind, str) or settings.kind not in _KINDS:
        raise BadValueError("rope_type", f"must be one of {', '.join(_KINDS)}, not {settings.kind!r}")
    if "mrope_section" in settings.values:
        raise BadValueError("mrope_section", "is not read from a config; give mode and sections as keywords instead")
    head_dim = settings.values.get("head_dim") or settings.count("hidden_size") // settings.count("num_attention_heads")
    head_dim = integer("head_dim", head_dim, 2, MAX_HEAD_DIM)
    rotated = head_dim * settings.number("partial_rotary_factor", 1.0)
    if not 2 <= rotated < head_dim + 1 or (n_dims := int(rotated)) % 2:
        raise BadValueError(
            "head_dim", f"× partial_rotary_factor must be even and from 2 to {head_dim}, not {rotated:g}"
        )
    plain = Rotation(mode="neox", n_dims=n_dims, freq_base=settings.number("rope_theta", 10000.0))
    return dataclasses.replace(plain, **_KINDS[settings.kind](settings, n_dims, plain)), head_dim

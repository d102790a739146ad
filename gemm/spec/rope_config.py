"""Reads RoPE parameters from a Hugging Face `config.json`."""

import dataclasses
import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .checks import INT32_RANGE, integer, real
from .errors import BadTypeError, BadValueError
from .families import NO_ROPE, UNTOLD_ROPE, Family, ModelConfig, read_config, rules
from .rope import MAX_HEAD_DIM, ROPE_KEYWORDS, LongContext, Rotation, pair_factors

_ORIGINAL_LENGTH = "original_max_position_embeddings"
_SHARE = "partial_rotary_factor"
_LONG_CONTEXT_KEYS = (
    "factor", "short_factor", "long_factor", "attention_factor", "short_mscale", "max_position_embeddings",
    _ORIGINAL_LENGTH,
)  # fmt: skip
_BY_LAYER = "has settings for each layer type; put one type's settings in its place"
_AS_LLAMA = "Give RoPE by its keywords, or leave model_type out to have the config read as Llama's"


def _section(config: ModelConfig, family: Family, values: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = values.get(key) or {}
    if not isinstance(section, Mapping):
        raise BadTypeError("rope_scaling", "or rope_parameters must be an object")
    if not any(isinstance(value, Mapping) for value in section.values()):
        return section
    own = section.get(rules.FULL if config.tell(family.full_attention) else rules.SLIDING)
    if not config.model_type or not isinstance(own, Mapping):
        raise BadValueError("rope_parameters", _BY_LAYER)
    return own


class _Settings:
    """One layer's RoPE section of a config, over its top level, over the family's defaults. A null counts as absent."""

    def __init__(self, config: ModelConfig, family: Family) -> None:
        given, defaults = config.given, _section(config, family, config.defaults, "rope_parameters")
        shared = _section(config, family, given, "rope_parameters")
        scaling = _section(config, family, given, "rope_scaling") if config.tell(family.scaled) else {}
        section = scaling or shared or defaults
        top = dict(given) | {
            "rope_theta": given.get(config.tell(family.base_key)),
            _SHARE: given.get(family.share_key),
            "max_position_embeddings": config.get("max_position_embeddings"),
        }
        if section is not defaults:  # a scaling of the config's own takes nothing from the default one
            defaults = {key: defaults.get(key) for key in ("rope_theta", _SHARE)}
        layers = (scaling, shared, top, defaults)
        self.values = ChainMap(*({key: value for key, value in layer.items() if value is not None} for layer in layers))
        if given.get(_ORIGINAL_LENGTH) is not None:  # the one key whose top-level value wins
            self.values[_ORIGINAL_LENGTH] = given[_ORIGINAL_LENGTH]
        kind = section.get("rope_type") or section.get("type") or "default"
        self.kind = family.rope_types.get(kind, kind) if isinstance(kind, str) else kind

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
    if settings.values.get("alpha") and n_dims > 2:  # Hunyuan's, which stretches the base once and for all
        return {"freq_base": plain.freq_base * min(settings.number("alpha"), 1e100) ** (n_dims / (n_dims - 2))}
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
    magnitude = settings.number("short_mscale", settings.number("attention_factor", magnitude))
    if settings.number("long_mscale", magnitude) != magnitude:
        raise BadValueError("long_mscale", "must equal short_mscale: RoPE has one magnitude at every length")
    return {
        "freq_factors": factors["short_factor"],
        "attn_factor": magnitude,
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


def _layer_rotation(config: ModelConfig, family: Family) -> tuple[Rotation, int] | None:
    if (mode := config.tell(family.rope)) == NO_ROPE:
        return None
    settings = _Settings(config, family)
    if not isinstance(settings.kind, str) or settings.kind not in _KINDS:
        raise BadValueError("rope_type", f"must be one of {', '.join(_KINDS)}, not {settings.kind!r}")
    if "mrope_section" in settings.values:
        raise BadValueError("mrope_section", "is not read from a config; give mode and sections as keywords instead")
    head_dim = integer("head_dim", config.tell(family.head_dim), 2, MAX_HEAD_DIM)
    rotated = config.tell(family.rotated) or head_dim * settings.number(_SHARE, 1.0)
    if not 2 <= rotated < head_dim + 1 or (n_dims := int(rotated)) % 2:
        raise BadValueError(
            "head_dim", f"× partial_rotary_factor must be even and from 2 to {head_dim}, not {rotated:g}"
        )
    plain = Rotation(mode=mode, n_dims=n_dims, freq_base=settings.number("rope_theta", 10000.0))
    return dataclasses.replace(plain, **_KINDS[settings.kind](settings, n_dims, plain)), head_dim


def read_hf_config(given: Mapping[str, Any]) -> tuple[Rotation, int]:
    """The rotation of every layer that has one, and its head_dim. A config that names no family is read as Llama's."""
    config, family = read_config(given)
    if not config.model_type:
        family = Family(layers=1)
    if family is None or family.rope == UNTOLD_ROPE:
        raise BadValueError("model_type", f"is {config.model_type!r}, whose RoPE is not known. {_AS_LLAMA}")
    layers = config.tell(family.layers) if family.described is not False else 1
    facts: tuple[Any, ...] = family.rope, family.head_dim, family.full_attention, family.base_key, family.scaled
    one_of_each = {tuple(map(layer.tell, facts)): layer for layer in map(config.at, range(layers))}
    found = {_layer_rotation(layer, family) for layer in one_of_each.values()}
    rotations = [each for each in found if each]
    if not rotations:
        raise BadValueError("model_type", f"is {config.model_type!r}, and this model has no RoPE")
    if len(rotations) > 1:
        raise BadValueError("rope_parameters", f"{_BY_LAYER}: the layers of this {config.model_type} turn differently")
    return rotations[0]


def layer_rope_step(config: ModelConfig, family: Family) -> dict[str, Any] | None:
    """One layer's RoPE as a step of an epilogue, or None if the layer has none."""
    if (found := _layer_rotation(config, family)) is None:
        return None
    rotation, head_dim = found
    step = {"op": "rope", "head_dim": head_dim}
    if not rotation.long_context:
        changed = {key: value for key in ROPE_KEYWORDS if (value := getattr(rotation, key)) != getattr(Rotation, key)}
        return step | {"mode": rotation.mode, "freq_base": rotation.freq_base} | changed
    # No keyword says how it changes with the length, so the step holds a config of this layer alone.
    if rotation.mode != "neox":
        raise BadValueError("rope_type", "changes with the length, which a step can say only for neox pairs")
    settings = _Settings(config, family)
    section = {key: settings.values[key] for key in _LONG_CONTEXT_KEYS if key in settings.values}
    section |= {"rope_type": settings.kind, "rope_theta": rotation.freq_base}
    if rotation.n_dims != head_dim:
        section[_SHARE] = (2 * rotation.pairs(head_dim) + 0.5) / head_dim  # the width is rounded down
    return step | {"hf_config": {"head_dim": head_dim, "rope_parameters": section}}

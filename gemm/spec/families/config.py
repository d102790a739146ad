"""A config.json's values, checked, over the defaults that published configs omit."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from ..checks import INT32_RANGE, real
from ..errors import BadValueError

MAX_LAYERS = 1024
_NUMBERS = (int, float, np.integer)

T = TypeVar("T")
Rule: TypeAlias = T | Callable[["ModelConfig"], T]  # a fact, or how it follows from a config and a layer


@functools.cache
def _defaults() -> dict[str, dict[str, Any]]:
    """Written by `python -m bench.families defaults`."""
    return json.loads(resources.files(__package__).joinpath("defaults.json").read_text())


@dataclass(frozen=True)
class ModelConfig:
    """As one layer sees it. As in transformers, a null turns a default off."""

    given: Mapping[str, Any]
    model_type: str = ""
    is_part: bool = False  # of a multimodal model's config
    layer: int = 0
    defaulted: dict[str, Any] = field(default_factory=dict)  # the sizes that were asked for and not given

    @property
    def defaults(self) -> Mapping[str, Any]:
        return _defaults().get(self.model_type, {})

    def at(self, layer: int) -> Self:
        return dataclasses.replace(self, layer=layer)

    def tell(self, rule: Rule[T]) -> T:
        return rule(self) if callable(rule) else rule

    def get(self, *keys: str) -> Any:
        """The value of the first of these names for one thing, or None."""
        return self._find(keys)[1]

    def text(self, *keys: str) -> str:
        value = self.get(*keys)
        return "" if value is None else str(value).strip().lower()

    def flag(self, *keys: str) -> bool:
        key, value = self._find(keys)
        if value not in (None, True, False):
            raise BadValueError(key, f"must be true or false, not {value!r:.40}")
        return bool(value)

    def ratio(self, key: str) -> float:
        if (value := real(key, self.get(key))) > 1e6:
            raise BadValueError(key, f"must be at most a million, not {value:g}")
        return value

    def size(self, *keys: str, default: int | None = None, low: int = 1, high: int = INT32_RANGE[1]) -> int:
        key, value = self._find(keys)
        if value is None:
            if default is None:
                raise BadValueError.saying(keys[0], f"the config has no {keys[0]}")
            return default
        if isinstance(value, list):
            value = self.entry(key)
        if isinstance(value, bool) or not isinstance(value, _NUMBERS) or not low <= value <= high or value % 1:
            raise BadValueError(key, f"must be a whole number from {low} to {high}, not {value!r:.40}")
        if key not in self.given and key not in self._overrides():
            self.defaulted[key] = value
        return int(value)

    def items(self, *keys: str) -> list[Any] | None:
        key, value = self._find(keys)
        if value is not None and not isinstance(value, list):
            raise BadValueError(key, f"must be a list, not {value!r:.40}")
        return value

    def entry(self, *keys: str) -> Any:
        """This layer's item of a list that has one for each layer; None without the list."""
        if not (values := self.items(*keys)):
            return None
        if self.layer >= len(values):
            raise BadValueError(self._find(keys)[0], f"has {len(values)} items, and so none for layer {self.layer}")
        return values[self.layer]

    def _overrides(self) -> Mapping[str, Any]:
        """transformers pads the layers' numbers with zeros, to the width of the largest."""
        by_layer = self.given.get("per_layer_config")
        if isinstance(by_layer, Mapping):
            for width in range(1, 5):
                if isinstance(own := by_layer.get(f"{self.layer:0{width}}"), Mapping):
                    return own
        return {}

    def _find(self, keys: tuple[str, ...]) -> tuple[str, Any]:
        for values in (self._overrides(), self.given):
            for key in keys:
                if values.get(key) is not None:
                    return key, values[key]
        for key in keys:
            if key in self.defaults and key not in self.given:
                return key, self.defaults[key]
        return keys[0], None

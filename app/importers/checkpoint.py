"""A checkpoint. Its header gives each weight's shape and type, and its family's row the steps that follow them."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from gemm.spec import BadValueError
from gemm.spec.families import UNTOLD_ROPE, Family, ModelConfig, read_config

from . import hf_config
from . import module_names as names
from .blocks import Weight
from .family_steps import steps_after
from .listing import Listing, MissingDimensionsError
from .safetensors_header import Tensor
from .stored_weights import StoredWeight, stored_weights
from .transformer import BIAS, Projection, add_passes

_ROLES = {"qkv": "qkv", "q": "q", "k": "k", "o": "out", "gate": "gate", "up": "up", "down": "out"}
_EACH_ONCE = "each matrix is taken to be the weight of one product for each token, and only its bias is timed with it."


def read(tensors: Mapping[str, Tensor], given: dict[str, Any] | None, listing: Listing) -> None:
    """`given` is the checkpoint's config.json, if there is one."""
    config, family = read_config(given or {})
    weights = list(stored_weights(tensors, _packed_bits(given or {})))
    packed = next((weight.name for weight in weights if not weight.shape), None)
    if given and family and config.tell(family.described) and (packed or family.reuses_layers):
        why = "the sizes of its packed weights" if packed else "how often each weight is used"
        listing.note(f"The checkpoint's header does not tell {why}, so its config.json was read instead.")
        hf_config.read(given, listing)
        return
    _Checkpoint(weights, given, config, family, listing).add()


def _packed_bits(given: dict[str, Any]) -> int:
    """0 unless all packed weights have one width."""
    found: set[str] = set()
    for key in ("quantization_config", "quantization"):
        found.update(re.findall(r"'(?:bits|w_bit)': (\d)\b|'weights': \{[^{}]*'num_bits': (\d)\b", str(given.get(key))))
    widths = {int("".join(each)) for each in found}
    return widths.pop() if len(widths) == 1 else 0


class _Checkpoint:
    def __init__(
        self, weights: list[StoredWeight], given: dict[str, Any] | None, config: ModelConfig, family: Family | None,
        listing: Listing,
    ) -> None:  # fmt: skip
        self.config, self.listing = config, listing
        self.multimodal = config.is_part or "vision_config" in config.given
        self.weights = [weight for weight in weights if not self._is_in_tower(weight)]
        self.known = family is not None and config.tell(family.described)
        self.family = family if family and self.known else Family(rope=UNTOLD_ROPE)
        self.words = min((each for each in self.weights if names.WORDS.search(each.name)), default=None, key=_shortest)
        self.kind = self.family.kind if self.known else self._kind_by_names()
        self.assumed: tuple[str, ...] = ()
        if given is None:
            self.assumed = (f"The file comes without its config.json and any other shards, so {_EACH_ONCE}",)
        elif not self.known:
            self.assumed = (f"{hf_config.unknown_family(config)}, so {_EACH_ONCE}",)
        if omitted := config.tell(self.family.omits):
            listing.skip("every layer", omitted, "their rows are not the tokens")

    def add(self) -> None:
        projections: list[Projection] = []
        for name, same in sorted(self._by_module().items(), key=lambda item: names.place(item[0])):
            if reason := self._why_left_out(same[0]):
                self.listing.skip(f"tensor {name}", re.sub(r"\.[0-9]+\.", ".N.", name), reason, count=len(same))
            elif self._is_run(name):
                projections.append(self._projection(dataclasses.replace(same[0], name=name), len(same)))
        masked = "ForMaskedLM" in str(self.config.get("architectures"))
        has_head = masked if self.kind == "encoder" else self.config.tell(self.family.has_head)
        tied = has_head and not any(names.HEAD.search(each.name) for each in projections)
        if tied and self.words and len(self.words.shape) == 2:
            bias = self.words.shape[0] * self.config.tell(self.family.head_bias)
            projections.append(self._projection(dataclasses.replace(self.words, name="lm_head", bias=bias), 1))
        elif tied and self.known:
            self.listing.skip("lm_head", "lm_head", "the checkpoint has neither it nor a table of words")
        if projections:
            width = sum(each.k for each in projections if names.ends_attention(each.name) and each.rows != "decode")
            projections = _named_as_in_config(projections) if self.known else projections
            add_passes(self.listing, projections, width, decodes=self.kind != "encoder")

    def _is_in_tower(self, weight: StoredWeight) -> bool:
        if found := self.multimodal and names.TOWER.search(weight.name):
            self.listing.skip(f"tensor {weight.name}", "the image and sound models", "only the text model is read")
        return bool(found)

    def _kind_by_names(self) -> str:
        stacks = {stack for each in self.weights for stack in ("encoder", "decoder") if f"{stack}." in each.name}
        if stacks == {"encoder", "decoder"} and any(names.CROSS_KV.search(each.name) for each in self.weights):
            return "encoder_decoder"
        has_words = self.words or any(names.HEAD.search(each.name) for each in self.weights)
        return "decoder" if has_words and "encoder" not in stacks else "encoder"

    def _by_module(self) -> dict[str, list[StoredWeight]]:
        """The experts of a layer go together."""
        modules: dict[str, list[StoredWeight]] = {}
        for weight in self.weights:
            if not (names.WORDS.search(weight.name) or names.OTHER_TABLE.search(weight.name)):
                modules.setdefault(names.EXPERT_NUMBER.sub("", weight.name), []).append(weight)
        return modules

    def _why_left_out(self, weight: StoredWeight) -> str:
        if not weight.shape:
            return "it is packed, and the header does not tell its sizes; give the model's folder"
        if len(weight.shape) > 3 or (len(weight.shape) == 3 and not names.EXPERTS.search(weight.name)):
            return "it is not the weight of a plain product"
        layer = names.layer_of(weight.name)
        if (
            self.known
            and self.kind == "decoder"
            and layer is not None
            and layer >= self.config.tell(self.family.layers)
        ):
            return "its layer is past the config's last one"
        return names.why_left_out(weight.name)

    def _is_run(self, name: str) -> bool:
        """Some checkpoints keep K and V for layers that take them from another."""
        part = names.part_of(name)
        return part not in ("k", "v") or part in self.config.at(names.layer_of(name) or 0).tell(self.family.projects)

    def _projection(self, stored: StoredWeight, copies: int) -> Projection:
        name, layer = stored.name, self.config.at(names.layer_of(stored.name) or 0)
        n, k = self._sizes(stored)
        count = stored.shape[0] if len(stored.shape) == 3 else copies
        routed = (count, min(count, self._experts_used(layer))) if count > 1 else (1, 1)
        weight = Weight(name, n, k, self._role(name, layer), bool(stored.bias))
        steps = steps_after(weight, layer, self.family, self.listing) if self.known else BIAS * weight.bias
        return Projection(name, n, k, steps, stored.type, self._rows(name), routed, self.assumed)

    def _role(self, name: str, layer: ModelConfig) -> str:
        if names.layer_of(name) is None:
            return "gate" if names.BEFORE_HEAD.search(name) else ""
        role = _ROLES.get(names.part_of(name), "")
        if role == "out" and names.EXPERTS.search(name):  # their results are weighted and summed first
            return ""
        partly_turned = self.family.attention_gate == "in_q" or layer.tell(self.family.mixer) == "latent_attention"
        return "qkv" if role == "q" and partly_turned else role

    def _sizes(self, stored: StoredWeight) -> tuple[int, int]:
        """GPT-2's layers, and some families' stacked experts, are stored as [K, N]."""
        n, k = stored.shape[-2:]
        if stored.bias in (n, k):
            return (n, k) if stored.bias == n else (k, n)
        if len(stored.shape) == 3 and self.words and self.words.shape:
            hidden, last = self.words.shape[-1], names.part_of(stored.name) == "down"
            if (n if last else k) != hidden and (k if last else n) == hidden:
                return k, n
        return n, k

    def _rows(self, name: str) -> str:
        if self.kind == "encoder_decoder":
            return (
                "decode"
                if ("decoder." in name or names.HEAD.search(name)) and not names.CROSS_KV.search(name)
                else "prompt"
            )
        return "logits" if names.HEAD.search(name) or names.BEFORE_HEAD.search(name) else "tokens"

    def _experts_used(self, layer: ModelConfig) -> int:
        try:
            return layer.tell(self.family.experts.used)
        except BadValueError:
            if used := self.listing.value("experts_per_token", required=False):
                return used
        missing = ["experts_per_token"] + ["tokens"] * (not self.listing.values("tokens"))
        raise MissingDimensionsError(missing, "a header does not tell how many experts a token goes through")


def _named_as_in_config(projections: list[Projection]) -> list[Projection]:
    """A bundle's C names come from these, so they must not depend on whether the checkpoint was at hand.

    Modules that would share a name keep their own.
    """
    wanted = [names.as_in_config(each.name) for each in projections]
    takers = Counter(wanted)
    return [
        dataclasses.replace(each, name=name) if takers[name] == 1 else each
        for each, name in zip(projections, wanted, strict=True)
    ]


def _shortest(weight: StoredWeight) -> int:
    return len(weight.name)

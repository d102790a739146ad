"""A Hugging Face config.json. It gives sizes only, so the layers follow from the row of the model's family."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from gemm.spec import BadValueError
from gemm.spec.families import BART, UNTOLD_ROPE, Experts, Family, ModelConfig, read_config, rules

from . import blocks
from .blocks import BLOCKS, Weight
from .family_steps import steps_after
from .listing import Listing, type_name
from .refusals import unreadable
from .text import printable
from .transformer import Projection, add_passes

_INNER = rules.size("intermediate_size", "n_inner", "d_ff", "ffn_dim", "ffn_hidden_size", "hidden_dim")
_EXPERT_INNER = rules.size("moe_intermediate_size", default=_INNER)
_HAS_EXPERTS = rules.has("num_local_experts", "num_experts", "n_routed_experts")
_LIKE_LLAMA = Family(
    rope=UNTOLD_ROPE,
    inner=_INNER,
    mixer=rules.when(rules.has("kv_lora_rank"), "latent_attention", "attention"),
    feed_forward=rules.when(
        rules.both(_HAS_EXPERTS, rules.from_layer(rules.optional("first_k_dense_replace"))), "experts", "mlp"
    ),
    experts=Experts(inner=_EXPERT_INNER, shared=rules.times(rules.optional("n_shared_experts"), _EXPERT_INNER)),
)
_LIKE_BART = BART.but(inner=rules.size("encoder_ffn_dim", default=_INNER))


def read(given: dict[str, Any], listing: Listing) -> None:
    if "weight_map" in given:
        raise unreadable("the file is a checkpoint's index, which has no sizes: give its folder")
    config, family = read_config(given)
    assumed: tuple[str, ...] = ()
    if family is None:
        if not config.get(*rules.HIDDEN_KEYS):
            raise BadValueError.saying(
                "hidden_size", "the config has no hidden_size; only transformers are read from a config.json"
            )
        like, family = ("BART", _LIKE_BART) if config.flag("is_encoder_decoder") else ("Llama", _LIKE_LLAMA)
        assumed = (f"{unknown_family(config)}, so its layers are taken to be like {like}'s, and no RoPE is timed.",)
    elif not config.tell(family.described):
        raise BadValueError.saying(
            "model_type",
            f"the config of this {config.model_type} model does not tell us its weights. Give its checkpoint: "
            "its folder, or its name on the Hub",
        )
    projections = list(_Model(config, family, listing, _weight_type(given, config), assumed).projections())
    note_other_parts(given, config, family, listing)
    if config.defaulted:
        values = ", ".join(f"{key} = {value}" for key, value in config.defaulted.items())
        listing.note(f"The config omits sizes, so the defaults of {config.model_type} hold: {values}.")
    width = sum(each.k for each in projections if each.name.endswith(".o") and not each.name.startswith("decoder"))
    add_passes(listing, projections, width, decodes=family.kind != "encoder")


def unknown_family(config: ModelConfig) -> str:
    if not config.model_type:
        return "The config names no model type"
    return f"The model type {printable(config.model_type, 60)!r} is not a known one"


def note_other_parts(given: dict[str, Any], config: ModelConfig, family: Family, listing: Listing) -> None:
    for part in ("vision_config", "audio_config"):
        if given.get(part) is not None:
            listing.skip(part, part, "only the text model is read")
    if config.given.keys() & {"patch_size", "num_mel_bins", "conv_dim"}:
        listing.skip("the input", "convolutions before the first layer", "the config is read for its layers only")
    if omitted := config.tell(family.omits):
        listing.skip("every layer", omitted, "their rows are not the tokens")
    if config.flag("add_cross_attention"):
        listing.skip("every layer", "cross-attention", "the config does not describe the encoder")


def _weight_type(given: dict[str, Any], config: ModelConfig) -> str:
    whole = dataclasses.replace(config, given=given | {k: v for k, v in config.given.items() if v is not None})
    if isinstance(quantized := whole.get("quantization_config"), dict):
        bits = f"{quantized['bits']}-bit " if "bits" in quantized else ""
        return printable(f"{bits}{quantized.get('quant_method', 'quantized form')}", 40)
    return type_name(whole.text("dtype", "torch_dtype") or "float32")


@dataclasses.dataclass(frozen=True)
class _Model:
    config: ModelConfig
    family: Family
    listing: Listing
    weight_type: str
    assumed: tuple[str, ...]

    def projections(self) -> Iterator[Projection]:
        config, family = self.config, self.family
        if family.kind == "encoder_decoder":
            yield from self._encoder_and_decoder()
            return
        yield from self._project("", self._blocks(config, family.inputs), config)
        for index in range(config.tell(family.layers)):
            layer = config.at(index)
            names = (self._mixer(layer), family.feed_forward, *family.extras)
            yield from self._project(f"layers.{index}.", self._blocks(layer, names), layer)
        yield from self._project("", self._head(), config, "logits")

    def _mixer(self, layer: ModelConfig) -> str:
        kind = str(layer.entry("layer_types") or "attention") if self.assumed else "attention"
        if "attention" not in kind or "linear" in kind:
            self.listing.skip(f"layer {layer.layer}", f"{kind} layers", "only their feed-forward part is read")
            return ""
        return layer.tell(self.family.mixer)

    def _blocks(self, config: ModelConfig, names: Iterable[Any]) -> Iterator[Weight]:
        for name in filter(None, map(config.tell, names)):
            yield from BLOCKS[name](config, self.family)

    def _head(self) -> Iterator[Weight]:
        config, family = self.config, self.family
        if not config.tell(family.has_head):
            return
        width = config.tell(family.embedding) or rules.hidden(config)
        if family.kind == "encoder":
            if "ForMaskedLM" not in str(config.get("architectures")):
                return
            if not family.masked_head:
                self.listing.skip("architectures", "the masked-word head", "only a checkpoint tells its weights")
                return
            yield Weight("lm_head.dense", width, rules.hidden(config), "gate", config.tell(family.mlp_bias))
        yield Weight("lm_head", config.tell(family.vocabulary), width, bias=config.tell(family.head_bias))

    def _encoder_and_decoder(self) -> Iterator[Projection]:
        """The prompt goes through the encoder, and gives each decoder layer its keys and values once."""
        config, family = self.config, self.family
        for index in range(config.tell(family.layers)):
            yield from self._project(f"encoder.{index}.", self._blocks(config, ("attention", "mlp")), config, "prompt")
        inner = config.size("decoder_ffn_dim", default=config.tell(family.inner))
        for index in range(rules.decoder_layer_count(config)):
            name = f"decoder.{index}."
            yield from self._project(name, blocks.attention(config, family), config, "decode")
            for weight in blocks.attention(config, family):
                rows = "prompt" if weight.name in ("k", "v") else "decode"
                yield from self._project(f"{name}cross_", [weight], config, rows)
            yield from self._project(name, blocks.mlp(config, family, inner), config, "decode")
        yield from self._project("", self._head(), config, "decode")

    def _project(
        self, prefix: str, weights: Iterable[Weight], config: ModelConfig, rows: str = "tokens"
    ) -> Iterator[Projection]:
        for each in weights:
            steps = steps_after(each, config, self.family, self.listing)
            yield Projection(
                prefix + each.name, each.n, each.k, steps, self.weight_type, rows, each.experts, self.assumed
            )

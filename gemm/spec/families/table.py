"""Every family's row, by its `model_type`."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from ..errors import BadTypeError, BadValueError
from .config import ModelConfig
from .decoders import DECODERS
from .encoders import ENCODERS
from .row import NO_ROPE, UNTOLD_ROPE, Family

# These are known to differ from every row above, so they must not be taken for Llama. A checkpoint gives their weights.
_UNLIKE = Family(described=False, rope=UNTOLD_ROPE)
_UNDESCRIBED: dict[str, Family] = {
    "doge flint gte higgs_audio_v2 hrm_text lara_mini minimax moshi": _UNLIKE.but(rope="neox"),
    "olmo_hybrid recurrent_gemma": _UNLIKE.but(rope="neox"),
    "beam blt csm embedding_gemma2_text ergo hy_v4 hy_v4_vl_text idefics inkling_text jetmoe laguna lfm3": _UNLIKE,
    "mimo_v2_flash minimax_m3_vl_text modernbert-decoder muse_glimmer_text muse_spark_text nanochat neomme": _UNLIKE,
    "openai_privacy_filter deepseek_v32 glm_moe_dsa longcat_flash": _UNLIKE,
    "convbert git lilt luke markuplm roc_bert visual_bert vits voxtral_encoder": _UNLIKE.but(rope=NO_ROPE),
    "nllb-moe pegasus_x switch_transformers": _UNLIKE.but(rope=NO_ROPE),
}

FAMILIES: dict[str, Family] = {
    name: row for table in (DECODERS, ENCODERS, _UNDESCRIBED) for names, row in table.items() for name in names.split()
}


def _model_type(given: Mapping[str, Any]) -> str:
    return unicodedata.normalize("NFKC", str(given.get("model_type") or "")[:100]).strip(" .\t").lower()


def read_config(given: Mapping[str, Any]) -> tuple[ModelConfig, Family | None]:
    """The config of a model, or of a multimodal one's text part, and its family's row if there is one."""
    if not isinstance(given, Mapping):
        raise BadTypeError("config", f"must be a dict, not {type(given).__name__}")
    config = ModelConfig(given, _model_type(given))
    if isinstance(part := given.get("text_config"), Mapping):
        implied = config.model_type and f"{config.model_type}_text"
        config = ModelConfig(part, _model_type(part) or implied, is_part=True)
    for key in config.given:  # a default must not stand in for a key that is only misspelt
        if (meant := str(key).strip().lower()) != key and meant in config.defaults and meant not in config.given:
            raise BadValueError.saying(meant, f"the config has {key!r}, which must be spelt {meant}")
    return config, FAMILIES.get(config.model_type)

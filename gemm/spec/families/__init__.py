"""What only a model's family tells: one row for each `model_type` of Hugging Face."""

from . import rules
from .config import MAX_LAYERS, ModelConfig
from .encoders import BART
from .row import NO_ROPE, UNTOLD_ROPE, Experts, Family
from .table import FAMILIES, read_config

__all__ = [
    "BART", "FAMILIES", "MAX_LAYERS", "NO_ROPE", "UNTOLD_ROPE", "Experts", "Family", "ModelConfig", "read_config",
    "rules",
]  # fmt: skip

"""Blocking rules, the cost model and the roofline: pure arithmetic."""

from . import arm_gemm
from .choose import RULES, checked_overrides, choose, describe, tile_of
from .cost import estimate
from .prediction import Prediction, predict, predict_beside
from .rates import Rates, nominal_rates
from .roofline import Roofline
from .row_classes import refit, row_class
from .traffic import Traffic
from .values import MOST_THREADS, Plan, Tile, ceil_div, round_up

__all__ = [
    "MOST_THREADS", "RULES", "Plan", "Prediction", "Rates", "Roofline", "Tile", "Traffic", "arm_gemm", "ceil_div",
    "checked_overrides", "choose", "describe", "estimate", "nominal_rates", "predict", "predict_beside", "refit",
    "round_up", "row_class", "tile_of",
]  # fmt: skip

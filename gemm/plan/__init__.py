"""Blocking rules and the cost model: pure arithmetic."""

from .choose import RULES, checked_overrides, choose, describe, tile_of
from .row_classes import refit, row_class
from .values import Plan, Tile

__all__ = ["RULES", "Plan", "Tile", "checked_overrides", "choose", "describe", "refit", "row_class", "tile_of"]

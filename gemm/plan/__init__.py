"""Blocking rules and the cost model: pure arithmetic."""

from .choose import RULES, checked_overrides, choose, describe, tile_of
from .values import Plan, Tile

__all__ = ["RULES", "Plan", "Tile", "checked_overrides", "choose", "describe", "tile_of"]

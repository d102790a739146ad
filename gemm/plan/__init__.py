"""Blocking rules and the cost model: pure arithmetic."""

from .choose import RULES, checked_overrides, choose, describe, tile_of
from .values import Plan, Problem, Tile

__all__ = ["RULES", "Plan", "Problem", "Tile", "checked_overrides", "choose", "describe", "tile_of"]

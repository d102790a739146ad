"""Tunes all shapes of a model in one job: `search` finds the winners, and `conclude` times the model with them.

Both take and give JSON values, so a fleet can give each of several like workers a share of the search.
"""

from typing import Any

from ..control import Control
from .conclusion import conclude
from .search import search


def tune_model(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    """With `share: [i, n]` in the payload, only that part of the search; with `searched: [parts]`, only the rest."""
    payload = dict(payload)
    share, searched = payload.pop("share", None), payload.pop("searched", None)
    if share:
        return search(payload, control, *share)
    return conclude(payload, searched or [search(payload, control)], control)

"""The sentences that end a model's tuning."""

from gemmtune.schemas.tune import Interval
from gemmtune.tasks.model.conclusion import _times


def test_a_ratio_has_an_interval_only_from_enough_rounds():
    ratio = Interval(median=2, low=1.5, high=2.5)
    assert [_times(ratio, rounds) for rounds in (5, 6)] == ["2.00× (no interval yet)", "2.00× (1.50 to 2.50)"]

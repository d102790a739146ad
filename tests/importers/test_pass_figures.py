"""A model's result says only what was shown, and its figures agree."""

import numpy as np
import pytest

from gemmtune.tasks import run_task
from gemmtune.tasks.control import Control
from gemmtune.tasks.model.figures import PassFigures

ORDER, SCALE, COUNTS = np.array([0, 1, 0, 2]), np.array([3.0, 1.0, 3.0, 2.0]), [6, 1, 2]


def figures_of(changed, gain, rounds=20):
    """Each call is noisy, and every one seems `gain` times as fast after."""
    before, after = np.random.default_rng(0).lognormal(0, 0.1, (2, rounds, len(ORDER))) * [1, 5, 1, 2]
    return PassFigures(ORDER, SCALE, changed, gain * before, after)


@pytest.mark.parametrize(
    ("changed", "gain", "rounds", "finding"),
    [
        (set(), 1.5, 20, "no plan changed"),
        ({1}, 1.5, 20, "faster"),
        ({0, 2}, 0.6, 20, "slower"),
        ({0, 1, 2}, 1, 20, "within the noise"),
        ({1}, 1.5, 3, "too few rounds to tell"),
    ],
)
def test_ratios_shares_and_times_agree(changed, gain, rounds, finding):
    figures = figures_of(changed, gain, rounds)
    assert figures.finding == finding
    assert figures.speedup.low <= figures.speedup.median <= figures.speedup.high
    assert figures.speedup.median == pytest.approx(figures.before_s / figures.after_s)
    for time in ("before_s", "after_s"):
        assert np.dot(COUNTS, [own[time] for own in figures.shapes.values()]) == pytest.approx(getattr(figures, time))
    for index, own in figures.shapes.items():
        assert own["share"] == pytest.approx(COUNTS[index] * own["after_s"] / figures.after_s)
        assert (own["before_s"] != own["after_s"]) == own["changed"] == (index in changed)


def test_too_little_time_is_said_and_no_gain_is_claimed():
    shapes = [{"m": 64, "n": 256, "k": 256, "count": 2}, {"m": 1, "n": 16, "k": 16}]
    result = run_task("tune_model", {"shapes": shapes, "budget_s": 1e-6, "threads": 1}, Control())
    [timed] = result["passes"]
    assert [shape["changed"] for shape in result["shapes"]] == [False, False]
    assert (timed["before_s"], timed["speedup"]) == (timed["after_s"], {"median": 1, "low": 1, "high": 1})
    assert all(text in " ".join(result["summary"]) for text in ("no plan changed", "too little time", "did not reach"))

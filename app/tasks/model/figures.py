"""A pass's timings as figures that agree: its time is the sum of its shapes', and its speed-up is before ÷ after."""

from collections.abc import Set

import numpy as np

from gemm.tune import Speedup

CONFIDENCE = 0.95


class PassFigures:
    """`before` and `after` hold the seconds of each call in each round.

    `order` has each call's shape, and `scale` how many calls it stands for. Only the shapes whose plans `changed`
    count towards the speed-up: what any other gained or lost is noise.
    """

    def __init__(
        self, order: np.ndarray, scale: np.ndarray, changed: Set[int], before: np.ndarray, after: np.ndarray
    ) -> None:
        indices = sorted(set(order.tolist()))
        calls = np.array([scale * (order == index) for index in indices]).T
        old, new = before @ calls, after @ calls  # by round and shape
        ratios = np.where([index in changed for index in indices], old / new, 1)
        shares = np.median(new, axis=0) / np.median(new, axis=0).sum()
        gains = np.median(ratios, axis=0)

        self.after_s = float(np.median(new.sum(axis=1)))
        by_round = 1 + (ratios - 1) @ shares
        seen = Speedup.of(dict.fromkeys(range(len(by_round)), 1), dict(enumerate(by_round.tolist())), CONFIDENCE)
        overall = 1 + float((gains - 1) @ shares)
        self.speedup = Speedup(overall, min(seen.low, overall), max(seen.high, overall), seen.enough_samples)
        self.before_s = self.after_s * overall
        self.finding = _finding(self.speedup) if changed else "no plan changed"

        call_s = self.after_s * shares / calls.sum(axis=0)
        self.shapes = {
            index: {"before_s": seconds * gain, "after_s": seconds, "share": share, "changed": index in changed}
            for index, seconds, gain, share in zip(indices, call_s, gains, shares, strict=True)
        }


def _finding(speedup: Speedup) -> str:
    if not speedup.enough_samples:
        return "too few rounds to tell"
    return "faster" if speedup.faster else "slower" if speedup.slower else "within the noise"

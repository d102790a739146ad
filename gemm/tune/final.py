"""The final: a few plans are timed again, and only these fresh samples decide.

The search picks the luckiest of many candidates, so its own samples flatter its choice.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from gemm.tune.arena import Arena, Budget, Entrant, round_s
from gemm.tune.statistics import Speedup, samples_needed

CONFIDENCE = 0.95  # that all comparisons with one plan hold at once
MAX_ROUNDS = 400
STEP_ROUNDS = 3
OTHERS_PER_CONTENDERS_S = 0.5
AFTER_CANCEL_S = 0.8
LEAST_SHARE = 0.1  # of the budget: what the final may take to conclude, even if compiling used all of it


def _each_of(comparisons: int) -> float:
    """The confidence that each needs, for all to hold at once (Bonferroni)."""
    return 1 - (1 - CONFIDENCE) / max(comparisons, 1)


@dataclass(frozen=True)
class Final:
    default: Entrant  # wins unless another is shown to be faster
    challengers: Sequence[Entrant]
    baselines: Sequence[Entrant]
    steps: Sequence[Entrant]  # on the way from the cost model's plan to a challenger; timed only to explain the gain
    holder: Entrant | None = None  # the winner so far, which takes the default's privilege if it is eligible

    @property
    def compared(self) -> list[Entrant]:
        return list(dict.fromkeys([self.default, *self.challengers, *self.baselines]))

    @property
    def confidence(self) -> float:
        """Of one comparison. A plan with too few samples for any interval takes no share of the risk."""
        return _each_of(sum(len(entrant.final) >= samples_needed(CONFIDENCE) for entrant in self.compared) - 1)

    @property
    def conclusive(self) -> bool:
        """Whether there were enough rounds to show any difference at all."""
        return len(self.default.final) >= samples_needed(self.confidence)

    def speedup(self, entrant: Entrant, over: Entrant) -> Speedup:
        return Speedup.of(entrant.final, over.final, self.confidence)

    def play(self, arena: Arena, budget: Budget) -> None:
        """Who is timed how often never depends on the final's own samples, which would void the intervals."""
        contenders = [self.default, *self.challengers]
        needed = samples_needed(_each_of(len(self.compared) - 1))
        # The others are timed as often as their figures need, and beyond that with a small share of the time.
        least_rounds = dict.fromkeys(self.steps, STEP_ROUNDS) | dict.fromkeys(self.baselines, needed)
        others = [entrant for entrant in least_rounds if entrant not in contenders]
        share = OTHERS_PER_CONTENDERS_S * round_s(contenders) / round_s(others) if others else 0
        end_s, least_end_s = budget.total_s, budget.spent_s() + LEAST_SHARE * budget.total_s
        for number in range(len(self.default.final), MAX_ROUNDS):
            if arena.cancelled:
                end_s = min(end_s, budget.spent_s() + AFTER_CANCEL_S)
            left_s = (end_s if number >= needed or arena.cancelled else max(end_s, least_end_s)) - budget.spent_s()
            if number and (left_s < round_s(contenders) or (arena.cancelled and number >= 2 * needed)):
                break
            due = [entrant for entrant in others if len(entrant.final) < max(least_rounds[entrant], share * number)]
            if number and left_s < max(needed - number, 1) * round_s(contenders) + round_s(due):
                due = []
            for entrant, seconds in arena.round(contenders + due).items():
                entrant.final[number] = seconds

    def winner(self, eligible: Sequence[Entrant]) -> Entrant:
        """The fastest of those that are shown to beat the holder or the default, or else that one."""
        contenders = [self.default, *self.challengers]
        levels = {
            number: statistics.fmean(math.log(entrant.final[number]) for entrant in contenders)
            for number in self.default.final
        }

        def score(entrant: Entrant) -> float:
            return statistics.median(math.log(seconds) - levels[number] for number, seconds in entrant.final.items())

        def best_over(holder: Entrant) -> Entrant:
            return min((e for e in eligible if self.speedup(e, holder).faster), key=score, default=holder)

        # The second step is for a baseline that beats the first step's choice on the rounds that the two share.
        return best_over(best_over(self.holder if self.holder and self.holder in eligible else self.default))

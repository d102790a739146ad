"""The search: heats of new candidates against the leaders, a play-off among the best, then the final.

A shared machine's speed drifts by more than good plans differ. So a sample counts only as a ratio to the leaders'
samples of the same round.
"""

import contextlib
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence

from gemm.plan.values import Plan
from gemm.tune.arena import SLOW_CALL_S, Arena, Budget, Entrant, Prepare, Progress, round_s
from gemm.tune.final import Final
from gemm.tune.space import CODE_FIELDS, Space, code_of

HEAT_SIZE = 7
PLAYOFF_SIZE = 12
SEEDS_SHARE = 0.4  # of the search's time
PLAYOFF_SHARE = 0.2
COMPILE_SHARE = 0.5
CHEAP_SHARE = 0.01  # of the budget: a baseline whose sample takes less is timed however late it is
COMPILE_S = 0.1  # new code takes about this long, unless it is cached
HOPELESS = 3.0  # times the default's predicted time: not worth a compile
FAR_BEHIND = 1.12  # times the leader's measured time: not worth more samples
LUCK_ROUNDS = 15  # over which the default's own noise is averaged out
FINAL_SAMPLES = 70  # an interval takes about ten rounds, of up to seven plans

ProgressHook = Callable[[Progress], object]


class Search:
    """One tuning. `run` returns the final, which holds the samples that decide."""

    def __init__(self, space: Space, prepare: Prepare, budget: Budget, progress: ProgressHook | None = None) -> None:
        self.space = space
        self.budget = budget
        self.arena = Arena(prepare, budget, self._report)
        self.baselines = space.baselines()
        self.untried: dict[Plan, str] = {}  # candidates that were never run, and why
        self.interrupted = False
        self.is_sweep = False
        self._progress = progress
        self._phase = "search"
        self._ranking: list[Entrant] = []  # of the entrants that may win, best first
        self._built: dict[tuple[object, ...], float] = {}  # seconds that each piece of code took
        self._jitter = [0.03]  # how far the leaders' samples fell from their scores, as logarithms
        self._drifts: list[float] = []  # how much slower than their scores they were, in each round
        self._luck: list[float] = []  # how much more drift the anchors showed than the default, in each round
        self._neighbours: dict[Plan, Iterator[Plan]] = {}
        self._grids: dict[Plan, list[Plan]] = {}
        self._search_s = self._end_s = self._default_s = 0.0

    def run(self, *, sweep: bool = False, holder: Plan | None = None) -> Final:
        """`holder` is the winner so far. Ctrl-C cancels and sets `interrupted`; a second one stops at once."""
        default = self._admit(self.space.default)
        if default.dropped:
            raise RuntimeError(f"the default plan, on {default.plan.kernel}, cannot be timed: {default.dropped[1]}")
        self._default_s = default.call_s
        default.note(math.log(default.call_s))
        self._ranking = [default]
        left_s = self.budget.left_s()
        self._search_s = left_s - min(max(FINAL_SAMPLES * default.sample_s, 0.25 * left_s), 0.55 * left_s)
        with self._cancel_on_interrupt():
            self._explore(sweep, [holder] if holder else [])
        self._phase = "final"
        while not default.final:  # again if Ctrl-C came before the first round ended
            with self._cancel_on_interrupt():
                final = self._line_up(default, holder)
                final.play(self.arena, self.budget)
        return final

    @contextlib.contextmanager
    def _cancel_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self.interrupted:
                raise
            self.interrupted = self.arena.cancelled = True

    def _explore(self, sweep: bool, hints: Sequence[Plan]) -> None:
        start_s = self.budget.spent_s()
        self._end_s = start_s + self._search_s
        heats_end_s = self._end_s - PLAYOFF_SHARE * self._search_s
        seeds = self.space.seeds()
        self.untried |= dict.fromkeys(seeds, "the budget ran out")
        waiting = iter([*map(self.space.vary, hints), *seeds])
        self._heats(lambda: waiting, start_s + SEEDS_SHARE * self._search_s)
        asked = iter(self.space.listed)
        self._heats(lambda: asked, heats_end_s)
        self.is_sweep = sweep
        if sweep:
            grid = self.space.grid(self._ranking[0].plan, fine=True)
            self.untried |= dict.fromkeys(grid, "the budget ran out")
            points = iter(grid)
            self._heats(lambda: points, heats_end_s)
        self._heats(lambda: self._refinements(waiting), heats_end_s)
        self._playoff(self._end_s)

    def _refinements(self, seeds: Iterator[Plan]) -> Iterator[Plan]:
        """Mostly changes to the leader; also to the best plan on another kernel, and seeds that had to wait."""
        leader = self._ranking[0].plan
        rival = next((entrant.plan for entrant in self._ranking if entrant.plan.kernel != leader.kernel), leader)
        for plan in (leader, rival):
            if plan not in self._neighbours:
                self._neighbours[plan] = self.space.around(plan)
        changes = self._neighbours[leader]
        sources = [
            changes,
            self._grid_gaps(leader),
            changes,
            self._crossings(leader),
            changes,
            self._neighbours[rival],
            seeds,
        ]
        while sources:
            for source in list(sources):
                if found := next(filter(self._worth_trying, source), None):
                    yield found
                else:
                    sources.remove(source)

    def _crossings(self, leader: Plan) -> Iterator[Plan]:
        """The leader on the code that did best at its first try, before other changes had helped any."""
        firsts: dict[str, Entrant] = {}
        for entrant in self.arena.entrants.values():
            if entrant.logs:
                firsts.setdefault(entrant.plan.kernel, entrant)
        for first in sorted(firsts.values(), key=lambda entrant: entrant.score)[:3]:
            if first.plan.kernel != leader.kernel:
                yield self.space.vary(leader, **{name: getattr(first.plan, name) for name in CODE_FIELDS})

    def _grid_gaps(self, leader: Plan) -> Iterator[Plan]:
        """The k × n points that no plan on the leader's kernel has covered."""
        seen = {(plan.k_block, plan.n_block) for plan in self.arena.entrants if plan.kernel == leader.kernel}
        if leader not in self._grids:
            self._grids[leader] = self.space.grid(leader, fine=False)
        yield from (plan for plan in self._grids[leader] if (plan.k_block, plan.n_block) not in seen)

    def _worth_trying(self, plan: Plan) -> bool:
        if plan in self.arena.entrants:
            return False
        if code_of(plan) in self._built or plan in self.space.listed:
            return True
        slowdown = self.space.predict(plan) / self.space.predict(self.space.default)
        if slowdown > HOPELESS:
            self.untried[plan] = f"predicted to take {slowdown:.1f} times as long as the default"
        elif sum(self._built.values()) > COMPILE_SHARE * self._search_s or not self._has_time(COMPILE_S, self._end_s):
            self.untried[plan] = "the time for compiling ran out"
        else:
            return True
        return False

    def _has_time(self, seconds: float, until_s: float) -> bool:
        return not self.arena.cancelled and self.budget.spent_s() + seconds < until_s

    def _admit(self, plan: Plan) -> Entrant:
        entrant = self.arena.admit(plan)
        self._built.setdefault(code_of(plan), entrant.compile_s)
        return entrant

    def _heats(self, candidates: Callable[[], Iterable[Plan]], until_s: float) -> None:
        """Run heats until the time or the candidates run out. `candidates` is asked anew for each heat."""
        while True:
            leaders = self._ranking[: 2 if self._ranking[0].call_s >= SLOW_CALL_S else 3]
            newcomers: list[Entrant] = []
            plans = filter(self._worth_trying, candidates())
            while len(newcomers) < HEAT_SIZE and self._has_time(round_s(leaders * 2 + newcomers), until_s):
                if not (plan := next(plans, None)):
                    break
                if (entrant := self._admit(plan)).runner:
                    newcomers.append(entrant)
            if not newcomers:
                return
            self._heat(leaders, newcomers, until_s)

    def _heat(self, leaders: list[Entrant], newcomers: list[Entrant], until_s: float) -> None:
        most_rounds = min(max(int(self._search_s / leaders[0].sample_s / 200), 3), 7)
        # The call that checked a slow plan is as good a sample as any, and many calls cannot be had.
        checked = {entrant: entrant.call_s for entrant in newcomers if leaders[0].call_s >= SLOW_CALL_S}
        first_doubt = 0.05 if checked else 0.5  # one sample drops none but the far behind, if a second is cheap
        running = newcomers
        for rounds in range(1, most_rounds + 1):
            self._round(leaders, running, checked)
            checked = {}
            doubt = 3 * statistics.median(self._jitter[-60:]) / math.sqrt(rounds) + (first_doubt if rounds == 1 else 0)
            best = min(leader.score for leader in leaders)
            running = [entrant for entrant in running if entrant.hope < best + doubt]
            if not running or not self._has_time(round_s(leaders + running), until_s):
                break
        self._ranking = sorted(self._ranking + newcomers, key=lambda entrant: entrant.score)

    def _round(self, anchors: list[Entrant], others: Sequence[Entrant], known: dict[Entrant, float]) -> None:
        """Give each a sample, less the machine's drift, which the anchors show. `known` holds samples already taken.

        Anchors are chosen for their good scores, so partly for luck, which would pass for drift and flatter each heat
        more than the last. The default is chosen for nothing, so its level is held fixed to take that out.
        """
        default = self.arena.entrants[self.space.default]
        seconds = self.arena.round(dict.fromkeys([*anchors, default, *(e for e in others if e not in known)])) | known
        offsets = [math.log(seconds[anchor]) - anchor.score for anchor in anchors]
        drift = statistics.median(offsets)
        self._luck.append(drift - math.log(seconds[default] / self._default_s))
        drift -= statistics.median(self._luck[-LUCK_ROUNDS:])
        self._drifts.append(drift)
        if len(offsets) > 1:
            self._jitter.append(abs(offsets[0] - offsets[1]))
        for entrant, value in seconds.items():
            entrant.note(math.log(value) - drift)

    def _contenders(self) -> list[Entrant]:
        return [entrant for entrant in self._ranking if entrant.hope < self._ranking[0].score + math.log(FAR_BEHIND)]

    def _playoff(self, until_s: float) -> None:
        """Time the best against each other, and halve the field at half time."""
        for stages_left in (2, 1):
            stage_s = (until_s - self.budget.spent_s()) / stages_left
            size = min(PLAYOFF_SIZE * stages_left // 2, max(int(stage_s / self._ranking[0].sample_s / 3), 3))
            field = self._contenders()[:size]
            stage_end_s = self.budget.spent_s() + stage_s
            for _ in range(100 if len(field) > 2 else 0):
                if not self._has_time(round_s(field), stage_end_s):
                    break
                self._round(field, (), {})
            self._ranking[: len(field)] = sorted(field, key=lambda entrant: entrant.score)

    def _line_up(self, default: Entrant, holder: Plan | None) -> Final:
        """As many challengers as the time allows. The cost model's plan and the holder are timed whatever the time."""
        room = 1 if self.arena.cancelled else int(self.budget.left_s() / (FINAL_SAMPLES * default.sample_s))
        challengers = [entrant for entrant in self._contenders() if entrant is not default][: min(max(room, 1), 3)]
        held = self._admit(holder) if holder else None
        held = held if held and held.runner else None
        if held and held is not default and held not in challengers:
            challengers.append(held)
        field = [default, *challengers]

        def affordable(plans: list[Plan]) -> list[Entrant]:
            for plan in plans:
                is_cheap = code_of(plan) in self._built and default.sample_s < CHEAP_SHARE * self.budget.total_s
                is_late = self.budget.left_s() < round_s(field) + 2 * default.sample_s
                if is_late and not is_cheap and plan != self.space.model:
                    self.untried.setdefault(plan, "the budget ran out")
                elif (entrant := self._admit(plan)).runner and entrant not in field:
                    field.append(entrant)
            return [entrant for entrant in field if entrant.plan in plans]

        baselines = affordable([self.space.model, *self.baselines.values()])
        steps = affordable([step for entrant in challengers for step in self.space.steps_to(entrant.plan)])
        return Final(default, challengers, baselines, steps, held)

    def _report(self) -> bool:
        if not self._progress:
            return False
        leader = self._ranking[0] if self._ranking else None
        drift = statistics.median(self._drifts[-25:] or [0])
        return bool(
            self._progress(
                Progress(
                    m=self.space.problem.m,
                    fraction=min(self.budget.spent_s() / self.budget.total_s, 1.0),
                    phase=self._phase,
                    trials=len(self.arena.entrants),
                    best=leader.plan if leader else None,
                    best_s=math.exp(leader.score + drift) if leader else None,
                )
            )
        )

"""The answer of /v1/compare and `gemmtune compare`: which products got slower or faster."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..errors import from_validation, refusal
from ..schemas.compare import MOST_RUNS, ComparedPair, ComparedRuns, Comparison, Side, Verdict
from ..store.database import Database, Selection
from ..store.runs import tunings_in
from .timings import Timed, Work
from .verdict import judged, ratio_of, shares_yardstick

GRAVEST_FIRST: tuple[Verdict, ...] = ("slower", "cannot tell", "faster", "not slower")


class _Kind(NamedTuple):
    """Runs of one kind are repeats of each other."""

    work: Work
    threads: int
    machine: Hashable


# What two kinds must share to be paired, tried in this order.
_MATCHES: tuple[Callable[[_Kind], Hashable], ...] = (
    lambda kind: kind,
    lambda kind: (kind.work, kind.machine),
    lambda kind: (kind.work, kind.threads),
    lambda kind: kind.work,
)


def timings_of(side: Side, database: Database, field: str) -> list[Timed]:
    if side.results:
        return timings_in(side.results, f"{field}.results")
    if side.runs:
        rows = database.get_all("runs", side.runs, "id, result", f"{field}.runs")
    else:
        field += ".label" if side.job is None else ".job"
        chosen = Selection({"job_id": side.job, "label": side.label}, limit=MOST_RUNS)
        rows, total = database.page("runs", ("id", "result"), chosen)
        if total > MOST_RUNS:
            raise refusal(field, f"has {total:,} runs, past the limit of {MOST_RUNS:,}")
        if not rows:
            raise refusal(field, f"no stored run belongs to {side.job or side.label!r}", 404)
    return [Timed.of(row["result"], row["id"]) for row in rows]


def timings_in(results: Sequence[Any], field: str) -> list[Timed]:
    """Each result is a run's or a tuning's, which for a model holds many timings."""
    found = []
    for index, result in enumerate(results):
        try:
            held = [result] if "timings" in result else list(tunings_in(result))
            found += [Timed.of(each) for each in held]
        except ValidationError as error:
            raise refusal(field, f"result {index + 1} is damaged: {from_validation(error.errors())}") from None
        except (TypeError, AttributeError, RecursionError):
            held = []
        if not held:
            raise refusal(field, f"result {index + 1} is not what `gemmtune run --json` or `tune --json` prints")
        if len(found) > MOST_RUNS:
            raise refusal(field, f"holds more than {MOST_RUNS:,} timings")
    return found


def compare(before: Sequence[Timed], after: Sequence[Timed], tolerance: float) -> Comparison:
    old, new = _by_kind(before), _by_kind(after)
    pairs = [_compared(old.pop(first), new.pop(second), tolerance) for first, second in _paired(list(old), list(new))]
    pairs.sort(key=lambda pair: (GRAVEST_FIRST.index(pair.verdict), -pair.ratio.median))
    return Comparison(
        verdict=pairs[0].verdict if pairs else "cannot tell",
        summary=_summary(pairs, len(old) + len(new), tolerance),
        tolerance=tolerance,
        pairs=pairs,
        only_before=[f"{_title(runs[0])}, on {runs[0].machine.cpu}" for runs in old.values()],
        only_after=[f"{_title(runs[0])}, on {runs[0].machine.cpu}" for runs in new.values()],
    )


def _by_kind(runs: Sequence[Timed]) -> dict[_Kind, list[Timed]]:
    kinds = defaultdict(list)
    for run in runs:
        kinds[_Kind(run.work, run.threads, run.machine.kind)].append(run)
    return kinds


def _paired(old: list[_Kind], new: list[_Kind]) -> list[tuple[_Kind, _Kind]]:
    """Two lone kinds are paired whatever they are, so that the reply can say how they differ."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs: dict[_Kind, _Kind] = {}
    for match in _MATCHES:
        firsts, seconds = _unique(set(old) - pairs.keys(), match), _unique(set(new) - set(pairs.values()), match)
        pairs |= {kind: seconds[key] for key, kind in firsts.items() if key in seconds}
    return [(kind, pairs[kind]) for kind in old if kind in pairs]


def _unique(kinds: set[_Kind], match: Callable[[_Kind], Hashable]) -> dict[Hashable, _Kind]:
    counts = Counter(map(match, kinds))
    return {match(kind): kind for kind in kinds if counts[match(kind)] == 1}


def _compared(before: list[Timed], after: list[Timed], tolerance: float) -> ComparedPair:
    ratio = ratio_of(before, after)
    verdict, reason = judged(before, after, ratio, tolerance)
    return ComparedPair(
        work=_title(after[0]),
        verdict=verdict,
        reason=reason,
        ratio=vars(ratio),  # type: ignore[arg-type]
        basis="yardstick" if shares_yardstick(before + after) else "times",
        before=_described(before),
        after=_described(after),
    )


def _title(run: Timed) -> str:
    return f"{run.work}, {run.threads} thread{'s' * (run.threads > 1)}"


def _described(runs: list[Timed]) -> ComparedRuns:
    return ComparedRuns(
        ids=[run.id for run in runs if run.id],
        runs=len(runs),
        median_s=statistics.median(run.times.median_s for run in runs),
        machine=_listed(run.machine.name for run in runs),
        cpu=runs[0].machine.cpu,
        version=_listed(run.machine.version for run in runs) or None,
        kernel=_listed(run.kernel for run in runs),
        threads=runs[0].threads,
    )


def _listed(names: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, names)))


def _summary(pairs: list[ComparedPair], unpaired: int, tolerance: float) -> str:
    if not pairs:
        return "Cannot tell: the two sides have no work in common."
    counts = Counter(pair.verdict for pair in pairs)
    parts = [f"{verdict}: {count}" for verdict, count in counts.items()] + [f"on one side only: {unpaired}"] * bool(
        unpaired
    )
    finding = "Something is" if counts["slower"] else "Nothing is shown to be"
    return f"{finding} slower by more than {tolerance * 100:g}% ({'; '.join(parts)})."

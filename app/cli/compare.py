"""gemmtune compare"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from .. import limits
from ..answers.compare import compare, timings_in
from ..answers.timings import Timed
from ..errors import refusal
from ..schemas.compare import MOST_RUNS, ComparedPair, ComparedRuns, CompareSettings, Comparison
from ..settings import Settings
from . import FAILED, display, options

_SPACE = re.compile(r"\s*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE.json", help="what one or more `gemmtune run --json` printed")
    parser.add_argument("after", metavar="AFTER.json")
    parser.add_argument("--tolerance", type=float, help="the slowdown that is let pass (default: 0.05, which is 5%%)")
    parser.add_argument("--json", action="store_true", help="print JSON, in the form that the service answers in")
    parser.epilog = "The status is 1 only if something is shown to be slower by more than the tolerance."


def main(args: argparse.Namespace) -> int:
    tolerance = options.request(CompareSettings, args).tolerance
    comparison = compare(_read(args.before), _read(args.after), tolerance)
    if args.json:
        print(comparison.model_dump_json(indent=2))
    else:
        _show(comparison)
    return FAILED if comparison.verdict == "slower" else 0


def _read(name: str) -> list[Timed]:
    """Every fault is a refusal, whose status a gate cannot take for a slowdown."""
    settings = Settings()
    try:
        with Path(name).open("rb") as file:
            data = file.read(settings.max_json_bytes + 1)
        limits.check(settings, "max_json_bytes", name, len(data))
        results = _results_in(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise refusal(name, f"cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise refusal(name, f"is not the JSON that `gemmtune run --json` prints: {error}") from None
    if not results:
        raise refusal(name, "is empty; did the run that wrote it fail?")
    return timings_in(results, name)


def _results_in(text: str) -> list[Any]:
    """One after another, as `>>` leaves them, or in a list."""
    results: list[Any] = []
    decoder, end = json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text) and len(results) <= MOST_RUNS:  # type: ignore[union-attr]
        value, end = decoder.raw_decode(text, start)
        results += value if isinstance(value, list) else [value]
    return results


def _show(comparison: Comparison) -> None:
    pairs = comparison.pairs
    if pairs:
        display.table(("work", "before", "after", "change", "against", "verdict"), map(_cells, pairs))
        display.say("", *(f"{pair.work}: {pair.reason}" for pair in pairs if pair.verdict in ("slower", "cannot tell")))
        display.say(*dict.fromkeys(f"Before: {_origin(pair.before)}. After: {_origin(pair.after)}." for pair in pairs))
    display.say(*(f"Only before: {work}" for work in comparison.only_before))
    display.say(*(f"Only after: {work}" for work in comparison.only_after))
    display.say(comparison.summary)


def _cells(pair: ComparedPair) -> tuple[str, ...]:
    ratio = pair.ratio
    change = f"{ratio.median - 1:+.1%} ({ratio.low - 1:+.1%} to {ratio.high - 1:+.1%})"
    against = "the yardstick" if pair.basis == "yardstick" else "the clock"
    return pair.work, _time(pair.before), _time(pair.after), change, against, pair.verdict


def _time(side: ComparedRuns) -> str:
    return display.seconds(side.median_s) + f" ({side.runs} runs)" * (side.runs > 1)


def _origin(side: ComparedRuns) -> str:
    return f"gemmtune {side.version or 'of unknown version'} on {side.cpu}"

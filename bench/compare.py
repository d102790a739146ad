"""How often `gemmtune compare` errs beside a noisy neighbour.

    python -m bench.compare [--runs 20] [--case NAME]... [--save FILE | --load FILE]

Each run is `gemmtune run` in a process of its own, and all are of one build. Every ordered pair of a case's runs is
compared: as they are, where "slower" is a false alarm, and with the second's product times multiplied by 1.15, where
it is a find. The pairs share their runs, so they are not independent trials.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gemmtune.answers.compare import compare, timings_in
from gemmtune.tasks.control import Control
from gemmtune.tasks.run import run

TOLERANCE, SLOWDOWN = 0.05, 1.15
MOST_FALSE_ALARMS, LEAST_FOUND = 0.01, 0.9
CASES: dict[str, dict[str, Any]] = {
    "compute": {"m": 128, "n": 768, "k": 768, "threads": 1},
    "compute, 2 threads": {"m": 128, "n": 768, "k": 768, "threads": 2},
    "small": {"m": 16, "n": 256, "k": 256, "threads": 1},
    "cache": {"m": 1, "n": 2048, "k": 2048, "threads": 1},
    "memory, 2 threads": {"m": 1, "n": 2048, "k": 2048, "threads": 2, "cold": True},
    "Q4_K from memory": {"m": 1, "n": 2048, "k": 2048, "threads": 1, "cold": True, "encoding": "Q4_K"},
}

Result = dict[str, Any]


def _be_noisy(seed: int) -> None:
    """Spells of sweeping memory, of arithmetic and of rest, some shorter than a run and some longer."""
    choice, large, small = random.Random(seed), np.ones(64 << 20, np.uint8), np.ones(4096, np.float32)
    spells = (lambda: np.add(large, 1, out=large), lambda: np.sin(small), lambda: time.sleep(0.01))
    while True:
        spell, end = choice.choice(spells), time.monotonic() + choice.uniform(0.05, 1.5)
        while time.monotonic() < end:
            spell()


@contextlib.contextmanager
def neighbours(count: int) -> Iterator[None]:
    processes = [multiprocessing.Process(target=_be_noisy, args=(seed,), daemon=True) for seed in range(count)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def _run(request: dict[str, Any]) -> Result:
    return run(request, Control())


def collect(names: list[str], runs: int, budget_s: float) -> dict[str, list[Result]]:
    """The cases take turns, so that each one's runs are spread over the whole time."""
    requests = [CASES[name] | {"budget_s": budget_s} for name in names] * runs
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        results = pool.map(_run, requests, chunksize=1)
    return {name: results[index :: len(names)] for index, name in enumerate(names)}


def _slowed(result: Result) -> Result:
    times = {name: result["timings"][name] * SLOWDOWN for name in ("median_s", "low_s", "high_s")}
    return result | {"timings": result["timings"] | times}


def tally(results: list[Result]) -> Counter[str]:
    plain, slowed = timings_in(results, "runs"), timings_in([_slowed(each) for each in results], "runs")
    counts: Counter[str] = Counter()
    for first, second in itertools.permutations(range(len(results)), 2):
        before, after = plain[first], plain[second]
        verdict = compare([before], [after], TOLERANCE).verdict
        counts["pairs"] += 1
        counts["raw 5% gate"] += after.times.median_s > before.times.median_s * (1 + TOLERANCE)
        counts["no yardstick"] += compare([before._replace(yardstick=None)], [after], TOLERANCE).verdict == "slower"
        counts["false alarms"] += verdict == "slower"
        counts["cannot tell"] += verdict == "cannot tell"
        counts["15% found"] += compare([before], [slowed[second]], TOLERANCE).verdict == "slower"
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20, help="of each case")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--budget", type=float, default=0.25, help="of each run, in seconds")
    parser.add_argument("--neighbours", type=int, default=1, help="noisy processes to start")
    parser.add_argument("--save", type=Path, help="keep the runs")
    parser.add_argument("--load", type=Path, help="judge kept runs")
    args = parser.parse_args()
    if args.load:
        results = json.loads(args.load.read_text())
    else:
        with neighbours(args.neighbours):
            results = collect(args.case or list(CASES), args.runs, args.budget)
    if args.save:
        args.save.write_text(json.dumps(results))

    tallies = {name: tally(runs) for name, runs in results.items()}
    total = tallies["all"] = sum(tallies.values(), Counter())
    columns = ("raw 5% gate", "no yardstick", "false alarms", "cannot tell", "15% found")
    print(f"{'':20}{'pairs':>6}" + "".join(f"{column:>14}" for column in columns))
    for name, counts in tallies.items():
        print(f"{name:20}{counts['pairs']:6}" + "".join(f"{counts[each] / counts['pairs']:14.1%}" for each in columns))
    print("The first three columns are false alarms: of raw medians, of a release's files, and with the yardstick.")
    pairs = total["pairs"]
    return int(total["false alarms"] > MOST_FALSE_ALARMS * pairs or total["15% found"] < LEAST_FOUND * pairs)


if __name__ == "__main__":
    raise SystemExit(main())

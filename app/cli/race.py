"""gemmtune race"""

import argparse
import itertools
from pathlib import Path

from pydantic import Field
from rich.progress import track

from gemm.cpu import host
from gemm.spec import Problem
from gemm.tune import calibration

from .. import limits
from ..errors import refusal
from ..race.contest import Contest
from ..race.peers import PEERS
from ..race.report import Machine, Report, Row, mean_ratios
from ..race.running import race
from ..race.shapes import SHAPES, shape_name
from ..schemas.base import Body, Positive
from ..settings import Settings
from . import display, options

_HEADER = ("MxNxK", "kernel", "measured", "predicted", "GOP/s", "result", "× fastest exact peer", "× fastest peer")


class _Request(Body):
    shapes: list[tuple[Positive, Positive, Positive]]
    threads: list[Positive]
    tune: float = Field(ge=0, le=3600)
    rounds: int = Field(ge=1, le=1000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shapes", nargs="*", type=options.shape, metavar="MxNxK", help=f"(default: {len(SHAPES)} usual)"
    )
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (default: 1, and all cores)")
    parser.add_argument("--tune", type=float, default=2, metavar="S", help="seconds a shape, or 0 (default: 2)")
    parser.add_argument("--rounds", type=int, default=11, help="the most turns for each contestant (default: 11)")
    parser.add_argument("--peer", choices=PEERS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="also write the JSON there")


def main(args: argparse.Namespace) -> int:
    shapes = [tuple(shape.values()) for shape in args.shapes] or SHAPES
    settings = Settings()
    counts = args.threads or [1, min(host().cores, settings.max_threads)]
    request = options.request(_Request, args, shapes=shapes, threads=counts)
    for shape in request.shapes:
        limits.check_product(settings, Problem(*shape), max(request.threads))
    if args.output and (args.output.is_dir() or not args.output.parent.is_dir()):  # before minutes of racing
        raise refusal("output", f"must be a file in a folder that exists, not {args.output}")
    machine, errors = Machine.this(calibration.calibrate()), display.console(stderr=True)
    races = list(itertools.product(dict.fromkeys(request.threads), request.shapes))
    # No thread of the progress bar may wake up during a timing.
    shown = track(races, "Racing", auto_refresh=False, console=errors, transient=True, disable=not errors.is_terminal)
    peers = dict.fromkeys(args.peer or PEERS)
    rows = [race(Contest.uniform(shape), threads, request.tune, request.rounds, peers) for threads, shape in shown]
    report = Report(machine=machine, tune_s=request.tune, rounds=request.rounds, rows=rows)
    if args.json:
        print(report.model_dump_json(indent=2))
    else:
        _show(report, args.output)
    if args.output:
        args.output.write_text(report.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return int(not all(row.is_right for row in rows))


def _show(report: Report, output: Path | None) -> None:
    machine, tuning = report.machine, f"tuned for {report.tune_s:g} s a shape" if report.tune_s else "untuned"
    display.say(f"{machine.cpu}, {machine.cores} cores, {machine.isa} ({display.caches(machine)}); {tuning}")
    for threads, group in itertools.groupby(report.rows, lambda row: row.threads):
        rows = list(group)
        means = (f"{mean:.2f}" if mean else "" for mean in mean_ratios(rows))
        display.say("", f"{threads} thread{'s' * (threads > 1)}")
        display.table(_HEADER, [*map(_cells, rows), ("geometric mean", "", "", "", "", "", *means)])
    absent = {name: reason for row in report.rows for name, reason in row.absent.items()}
    display.say("", "Above 1, gemmtune is faster. An exact result is within one output step of exact arithmetic.")
    display.say(*(f"{name}: {reason}" for name, reason in absent.items()))
    display.say(f"The JSON to send in is in {output}." if output else "For JSON to send in, add -o race.json.")


def _cells(row: Row) -> tuple[object, ...]:
    return (
        shape_name(row.shape),
        row.plan.kernel,
        display.seconds(row.median_s),
        display.seconds(row.predicted_s),
        f"{row.gops:.0f}",
        "exact" if row.is_right else f"WRONG by {row.error_steps}",
        *(row.fastest_peer(exact=exact) or "none ran" for exact in (True, False)),
    )

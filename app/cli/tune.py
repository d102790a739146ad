"""gemmtune tune"""

import argparse

from gemm.spec import BadValueError

from ..schemas.tune import Timed, TuneRequest, TuneResult
from ..settings import Settings
from . import INTERRUPTED, display, options, tune_model
from .progress import run_with_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shape", metavar="MxNxK|FILE", help="one shape; or a model, log or table; or a model's name on Hugging Face"
    )
    parser.add_argument("--budget", dest="budget_s", type=float, metavar="SECONDS", help="default: 5, or 60 for a file")
    options.add_problem(parser)
    options.add_workload(parser)
    parser.add_argument("--space", type=options.json_value, metavar="JSON", help="values to try for fields of the plan")
    parser.add_argument("--sweep", action="store_true", help="time the whole grid of k and n blocks")
    parser.add_argument("--cpu", help=argparse.SUPPRESS)  # taken only to say why it cannot be used
    tune_model.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    if args.cpu is not None:
        raise BadValueError.saying(
            "arguments", "cpu: tuning measures the machine that it runs on; `gemmtune plan` predicts for another"
        )
    if not options.SHAPE.fullmatch(args.shape):
        return tune_model.main(args)
    if args.dim or args.list:
        raise BadValueError.saying("arguments", "--dim and --list are for a file, not for one shape")
    request = options.request(TuneRequest, args, **options.shape(args.shape))
    request.check(Settings())
    result = TuneResult(**run_with_bar("tune", request.payload()))
    if args.json:
        print(result.model_dump_json(indent=2))
    else:
        _show(result)
    return INTERRUPTED if result.cancelled else 0


def _show(result: TuneResult) -> None:
    display.say(f"{display.sizes(result.problem)} on {result.host.cpu}, {result.weights} weights", "")
    rows = [("winner", *_cells(result.best), "")]
    for name, baseline in result.baselines.items():
        gain = baseline.speedup
        within = "" if baseline.significant else ", within noise"
        rows.append((name, *_cells(baseline), f"{gain.median:.2f}× ({gain.low:.2f} to {gain.high:.2f}){within}"))
    display.table(("plan", "kernel", "blocks", "threads", "median", "winner's speed-up"), rows)
    display.say("", result.verdict, *_details(result), result.baselines_note, *result.notes)


def _cells(timed: Timed) -> tuple[object, ...]:
    return timed.plan.kernel, display.blocks(timed.plan), timed.plan.threads, display.seconds(timed.median_s)


def _details(result: TuneResult) -> list[str]:
    share = f", {result.roofline.share:.0%} of the {result.roofline.limit} limit" if result.roofline else ""
    timed = sum(trial.median_s is not None for trial in result.trials)
    lines = [
        f"{result.gops:.1f} GOP/s{share}. {timed} plans timed in {result.elapsed_s:.1f} s; {len(result.ties)} tie with "
        f"the winner. Noise: {result.noise.spread:.1%} ({result.noise.level})."
    ]
    if result.improved and (gain := result.gain):
        lines.append(
            f"Gain over the model: blocks {gain.blocks:.2f}×, tile {gain.tile:.2f}×, threads {gain.threads:.2f}×."
        )
    if result.record_id:
        lines.append(f"Stored as {result.record_id}.")
    return lines

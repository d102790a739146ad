"""gemmtune optimize"""

import argparse
from collections import defaultdict
from pathlib import Path

from ..schemas.optimize import OptimizeOptions, OptimizeResult, RunTime, WholeTime
from . import display
from .progress import run_with_bar

_MOST_OUTPUTS_SHOWN = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    budget_s = OptimizeOptions().budget_s
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", required=True, help="gets the model and the library"
    )
    parser.add_argument(
        "--cpu", action="append", help="a preset, such as graviton3; repeatable (default: this machine)"
    )
    parser.add_argument("--dim", action="append", metavar="NAME=VALUE", help="such as sequence_length=128; repeatable")
    parser.add_argument("--inputs", type=Path, metavar="FILE.npz", help="real inputs, to compare and time on")
    parser.add_argument(
        "--budget",
        dest="budget_s",
        type=float,
        metavar="S",
        help=f"seconds of tuning; 0 is none (default: {budget_s:g})",
    )
    parser.add_argument("--threads", type=int, help="to plan for and to time with (default: all the CPU's cores)")
    parser.add_argument("--keep-slower", action="store_true", help="take a node even if it is not faster here")
    parser.add_argument("--round-activations", action="store_true", help="take MatMulNBits at any accuracy_level")
    parser.add_argument("--json", action="store_true", help="print the report as JSON, as the service gives it")


def main(args: argparse.Namespace) -> None:
    flags = {name: value for name in OptimizeOptions.model_fields if (value := getattr(args, name)) is not None}
    payload = {"model": args.model, "output": args.output, "inputs": args.inputs, "options": flags}
    if not (result := run_with_bar("optimize_file", payload)):
        raise KeyboardInterrupt
    report = OptimizeResult.model_validate(result)
    if args.json:
        print(report.model_dump_json(indent=2))
        return
    _show_nodes(report)
    _show_differences(report)
    if report.time:
        _show_time(report.time, report.runtime)
    library, *_, model = (str(args.output / name) for name in report.files)
    display.say(
        *report.notes,
        "",
        f"Wrote {model} and {library}, for {', '.join(report.cpus)}. Before you make the session, add:",
        f"    options.register_custom_ops_library({library!r})",
    )


def _show_nodes(report: OptimizeResult) -> None:
    products, calls = sum(len(op.nodes) for op in report.taken), sum(op.calls for op in report.taken)
    display.say(f"Taken: {display.count(products, 'product')}, as {display.count(calls, 'node')}.")
    rows = [
        (
            op.calls, op.replaced, op.k, " + ".join(map(str, op.n)), f"{op.a_dtype} × {op.weights}",
            ", ".join(steps or "none" for steps in op.steps), f"{op.speedup:.2f}×" if op.speedup else "not timed",
        )
        for op in report.taken
    ]  # fmt: skip
    if rows:
        display.table(("nodes", "in place of", "K", "N", "types", "fused", "speed alone"), rows)
    alike = defaultdict(list)
    for left in report.left:
        alike[left.op, left.reason].append(left.node)
    display.say("", f"Left to ONNX Runtime: {display.count(len(report.left), 'product')}.")
    if alike:
        display.table(("nodes", "op", "why", "such as"), [(len(nodes), *key, nodes[0]) for key, nodes in alike.items()])
    display.say("")


def _show_differences(report: OptimizeResult) -> None:
    if not report.differences:
        return
    shapes = [f"{name} {shape}" for name, shape in report.inputs.items()]
    display.say(f"Difference from the original, on {', '.join(shapes[:3])}{' and more' * (len(shapes) > 3)}:")
    rows = [
        (each.output, *("not finite" if x is None else f"{x:.6g}" for x in (each.largest, each.relative, each.cosine)))
        for each in report.differences[:_MOST_OUTPUTS_SHOWN]
    ]
    display.table(("output", "largest", "relative", "cosine"), rows)
    if more := len(report.differences) - len(rows):
        display.say(f"--json has {display.count(more, 'more output')}.")
    display.say("")


def _show_time(time: WholeTime, runtime: str) -> None:
    def interval(run: RunTime) -> str:
        return f"{display.seconds(run.median_s)} ({display.seconds(run.low_s)} to {display.seconds(run.high_s)})"

    speedup, threads = time.speedup, display.count(time.threads, "thread")
    display.say(
        f"The whole model, in ONNX Runtime {runtime} on {time.machine} with {threads}, with 95% intervals:",
        f"  before  {interval(time.before)}",
        f"  after   {interval(time.after)}",
        f"It is {time.verdict}: {speedup.median:.2f}× the original's speed ({speedup.low:.2f} to {speedup.high:.2f}).",
    )

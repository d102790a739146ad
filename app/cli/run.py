"""gemmtune run"""

import argparse

from gemm.tune import MIN_SAMPLES

from ..schemas.run import RunReply, RunRequest, Timings
from ..settings import Settings
from ..tasks import run_task
from ..tasks.control import Control
from . import display, options

PLAN_FLAGS = {"kernel": str, "k_block": int, "n_block": int, "m_block": int}
SOURCES = {"tuned": "from tuning", "model": "from the cost model", "caller": "from the caller"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shape", type=options.shape, metavar="MxNxK")
    options.add_problem(parser)
    options.add_target(parser)
    options.add_workload(parser)
    parser.add_argument("--budget", dest="budget_s", type=float, metavar="SECONDS", help="of timing (default: 0.25)")
    parser.add_argument("--plan", type=options.json_value, metavar="JSON", help="a plan, whole or in part, or @FILE")
    for name, kind in PLAN_FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, help=f"override the plan's {name}")


def main(args: argparse.Namespace) -> int:
    flags = {name: value for name in PLAN_FLAGS if (value := getattr(args, name)) is not None}
    if flags and isinstance(args.plan, dict | None):
        args.plan = (args.plan or {}) | flags
    request = options.request(RunRequest, args, **args.shape)
    request.check(Settings(), request.problem())
    reply = RunReply(**run_task("run", request.payload(), Control()))
    if args.json:
        print(reply.model_dump_json(indent=2, exclude={"id"}))
    else:
        _show(reply)
    return 0 if reply.verified else 1


def _show(reply: RunReply) -> None:
    work, plan, timings, host = reply.workload, reply.plan, reply.timings, reply.host
    steps = f", {work.epilogue}" if work.epilogue else ""
    rows = {
        "problem": f"{display.sizes(reply.problem)}: {work.a_dtype} × {work.b_dtype} → {work.c_dtype}{steps}",
        "timed on": f"{host.cpu} ({host.isa}; {display.caches(host)})",
        "plan": f"{plan.kernel}, {SOURCES.get(plan.source, plan.source)}",
        "blocks": display.blocks(plan),
        "threads": plan.threads,
        "median": f"{display.seconds(timings.median_s)} ({_spread(timings)})",
        "speed": f"{reply.gops:.1f} GOP/s, with {timings.weights} weights",
        "set-up": f"pack {display.seconds(timings.pack_s)}, compile {display.seconds(timings.compile_s)}",
        "verified": "yes, equal to the reference" if reply.verified else "NO: differs from the reference",
    }
    display.table(None, rows.items())
    display.say(*(f"warning: {text}" for text in plan.warnings), *(f"note: {text}" for text in reply.notes))


def _spread(timings: Timings) -> str:
    if timings.samples == 1:
        return "1 sample, so no interval"
    span = f"{display.seconds(timings.low_s)} to {display.seconds(timings.high_s)}"
    if timings.samples < MIN_SAMPLES:
        return f"{span} in {timings.samples} samples, too few for an interval"
    return f"95%: {span}; {timings.samples} samples"

"""gemmtune plan"""

import argparse
import json

from gemm.spec import BadValueError
from gemm.tune.calibration import stored_rates

from .. import limits
from ..planning import PlanRequest, PlansReply, PredictedPlan, plans_for
from ..schemas.model_plan import HOST
from ..settings import Settings
from . import display, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shape", metavar="MxNxK|FILE", help="one shape; or a model, log or table; or a model's name on Hugging Face"
    )
    options.add_problem(
        parser, type=_counts, action="extend", help="the most to use; for a model, counts such as 1,4,16"
    )
    options.add_target(parser, action="append", help=f"a preset, or {HOST} (the default); repeat it to compare CPUs")
    parser.add_argument(
        "--dim", action="append", default=[], metavar="NAME=VALUE", help="a model's dimension, such as tokens=128,512"
    )
    parser.add_argument("--cold", action="store_true", help="predict with the weights out of cache")
    parser.add_argument("--a-dtype", choices=("int8", "uint8", "float32", "float16"), help="of the activations")
    parser.add_argument("--encoding", help="of the weights, such as Q4_K or nbits4-32z (default: int8)")
    parser.add_argument("--tile", type=_tile, metavar="HxWxU", help="plan for another library's tile, such as 4x16x4")
    parser.add_argument("--epilogue", type=options.json_value, metavar="JSON", help="a list of fused steps, or @FILE")


def _tile(text: str) -> dict[str, int]:
    return options.three_sizes(text, ("out_height", "out_width", "k_unroll"), "HxWxU, such as 4x16x4")


def _counts(text: str) -> list[int]:
    try:
        return [int(count) for count in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a whole number, or several such as 1,4,16, not {text!r}") from None


def main(args: argparse.Namespace) -> None:
    if not options.SHAPE.fullmatch(args.shape):
        from . import plan_model  # the importers would slow the start for one shape

        plan_model.main(args)
        return
    if args.dim or len(args.threads or ()) > 1:
        raise BadValueError.saying(
            "arguments", "--dim and several counts of --threads are for a file, not for one shape"
        )
    replies = [_plans_on(name, args) for name in args.cpu or [HOST]]
    if len(replies) == 1:
        print(replies[0].model_dump_json(indent=2)) if args.json else _show(replies[0])
    elif args.json:
        print(json.dumps([reply.model_dump(mode="json") for reply in replies], indent=2))
    else:
        _show_side_by_side(replies)


def _plans_on(name: str, args: argparse.Namespace) -> PlansReply:
    cpu, threads = None if name.lower() == HOST else name, args.threads and args.threads[0]
    request = options.request(PlanRequest, args, cpu=cpu, threads=threads, **options.shape(args.shape))
    limits.check_dimensions(Settings(), request.problem(), request.threads)
    return plans_for(request, stored_rates())


def _show_side_by_side(replies: list[PlansReply]) -> None:
    display.say(f"{display.sizes(replies[0].problem)}, with gemmtune's own plan for each CPU", "")
    columns = [
        _facts(each.plans.model) | {"bound by": each.roofline.bound if each.roofline else "?"} for each in replies
    ]
    header = ("", *(each.cpu.cpu for each in replies))
    display.table(header, ([name, *(facts[name] for facts in columns)] for name in columns[0]))
    display.say("", "Predicted: nothing was run.", f"The weights are taken to be {replies[0].weights}.")
    display.say(*(f"warning: {each.cpu.cpu}: {text}" for each in replies for text in each.plans.model.warnings))
    display.say(*replies[0].notes)


def _show(reply: PlansReply) -> None:
    display.say(f"{display.sizes(reply.problem)} on {reply.cpu.cpu} ({display.caches(reply.cpu)})", "")
    plans = dict(reply.plans)
    columns = [_facts(plan) for plan in plans.values()]
    display.table(("", *plans), ([name, *(facts[name] for facts in columns)] for name in columns[0]))
    display.say("", "Predicted: nothing was run.", f"The weights are taken to be {reply.weights}.")
    if line := reply.roofline:
        rates = "the preset's figures" if line.predicted else "this machine's measured rates"
        display.say(f"Roofline, from {rates}: at most {line.limit_gops:.0f} GOP/s, bound by {line.bound}.")
    display.say(*(f"warning: {rule}: {text}" for rule, plan in plans.items() for text in plan.warnings), *reply.notes)


def _facts(plan: PredictedPlan) -> dict[str, object]:
    return {
        **plan.model_dump(include={"kernel", "k_block", "n_block", "m_block", "threads"}),
        "window": "×".join(map(str, plan.window)),
        "packed B": display.size(plan.packed_bytes),
        "L1 working set": display.size(plan.working_set.l1_bytes),
        "L2 working set": display.size(plan.working_set.l2_bytes),
        "into L1": display.size(plan.traffic.l1_bytes),
        "into L2": display.size(plan.traffic.l2_bytes),
        "from memory": display.size(plan.traffic.memory_bytes),
        "predicted time": display.seconds(plan.predicted_s),
    }

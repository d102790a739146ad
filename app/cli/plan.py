"""gemmtune plan"""

import argparse

from gemm.tune.calibration import stored_rates

from .. import limits
from ..planning import PlanRequest, PlansReply, PredictedPlan, plans_for
from ..settings import Settings
from . import display, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shape", type=options.shape, metavar="MxNxK")
    options.add_problem(parser)
    options.add_target(parser)
    parser.add_argument("--cold", action="store_true", help="predict with the weights out of cache")
    parser.add_argument("--a-dtype", choices=("int8", "uint8", "float32", "float16"), help="of the activations")
    parser.add_argument("--encoding", help="of the weights, such as Q4_K or nbits4-32z (default: int8)")
    parser.add_argument("--tile", type=_tile, metavar="HxWxU", help="plan for another library's tile, such as 4x16x4")
    parser.add_argument("--epilogue", type=options.json_value, metavar="JSON", help="a list of fused steps, or @FILE")


def _tile(text: str) -> dict[str, int]:
    return options.three_sizes(text, ("out_height", "out_width", "k_unroll"), "HxWxU, such as 4x16x4")


def main(args: argparse.Namespace) -> None:
    request = options.request(PlanRequest, args, **args.shape)
    limits.check_dimensions(Settings(), request.problem(), request.threads)
    reply = plans_for(request, stored_rates())
    if args.json:
        print(reply.model_dump_json(indent=2))
    else:
        _show(reply)


def _show(reply: PlansReply) -> None:
    display.say(f"{display.sizes(reply.problem)} on {reply.cpu.cpu} ({display.caches(reply.cpu)})", "")
    plans = dict(reply.plans)
    columns = [_facts(plan) for plan in plans.values()]
    display.table(("", *plans), ([name, *(facts[name] for facts in columns)] for name in columns[0]))
    display.say("", f"Predicted: nothing was run. The weights are taken to be {reply.weights}.")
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

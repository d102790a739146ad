"""gemmtune plan MODEL: a whole model's products on several CPUs."""

import argparse
import contextlib
from collections.abc import Sequence
from typing import Any

from gemm.spec import BadValueError

from .. import importers
from ..answers.which_cpu import plan_model
from ..importers.shapes import assumptions, stand_in_notes
from ..schemas.model_plan import HOST, ModelPlanReply, ModelPlanRequest, PredictedPass, PredictedPhase, PredictedProduct
from ..settings import Settings
from ..store.database import Database, database_path
from . import display, tune_model

USUAL_TOKENS = 128
MOST_PRODUCTS = 12  # shown for a phase
_FOR_ONE_SHAPE = ("batch", "multi", "l1_bytes", "l2_bytes", "l3_bytes", "cold", "a_dtype", "tile", "epilogue")


def main(args: argparse.Namespace) -> None:
    for name in _FOR_ONE_SHAPE:
        if getattr(args, name) is not None and getattr(args, name) is not False:
            raise BadValueError(
                f"--{name.removesuffix('_bytes').replace('_', '-')}", "is for one shape, not for a file"
            )
    listing, assumed = _read(args.shape, importers.parse_dimensions([pair.partition("=")[::2] for pair in args.dim]))
    if not listing["shapes"]:
        first = listing["not_covered"][0]
        raise BadValueError.saying("file", f"nothing in it can be planned ({first['where']}: {first['reason']})")
    request = ModelPlanRequest(
        shapes=listing["shapes"], not_covered=listing["not_covered"], cpus=args.cpu or [HOST], threads=args.threads
    )
    with contextlib.ExitStack() as stack:
        path = database_path()
        database = stack.enter_context(contextlib.closing(Database(path))) if path.exists() else None
        reply = plan_model(request, Settings(), database)
    said_otherwise = {*assumptions(request.shapes), *stand_in_notes(request.shapes)}
    reply.assumed += assumed
    reply.notes += [note for note in listing["notes"] if note not in said_otherwise]
    if args.json:
        print(reply.model_dump_json(indent=2))
    else:
        _show(reply)


def _read(source: str, dimensions: importers.Dimensions) -> tuple[dict[str, Any], list[str]]:
    """The listing, and what was assumed to get it."""
    try:
        return tune_model.read(source, dimensions), []
    except BadValueError as error:
        if error.field != "--dim" or "tokens" in dimensions or source == "-":
            raise
    assumed = f"The prompt has {USUAL_TOKENS} tokens; --dim tokens=N gives another length."
    return tune_model.read(source, {**dimensions, "tokens": [USUAL_TOKENS]}), [assumed]


def _show(reply: ModelPlanReply) -> None:
    display.table(None, ((cpu.name, f"{cpu.isa}, {cpu.cores} cores, {display.caches(cpu)}") for cpu in reply.cpus))
    for phases in zip(*(cpu.phases for cpu in reply.cpus), strict=True):
        first = phases[0]
        size = f"{display.count(first.calls, 'call')}, {display.size(first.weight_bytes)} of weights"
        display.say("", f"{first.phase or 'All products'}: {size}", "")
        _show_totals([cpu.name for cpu in reply.cpus], phases)
        display.say("")
        _show_products(reply, [phase.by_threads[-1] for phase in phases])
    display.say("")
    tune_model.show_not_covered([entry.model_dump() for entry in reply.not_covered])
    display.say(*(f"Assumed: {sentence}" for sentence in reply.assumed), *reply.notes)


def _show_totals(names: list[str], phases: Sequence[PredictedPhase]) -> None:
    columns = [{each.threads: _total(each) for each in phase.by_threads} for phase in phases]
    counts = sorted({threads for column in columns for threads in column})
    header = [f"{name} ({phase.weights})" for name, phase in zip(names, phases, strict=True)]
    display.table(("threads", *header), ([count, *(column.get(count, "") for column in columns)] for count in counts))


def _total(each: PredictedPass) -> str:
    text = f"{display.seconds(each.predicted_s)}, {each.bound}"
    if not (part := each.measured):
        return text
    if all(product.measured for product in each.products):
        return f"{text}; measured {display.seconds(part.seconds)}"
    return f"{text}; {display.seconds(part.predicted_s)} of it measured as {display.seconds(part.seconds)}"


def _show_products(reply: ModelPlanReply, passes: list[PredictedPass]) -> None:
    """The longest first, by the first CPU."""
    rows = list(zip(*(each.products for each in passes), strict=True))
    rows.sort(key=lambda row: -row[0].predicted_s * reply.shapes[row[0].shape].count)

    def cells(row: Sequence[PredictedProduct]) -> list[object]:
        shape = reply.shapes[row[0].shape]
        sizes = f"{shape.m}x{shape.n}x{shape.k}" + f" ×{shape.batch}" * (shape.batch > 1)
        return [tune_model.short_names(shape.names), sizes, shape.types, shape.count, *map(_call, row)]

    header = [
        f"{cpu.name}, {display.count(each.threads, 'thread')}" for cpu, each in zip(reply.cpus, passes, strict=True)
    ]
    display.table(("names", "one call of", "types", "calls", *header), map(cells, rows[:MOST_PRODUCTS]))
    display.say(*[f"… and {len(rows) - MOST_PRODUCTS} more; --json gives all"] * (len(rows) > MOST_PRODUCTS))


def _call(product: PredictedProduct) -> str:
    measured = f"; measured {display.seconds(product.measured.seconds)}" if product.measured else ""
    return f"{display.seconds(product.predicted_s)}, {product.bound}{measured}"

"""gemmtune tune FILE: all shapes of a model, a log or a table."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gemm.spec import BadValueError

from .. import importers
from ..importers.shapes import stand_in_notes
from ..schemas.model_tuning import ModelTuneRequest, ModelTuneResult, TunedShape
from ..settings import Settings
from . import INTERRUPTED, display, options
from .progress import run_with_bar

MOST_ROWS = 60
_MODEL_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_ENDING = re.compile(r"\.(json|onnx|gguf|safetensors|csv|tsv|txt|log|md|xlsx)$", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("with a file or a model's name")
    group.add_argument(
        "--dim", action="append", default=[], metavar="NAME=VALUE", help="a symbolic dimension, such as tokens=128,512"
    )
    group.add_argument("--list", action="store_true", help="list the shapes, and do not tune them")


def main(args: argparse.Namespace) -> int:
    for name in ("batch", "multi", "b_dtype", "cold", "space", "sweep"):
        if getattr(args, name):
            raise BadValueError(f"--{name.replace('_', '-')}", "is for one shape, not for a file")
    listing = read(args.shape, importers.parse_dimensions([pair.partition("=")[::2] for pair in args.dim]))
    if args.list:
        print(json.dumps(listing, indent=2)) if args.json else _show_listing(listing)
        return 0
    if not listing["shapes"]:
        first = listing["not_covered"][0]
        raise BadValueError.saying(
            "file", f"nothing in it can be tuned ({first['where']}: {first['reason']}); --list shows all"
        )
    request = options.request(ModelTuneRequest, args, shapes=listing["shapes"])
    request.check(Settings())
    result = ModelTuneResult(**run_with_bar("tune_model", request.model_dump(mode="json", exclude_unset=True)))
    outdated = stand_in_notes(request.shapes)  # the result has those of what was really timed
    result.notes = list(dict.fromkeys([note for note in listing["notes"] if note not in outdated] + result.notes))
    if args.json:
        print(json.dumps(result.model_dump(mode="json") | {"not_covered": listing["not_covered"]}, indent=2))
    else:
        _show_result(result)
        show_not_covered(listing["not_covered"])
        display.say(*result.notes)
    return INTERRUPTED if result.cancelled else 0


def read(source: str, dimensions: importers.Dimensions) -> dict[str, Any]:
    """`source` is a file, a model's folder, a model's name on the Hugging Face hub, or - for standard input."""
    try:
        if source == "-":
            return importers.read_file(sys.stdin.buffer, dimensions)
        path = Path(source)
        if path.is_dir():
            return importers.read_folder(path, dimensions)
        if path.exists():
            with path.open("rb") as file:
                return importers.read_file(file, dimensions)
        if _MODEL_NAME.fullmatch(source) and not _FILE_ENDING.search(source):  # a mistyped path must not be sent
            return importers.read_hub(source, dimensions)
    except importers.MissingDimensionsError as error:
        sentence = f"{error}. Add {' '.join(f'--dim {name}=N' for name in error.names)}"
        raise BadValueError.saying("--dim", sentence) from None
    raise BadValueError.saying(
        "file", f"{source!r} is not MxNxK (such as 128x768x768), a file, or a model's name (owner/model)"
    )


def short_names(names: Sequence[str]) -> str:
    text = ", ".join(dict.fromkeys(re.sub(r"(?<=[./])\d+(?=[./])", "*", name) for name in names))
    return text if len(text) <= 40 else f"{text[:15]}…{text[-24:]}"


def _cells(shape: importers.Shape) -> tuple[str, ...]:
    sizes = f"{shape.m}x{shape.n}x{shape.k}" + f" ×{shape.batch}" * (shape.batch > 1)
    steps = "+".join(str(step.get("op")) for step in shape.epilogue)
    return shape.phase, short_names(shape.names), sizes + " (assumed)" * bool(shape.assumed), str(shape.count), steps


def _table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> None:
    """Without the columns that are empty."""
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    display.table([header[column] for column in used], [[row[column] for column in used] for row in rows[:MOST_ROWS]])
    display.say(*[f"… and {len(rows) - MOST_ROWS} more; --json gives all"] * (len(rows) > MOST_ROWS), "")


def _percent(share: float | None) -> str:
    return "?" if share is None else f"{share:.1%}"


def _show_listing(listing: dict[str, Any]) -> None:
    shapes = [importers.Shape(**shape) for shape in listing["shapes"]]
    display.say(f"{listing['format']}: {sum(shape.count for shape in shapes)} products of {len(shapes)} kinds", "")
    rows = [(*_cells(shape), shape.types.get("b", ""), _percent(shape.share)) for shape in shapes]
    _table(("phase", "names", "MxNxK", "count", "fused", "weights", "work"), rows)
    show_not_covered(listing["not_covered"])
    display.say(*listing["notes"])


def show_not_covered(entries: list[dict[str, Any]]) -> None:
    if entries:
        rows = [(entry["what"], entry["where"], _percent(entry["share"]), entry["reason"]) for entry in entries]
        _table(("not covered", "where", "work", "why"), rows)


def _show_result(result: ModelTuneResult) -> None:
    display.say(*result.summary, f"{result.elapsed_s:.0f} s on {result.host.cpu}; threads: {result.threads}.", "")
    phases = list(dict.fromkeys(each.shape.phase for each in result.shapes))
    shapes = sorted(result.shapes, key=lambda each: (phases.index(each.shape.phase), -(each.share or 0)))
    rows = [(*_cells(each.shape), each.workload.b_dtype, *_timing_cells(each)) for each in shapes]
    _table(("phase", "names", "MxNxK", "count", "fused", "weights", "before", "after", "time", "plan"), rows)


def _timing_cells(each: TunedShape) -> tuple[str, ...]:
    times = [display.seconds(value) if value else "" for value in (each.before_s, each.after_s)]
    plan = f"{each.plan.kernel} {display.blocks(each.plan)}" if each.plan else str(each.reason)
    return *times, _percent(each.share) if each.share else "", plan + _status(each)


def _status(each: TunedShape) -> str:
    if each.status != "failed" and not each.changed:
        return " (kept)"
    return f" ({each.status})" * (each.status != "tuned")

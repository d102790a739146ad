"""gemmtune export"""

import argparse
import contextlib
import json
import re
from pathlib import Path
from typing import Any

from gemm.export import SYSTEMS, Bundle
from gemm.files import write_atomically
from gemm.spec import BadValueError
from gemm.tune.exchange import MAX_IMPORT_BYTES

from .. import importers
from ..exporting import contents_of
from ..exporting.sources import is_tuning
from ..schemas.export import ExportRequest
from ..settings import Settings
from . import display, options, tune_model
from .progress import run_with_bar

_RECORD_ID = re.compile(r"[0-9x]+-[0-9a-f]{16}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="shapes as MxNxK; ids of stored winners; a file from `tune --json` or `records export`; "
        "or a model, log or table, as for `tune`",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help="a folder or a .zip (default: ./NAME)")
    parser.add_argument("--name", help="starts every C name, and names the files (default: kernels)")
    options.add_target(parser)
    parser.add_argument("--system", choices=SYSTEMS, help="default: macos for Apple's CPUs, otherwise linux")
    parser.add_argument("--batch", type=int, help="products that share one B (default: 1)")
    parser.add_argument("--multi", type=int, help="different Bs (default: 1)")
    parser.add_argument("--threads", type=int, help="the most to plan for (default: all the CPU's cores)")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=VALUE", help="such as tokens=128,512")
    json_flag: dict[str, Any] = {"type": options.json_value, "metavar": "JSON"}
    parser.add_argument("--quant", **json_flag, help="the output stage's keywords, or @FILE")
    parser.add_argument("--epilogue", **json_flag, help="a list of fused steps, or @FILE")
    parser.add_argument("--a-dtype", choices=("int8", "uint8", "float32", "float16"))
    parser.add_argument("--b-dtype", choices=("int8", "uint8"))
    parser.add_argument("--encoding", help="of weights with group scales, such as Q4_K or nbits4-32z")
    parser.add_argument("--cold", action="store_true", default=None, help="plan for weights that come from memory")
    parser.add_argument("--plan", **json_flag, help="any fields of a plan")
    parser.add_argument("--loop", **json_flag, action="append", default=[], help="steps with no product; repeatable")
    parser.add_argument("--scalar-floats", action="store_true", help="on Hexagon: exact float steps, and slow ones")
    parser.add_argument("--json", action="store_true", help="print the manifest")


def main(args: argparse.Namespace) -> None:
    source, not_covered = _source(args)
    loops = [{"steps": loop} if isinstance(loop, list) else loop for loop in args.loop]
    batch, multi = (getattr(args, name) if "m" in source else None for name in ("batch", "multi"))
    request = options.request(ExportRequest, args, **source, loops=loops, batch=batch, multi=multi)
    bundle: Bundle = run_with_bar("export", contents_of(request, Settings()))["bundle"]
    output = args.output or Path(request.name)
    if output.suffix.lower() == ".zip":
        write_atomically(output, [bundle.zipped()])
    else:
        bundle.write(output)
    if args.json:
        print(json.dumps(bundle.manifest, indent=2))
    else:
        _show(bundle, output)
        tune_model.show_not_covered(not_covered)


def _source(args: argparse.Namespace) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The request's fields for the products, and what a file holds besides them."""
    words = args.sources
    if words and all(map(options.SHAPE.fullmatch, words)):
        _refuse_flags(args, "dim")
        sizes, multi = list(map(options.shape, words)), args.multi or 1
        counts = {"batch": (args.batch or 1) * multi, "b_matrices": multi}
        return sizes[0] if len(words) == 1 else {"shapes": [each | counts for each in sizes]}, []
    _refuse_flags(args, "batch", "multi")
    if not (words or args.loop):
        raise BadValueError.saying(
            "arguments", "name what to export: MxNxK, a stored winner's id, a file or a model; or give --loop"
        )
    if all(map(_RECORD_ID.fullmatch, words)):
        _refuse_flags(args, "dim")
        return {"records": words or None}, []
    if len(words) > 1:
        raise BadValueError.saying(
            "arguments", "give one file or model, or several MxNxK, or several ids of stored winners"
        )
    if tuning := _tuning_in(Path(words[0])):
        _refuse_flags(args, "dim")
        return {"tuning": tuning}, []
    listing = tune_model.read(words[0], importers.parse_dimensions([pair.partition("=")[::2] for pair in args.dim]))
    if not listing["shapes"]:
        raise BadValueError.saying("arguments", "nothing in it can be exported; `gemmtune tune --list` says why")
    return {"shapes": listing["shapes"]}, listing["not_covered"]


def _refuse_flags(args: argparse.Namespace, *names: str) -> None:
    for name in names:
        if getattr(args, name):
            raise BadValueError.saying(
                "arguments", f"--{name} is for {'a model, log or table' if name == 'dim' else 'MxNxK'}"
            )


def _tuning_in(path: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if path.is_file() and path.stat().st_size <= MAX_IMPORT_BYTES:
            document = json.loads(path.read_bytes())
            return document if is_tuning(document) else None
    return None


def _show(bundle: Bundle, output: Path) -> None:
    target, rows = bundle.manifest["target"], []
    for kernel in bundle.manifest["kernels"]:
        if kernel["kind"] == "loop":
            rows.append((kernel["name"], "any", "", kernel["steps"], "", "", "predicted"))
        for each in kernel.get("plans", ()):
            basis = f"measured: {display.seconds(each['median_s'])}" if each["basis"] == "measured" else "predicted"
            sizes, plan = f"{each['m']}x{kernel['n']}x{kernel['k']}", each["plan"]
            rows.append(
                (kernel["name"], sizes, kernel["b_dtype"], kernel["steps"], plan["kernel"], plan["threads"], basis)
            )
    display.table(("C name", "MxNxK", "weights", "fused", "kernel", "threads", "plan"), rows)
    reasons = [each.get("reason") for kernel in bundle.manifest["kernels"] for each in kernel.get("plans", ())]
    display.say("", *(f"Predicted: {reason}." for reason in dict.fromkeys(reasons) if reason))
    display.say(*(f"Warning: {warning}" for warning in bundle.manifest["warnings"]))
    machine = f"{target['cpu']} ({target['arch']}, {target['system']})"
    display.say(f"Wrote {output} for {machine}. On that machine, `make check` builds and runs the example.")

"""Flags that several commands share. Each fills the field of a request that has its `dest`."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..schemas.base import Body

Request = TypeVar("Request", bound=Body)

SHAPE = re.compile(r"(\d+)[x×X](\d+)[x×X](\d+)", re.ASCII)


def three_sizes(text: str, names: Sequence[str], form: str) -> dict[str, int]:
    if not (match := SHAPE.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"must be {form}, not {text!r}")
    return dict(zip(names, map(int, match.groups()), strict=True))


def shape(text: str) -> dict[str, int]:
    return three_sizes(text, "mnk", "MxNxK, such as 128x768x768")


def json_value(text: str) -> Any:
    """JSON, or @FILE that holds it."""
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"not valid JSON: {error}") from error
    except OSError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_problem(parser: argparse.ArgumentParser, **of_threads: Any) -> None:
    """Without the shape itself."""
    parser.add_argument("--batch", type=int, help="products that share one B (default: 1)")
    parser.add_argument("--multi", type=int, help="different Bs (default: 1)")
    parser.add_argument(
        "--threads", **of_threads or {"type": int, "help": "the most to use (default: all usable cores)"}
    )
    parser.add_argument("--json", action="store_true", help="print JSON, in the form that the service answers in")


def add_target(parser: argparse.ArgumentParser, **of_cpu: Any) -> None:
    parser.add_argument("--cpu", **of_cpu or {"help": "a preset, such as graviton3 (default: this machine)"})
    for level in "123":
        parser.add_argument(f"--l{level}", dest=f"l{level}_bytes", metavar="SIZE", help=f"L{level} size, such as 1MiB")


def add_workload(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quant", type=json_value, metavar="JSON", help="the output stage's keywords, or @FILE")
    parser.add_argument("--epilogue", type=json_value, metavar="JSON", help="a list of fused steps, or @FILE")
    parser.add_argument("--a-dtype", choices=("int8", "uint8", "float32", "float16"))
    parser.add_argument("--b-dtype", choices=("int8", "uint8"))
    parser.add_argument("--encoding", metavar="NAME", help="of weights with group scales, such as Q4_K or nbits4-32z")
    parser.add_argument("--cold", action="store_true", help="time with the weights out of cache")


def request(model: type[Request], args: argparse.Namespace, **fields: Any) -> Request:
    flags = {name: value for name, value in vars(args).items() if name in model.model_fields and value is not None}
    return model.model_validate(flags | fields)

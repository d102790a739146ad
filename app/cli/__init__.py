"""The `gemmtune` command. Each subcommand is a module with `add_arguments(parser)` and `main(args)`."""

import argparse
import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from pydantic import ValidationError

from gemm.files import NO_HOME, home
from gemm.spec import InputError

from ..errors import ServiceError, from_exception

# Only the module of the chosen command is imported.
COMMANDS = {
    "serve": "start the service and its dashboard",
    "plan": "predict a product's plan, or a whole model's time, on any CPUs",
    "run": "verify and time a product on this machine",
    "compare": "say whether runs got slower, as a gate for CI",
    "tune": "search for the fastest plan on this machine",
    "race": "race this machine's kernels against the installed peers",
    "runs": "list and delete the service's stored runs",
    "jobs": "list and delete the service's jobs",
    "records": "list, export, import, apply and delete stored winners",
    "export": "write kernels as a C bundle, for any CPU",
    "optimize": "speed up an ONNX model in ONNX Runtime, for any CPU",
    "worker": "join a fleet, and take the jobs for this kind of CPU",
}
FAILED, REFUSED, INTERRUPTED = 1, 2, 130


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gemmtune", description="Exact int8 GEMM: plans, timings and tuning.")
    parser.add_argument("--version", action="version", version=f"gemmtune {version('gemmtune')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    return parser


@contextlib.contextmanager
def _some_home(command: str) -> Iterator[None]:
    """A command's locks and database need a folder, which its worker processes share."""
    if home() != NO_HOME:
        yield
        return
    print(f"gemmtune {command}: this user has no home, so nothing is kept; set GEMMTUNE_HOME", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="gemmtune-") as folder:
        os.environ["GEMMTUNE_HOME"] = folder
        try:
            yield
        finally:
            del os.environ["GEMMTUNE_HOME"]


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    args = _parser(argv[0] if argv else None).parse_args(argv)
    try:
        with _some_home(args.command):
            status = args.main(args) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as with `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        print(f"gemmtune {args.command}: {error}", file=sys.stderr)
        return FAILED
    except (ServiceError, InputError, ValidationError, MemoryError) as error:
        failure = from_exception(error)
        print(f"gemmtune {args.command}: {failure}", file=sys.stderr)
        return REFUSED if failure.status < 500 else FAILED
    return status

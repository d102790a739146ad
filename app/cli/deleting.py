"""What the commands that delete have in common: which rows, and the question that comes first."""

import argparse
from collections.abc import Sequence

from rich.prompt import Confirm

from ..errors import refusal
from . import display

MOST_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID")
    parser.add_argument("--all", action="store_true", help="every one that is stored")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def require_choice(args: argparse.Namespace, is_filtered: bool = False) -> None:
    if bool(args.ids) + args.all + is_filtered != 1:
        raise refusal("ID", "say what to delete in one way: by ids, by --all, or by the filters that --help lists")


def confirm(args: argparse.Namespace, noun: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Shows what would go, and returns only if it is to go."""
    if args.yes or not rows:
        return
    display.table(header, rows[:MOST_SHOWN])
    if len(rows) > MOST_SHOWN:
        display.say(f"… and {len(rows) - MOST_SHOWN:,} more")
    if not agrees(f"Delete {display.count(len(rows), noun)} for good?"):
        raise refusal("--yes", "nothing was deleted; answer y, or give this flag")


def agrees(question: str) -> bool:
    try:
        return Confirm.ask(question, default=False, case_sensitive=False)
    except EOFError:
        return False

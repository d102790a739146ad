"""gemmtune runs"""

import argparse
import contextlib

from ..schemas.problem import Sizes
from ..schemas.stored import RunSummary
from ..store.database import Database, Row, database_path
from ..store.runs import delete_runs
from . import display
from .stored import Table


def _cells(run: Row) -> tuple[object, ...]:
    work = [display.sizes(Sizes(**run)), run["types"], run["epilogue"], run["weights"] == "cold" and "cold"]
    return (
        run["id"],
        display.when(run["created_at"]),
        run["kind"],
        ", ".join(filter(None, work)),
        ", ".join(filter(None, (run["label"], run["name"]))),
        run["machine"],
        run["threads"],
        display.seconds(run["median_s"]),
    )


RUNS = Table(
    name="runs",
    summary=RunSummary,
    filters={"machine": "a host's name", "job_id": "the id of the job that stored them"},
    header=("id", "when", "kind", "product", "label", "machine", "threads", "median"),
    cells=_cells,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    RUNS.add_actions(parser)


def main(args: argparse.Namespace) -> None:
    with contextlib.closing(Database(database_path())) as database:
        if args.action == "list":
            RUNS.show(database, args)
        else:
            display.say(f"Deleted {display.count(delete_runs(database, RUNS.confirmed_ids(database, args)), 'run')}.")

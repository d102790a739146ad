"""gemmtune jobs"""

import argparse
import contextlib

from ..schemas.problem import Sizes
from ..schemas.stored import JobSummary
from ..settings import Settings
from ..store.database import Database, Row, database_path
from ..store.jobs import STATES, Jobs
from . import deleting, display
from .stored import Table


def _cells(job: Row) -> tuple[object, ...]:
    shapes = job["shapes"] and display.count(job["shapes"], "shape")
    work = [job["model"], shapes, job["m"] and display.sizes(Sizes(**job)), job["types"], job["steps"]]
    return (
        job["id"],
        display.when(job["created_at"]),
        job["kind"],
        ", ".join(filter(None, work)),
        job["label"] or "",
        job["state"],
        job["machine"] or "",
    )


JOBS = Table(
    name="jobs",
    summary=JobSummary,
    filters={"machine": "a host's name", "state": ", ".join(STATES)},
    header=("id", "when", "kind", "work", "label", "state", "machine"),
    cells=_cells,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    JOBS.add_actions(parser).add_argument(
        "--runs", action=argparse.BooleanOptionalAction, help="also the runs that they stored (default: ask, or keep)"
    )


def main(args: argparse.Namespace) -> None:
    with contextlib.closing(Database(database_path())) as database:
        if args.action == "list":
            JOBS.show(database, args)
        else:
            _delete(Jobs(Settings(), database), JOBS.confirmed_ids(database, args), args)


def _delete(jobs: Jobs, ids: list[str], args: argparse.Namespace) -> None:
    runs, with_runs = jobs.delete(*ids, with_runs=True, dry_run=True, field="ID")["runs"], bool(args.runs)
    if runs and args.runs is None and not args.yes:
        with_runs = deleting.agrees(f"Also delete the {display.count(runs, 'run')} that they stored?")
    gone = jobs.delete(*ids, with_runs=with_runs, field="ID")
    fate = f" {'Deleted' if with_runs else 'Kept'} their {display.count(runs, 'run')}." if runs else ""
    display.say(f"Deleted {display.count(gone['jobs'], 'job')}.{fate}")

"""gemmtune records"""

import argparse
import sys
import typing
from pathlib import Path

from pydantic import TypeAdapter

from gemm.tune import exchange
from gemm.tune import records as library
from gemm.tune.record_format import Record

from .. import records
from ..schemas.tune import RecordSummary
from . import deleting, display

HEADER = ("id", "workload", "measured on", "threads", "median", "used here")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions.add_parser("list", help="show the stored winners").add_argument("--json", action="store_true")
    export = actions.add_parser("export", help="print records")
    export.add_argument("ids", nargs="*", metavar="ID", help="default: all")
    export.add_argument("--format", choices=typing.get_args(records.Format), default="json")
    actions.add_parser("import", help="store an export").add_argument("file", help="a JSON export, or - for stdin")
    actions.add_parser("apply", help="use another machine's winner here").add_argument("id", metavar="ID")
    deleting.add_arguments(actions.add_parser("delete", help="forget winners"))


def main(args: argparse.Namespace) -> None:
    match args.action:
        case "list":
            _show(library.list_records(trials=False), args.json)
        case "export":
            sys.stdout.write(records.export(args.ids, args.format))
        case "import":
            with sys.stdin.buffer if args.file == "-" else Path(args.file).open("rb") as file:
                _show(exchange.import_json(file.read(exchange.MAX_IMPORT_BYTES + 1)))
        case "apply":
            _show([library.apply(records.get(args.id)["id"])])
        case "delete":
            _delete(args)


def _delete(args: argparse.Namespace) -> None:
    deleting.require_choice(args)
    chosen = [records.get(id) for id in dict.fromkeys(args.ids)] or library.list_records(trials=False)
    is_a_scripts_one = len(args.ids) == 1 and not sys.stdin.isatty()  # which has never needed --yes
    if not is_a_scripts_one:
        rows = [_row(RecordSummary(**records.with_mismatch(record))) for record in chosen]
        deleting.confirm(args, "winner", HEADER, rows)
    display.say(f"Deleted {display.count(records.delete([record['id'] for record in chosen]), 'winner')}.")


def _show(found: list[Record], as_json: bool = False) -> None:
    summaries = [RecordSummary(**records.with_mismatch(record)) for record in found]
    if as_json:
        print(TypeAdapter(list[RecordSummary]).dump_json(summaries, indent=2).decode())
    elif summaries:
        display.table(HEADER, map(_row, summaries))
    else:
        display.say("No records. `gemmtune tune MxNxK` makes one.")


def _row(record: RecordSummary) -> tuple[object, ...]:
    used = f"no: {record.mismatch}" if record.mismatch else "yes"
    return (
        record.id,
        record.workload,
        record.machine.cpu,
        record.threads,
        f"{display.seconds(record.best.median_s)} {record.weights}",
        used,
    )

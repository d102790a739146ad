"""Listing one of the service's tables, straight from its database, whether or not the service runs."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter

from ..store.database import Database, Row, Selection
from . import deleting, display

USUAL_LIMIT = 50


@dataclass(frozen=True)
class Table:
    name: str
    summary: type[BaseModel]
    filters: dict[str, str]  # the help of each flag, by the column that must equal it
    header: Sequence[str]
    cells: Callable[[Row], Sequence[object]]

    def add_actions(self, parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
        """Adds `list` and `delete`, and gives the parser of `delete`."""
        actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
        listing = actions.add_parser("list", help=f"show the {self.name}, newest first")
        listing.add_argument("--limit", type=int, default=USUAL_LIMIT, help=f"default: {USUAL_LIMIT}; 0 for all")
        listing.add_argument("--json", action="store_true")
        deletion = actions.add_parser("delete", help=f"delete {self.name}, after a confirmation")
        deleting.add_arguments(deletion)
        for action in (listing, deletion):
            action.add_argument("--label", help="text that the label contains")
            for column, meaning in self.filters.items():
                action.add_argument(f"--{column.removesuffix('_id')}", dest=column, help=meaning)
        return deletion

    def show(self, database: Database, args: argparse.Namespace) -> None:
        rows, total = self._matching(database, args, args.limit or -1)
        if args.json:
            print(TypeAdapter(list).dump_json([self.summary(**row) for row in rows], indent=2).decode())
        else:
            display.table(self.header, map(self.cells, rows))
            display.say(f"{len(rows):,} of {total:,} {self.name}")

    def confirmed_ids(self, database: Database, args: argparse.Namespace) -> list[str]:
        deleting.require_choice(args, is_filtered=any(getattr(args, name) for name in ("label", *self.filters)))
        if args.ids:
            rows = database.get_all(self.name, args.ids, ", ".join(self.summary.model_fields), "ID")
        else:
            rows, _ = self._matching(database, args, -1)
        deleting.confirm(args, self.name.removesuffix("s"), self.header, [self.cells(row) for row in rows])
        return [row["id"] for row in rows]

    def _matching(self, database: Database, args: argparse.Namespace, limit: int) -> tuple[list[Row], int]:
        selection = Selection({column: getattr(args, column) for column in self.filters}, args.label, limit=limit)
        return database.page(self.name, list(self.summary.model_fields), selection)

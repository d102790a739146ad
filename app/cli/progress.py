"""A progress bar for a task that runs in this process, which Ctrl-C cancels."""

import signal
from typing import Any

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ..tasks import run_task
from ..tasks.control import Control, Result
from . import display


class _BarControl(Control):
    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self._bar, self._row = bar, bar.add_task("", total=1.0)
        self._cancelled = self._waiting = False

    def publish(self, progress: float, result: Result | None) -> None:
        best = (result or {}).get("best")
        note = f"best so far {display.seconds(best['median_s'])}" if best else (result or {}).get("activity", "")
        self._bar.update(self._row, completed=progress, description=note, refresh=True)

    def announce(self, waiting: bool, extra_s: float) -> None:
        self._waiting = waiting

    def is_cancelled(self) -> bool:
        return self._cancelled

    def interrupt(self, *_: object) -> None:
        if self._cancelled or self._waiting:
            raise KeyboardInterrupt
        self._cancelled = True


def run_with_bar(task: str, payload: dict[str, Any]) -> Result:
    """The first Ctrl-C ends the task with its best so far; a second abandons it."""
    console = display.console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    # The bar is drawn between trials. A thread that drew it by the clock would disturb them.
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    ) as bar:
        control = _BarControl(bar)
        before = signal.signal(signal.SIGINT, control.interrupt)
        try:
            return run_task(task, payload, control)
        finally:
            signal.signal(signal.SIGINT, before)

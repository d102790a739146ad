"""The work that runs generated code.

A task is a function `(payload, control) -> result` between dicts of plain values. The service's worker processes,
a fleet's workers and the command line all call it through `run_task`. The payload and result of a job are stored and
may cross a broker, so they are JSON; a task that answers a request directly may also take and give NumPy arrays.
"""

import importlib
from typing import Any

from .control import Control

# Named rather than imported, so that the API process need not load them.
TASKS = {
    "run": ".run:run",
    "pack": ".pack:pack",
    "probe": ".probe:probe",
    "tune": ".tune:tune",
    "tune_model": ".model:tune_model",
    "graph": ".graph:graph",
    "optimize": ".optimize:optimize",
    "optimize_file": ".optimize:optimize_file",
    "export": ".export:export",
    "rope": ".ops:rope",
    "elementwise": ".ops:elementwise",
}


def run_task(name: str, payload: dict[str, Any], control: Control) -> dict[str, Any]:
    """Wait until no other measurement runs on this machine, then run the task."""
    module, function = TASKS[name].split(":")
    task = getattr(importlib.import_module(module, __name__), function)
    with control.turn():
        return task(payload, control)

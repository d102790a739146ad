"""The one timing loop, the search for the fastest plan, its statistics and its records."""

from . import calibration, exchange, record_format, records
from .arena import Progress
from .machine import digest, this_machine
from .record_format import Record
from .result import Result
from .space import PARAMETERS, checked_values
from .statistics import MARGIN, Interval, Speedup, median_interval
from .timing import MIN_SAMPLES, Timing, in_turns, measure
from .yardstick import measure_beside_yardstick

__all__ = [
    "MARGIN", "MIN_SAMPLES", "PARAMETERS", "Interval", "Progress", "Record", "Result", "Speedup", "Timing",
    "calibration", "checked_values", "digest", "exchange", "in_turns", "measure", "measure_beside_yardstick",
    "median_interval", "record_format", "records", "this_machine",
]  # fmt: skip

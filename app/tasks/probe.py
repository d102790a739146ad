"""Measure this machine's peak and bandwidths."""

import dataclasses
from typing import Any

from gemm.tune.calibration import calibrate

from .control import Control


def probe(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    return dataclasses.asdict(calibrate())

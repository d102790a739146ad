"""Bundles: kernels as object code, with the C that packs weights and calls them. docs/export.md describes them."""

from .bundle import Bundle, make_bundle
from .target import SYSTEMS, cpu_of_machine
from .wanted import Measurement, WantedLoop, WantedProduct
from .workload import Workload

__all__ = [
    "SYSTEMS", "Bundle", "Measurement", "WantedLoop", "WantedProduct", "Workload", "cpu_of_machine", "make_bundle",
]  # fmt: skip

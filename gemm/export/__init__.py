"""Bundles: kernels as object code, with the C that packs weights and calls them. See docs/reference/bundles.md."""

from .bundle import Bundle, make_bundle
from .names import require_bundle_name
from .target import SYSTEMS, cpu_of_machine, usual_system
from .wanted import Measurement, WantedLoop, WantedProduct

__all__ = [
    "SYSTEMS", "Bundle", "Measurement", "WantedLoop", "WantedProduct", "cpu_of_machine", "make_bundle",
    "require_bundle_name", "usual_system",
]  # fmt: skip

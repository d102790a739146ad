"""Compile a bundle. It runs in the worker, since LLVM ends the process that it fails in."""

from typing import Any

from gemm.export import make_bundle

from .control import Control


def export(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    """`payload` is what `exporting.contents_of` gave."""
    control.expect(max((product.workload.problem.macs for product in payload["products"]), default=0))

    def progress(share: float) -> None:
        if control.report(share):
            raise KeyboardInterrupt  # half a bundle is of no use

    return {"bundle": make_bundle(**payload, progress=progress)}

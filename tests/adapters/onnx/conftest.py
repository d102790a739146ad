import contextlib
import importlib.util
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import require

require(all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "ziglang"))), "the extra `onnx`")

import onnx  # noqa: E402

from gemm.adapters.onnx import LIBRARY, MODEL, Options, Report, compare, optimize, plans  # noqa: E402

from .models import PATTERNS, inputs, merged, session_of  # noqa: E402


@dataclass(frozen=True)
class Optimized:
    original: Path
    folder: Path
    report: Report

    @property
    def library(self):
        return self.folder / LIBRARY

    @property
    def model(self):
        return onnx.load(self.folder / MODEL)

    def session(self, **options):
        return session_of(self.folder / MODEL, self.library, **options)


@contextlib.contextmanager
def in_haste(rows=()):
    """With few plans to compile, and the shortest timings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plans, "USUAL_ROWS", rows)
        patch.setattr(compare, "CALL_S", 0.002)
        patch.setattr(compare, "WHOLE_S", 0.02)
        yield


def optimized(model, folder, rows=(), **options):
    original = folder / "original.onnx"
    if not original.exists():
        onnx.save(model, original)
    with in_haste(rows):
        report = optimize(original, folder / "out", Options(**{"keep_slower": True, "inputs": inputs()} | options))
    return Optimized(original, folder / "out", report)


@pytest.fixture(scope="session")
def every_pattern(tmp_path_factory):
    return optimized(merged(PATTERNS), tmp_path_factory.mktemp("patterns"), rows=(16,), threads=2)

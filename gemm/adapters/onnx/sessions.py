"""ONNX Runtime sessions, for sampling, comparing and timing."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

_ERRORS = (
    errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.InvalidProtobuf, errors.NotImplemented,
    errors.RuntimeException, errors.EPFail, RuntimeError, ValueError,
)  # fmt: skip


class RunError(Exception):
    """ONNX Runtime would not load or run a model."""


@contextlib.contextmanager
def running() -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        raise RunError(" ".join(str(error).split())[:600]) from None


def session_options(threads: int, library: Path | None = None) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Sessions take turns, and one's idle threads must not spin while the other is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if library:
        options.register_custom_ops_library(str(library.resolve()))
    return options


def open_session(model: Path, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

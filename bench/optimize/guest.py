"""Runs inside qemu: INPUTS.npz MODEL LIBRARY [MODEL LIBRARY]..., with - for no library.

One run of each model goes between two marks (see bench/arm/trace.c), as trace 1, 2 and so on.
"""

import contextlib
import os
import sys

import numpy as np
import onnxruntime

MARK_FD = 41089


def _mark(number: int) -> None:
    with contextlib.suppress(OSError):
        os.lseek(MARK_FD, number, 0)


def main() -> None:
    arrays = dict(np.load(sys.argv[1]))
    for number, (model, library) in enumerate(zip(sys.argv[2::2], sys.argv[3::2], strict=True), 1):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        if library != "-":
            options.register_custom_ops_library(library)
        session = onnxruntime.InferenceSession(model, options)
        session.run(None, arrays)  # the first run also plans the memory
        _mark(number)
        outputs = session.run(None, arrays)
        _mark(0)
        np.save(f"{number}.npy", outputs[0])


if __name__ == "__main__":
    main()

"""Runs inside qemu. For each request on its input, it calls one contestant between two marks (see trace.c).

It has the host compile its kernels, which is some twenty times quicker, and so the host also learns their functions.
"""

import contextlib
import json
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any
from unittest import mock

from gemm.ir import Module, Target
from gemm.runtime import Code, cache

from .jobs import JOBS, Run

MARK_FD = 41089


def _ask(**message: Any) -> Any:
    print(json.dumps(message), flush=True)
    return json.loads(sys.stdin.readline())


def _object_code(module: Module) -> bytes:
    Path("module").write_bytes(pickle.dumps((module.target, str(module))))
    return bytes.fromhex(_ask(compile="module"))


def _load(target: Target, object_bytes: bytes, fields: list[str]) -> Code:
    code = Code(target, object_bytes, fields)
    Path("object").write_bytes(object_bytes)
    _ask(address=code.address(_ask(loaded="object")))
    return code


def _mark(number: int) -> None:
    with contextlib.suppress(OSError):
        os.lseek(MARK_FD, number, 0)


def _trace(run: Run) -> None:
    """Each call overwrites the last one's trace. The earlier ones warm the caches, and Python's own specializing."""
    start = time.thread_time()
    for calls in range(1, 20):
        _mark(1)
        run()
        _mark(0)
        if calls > 1 and time.thread_time() - start > 0.1:
            break


def main() -> None:
    _trace(lambda: None)
    request = _ask(plan=None)
    while request:
        job, shape, peer = JOBS[request["job"]], tuple(request["shape"]), request["peer"]
        run = job.peers[peer](shape) if peer else job.ours(shape, request["plan"])
        _trace(run)
        plan = getattr(run, "plan", None)
        request = _ask(plan=plan and plan.to_dict())


if __name__ == "__main__":
    with mock.patch.multiple(cache, object_code=_object_code, Code=_load):
        main()

"""The memory that the largest accepted request of each kind makes, against --max-memory-bytes. Needs Linux.

    python -m bench.memory [--limit 256MiB] [CASE...]

Each case starts a service, and shrinks one size by a tenth at a time until the request is accepted.
The figure is the growth of the peak resident memory of the API's process and of its workers, added up.
"""

import argparse
import io
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gemm.cpu import parse_size
from tests.live import LiveService, serve, tensor

Request = tuple[str, dict[str, Any]]  # a route, and the keywords of its POST

GELU, RESIDUAL = {"op": "gelu"}, {"op": "addf", "rhs": "residual"}
ROPE = {"op": "rope", "head_dim": 64}
ALL_OF_A_EACH = {"n_block": 32, "order": "columns", "threads": 16, "pack_a": True}
LARGEST = 1 << 24
SHRINK = 0.9


def _ones(*shape: int, dtype: str = "int8") -> np.ndarray:
    return np.ones(shape, dtype)


def _run(**fields: Any) -> Request:
    return "/v1/run", {"json": {"budget_s": 0.01} | fields}


def _tune(**fields: Any) -> Request:
    return "/v1/tune", {"json": {"budget_s": 2} | fields}


def _npz(route: str, **arrays: Any) -> Request:
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return route, {"content": file.getvalue()}


def _graph(m: int) -> Request:
    nodes = [{"name": "h", "op": "gelu", "lhs": "x"}, {"name": "y", "op": "addf", "lhs": "h", "rhs": "x"}]
    return "/v1/graph", {"json": {"nodes": nodes, "tensors": {"x": tensor(_ones(m, 256, dtype="float32"))}}}


# Each case: a size that is too large for 256 MiB, and the request for a size.
CASES: dict[str, tuple[int, Callable[[int], Request]]] = {
    "gelu": (3900, lambda s: _run(m=s, n=s, k=8, epilogue=[GELU])),
    "twelve-steps": (3900, lambda s: _run(m=s, n=1024, k=8, epilogue=[ROPE, RESIDUAL, *[{"op": "negf"}] * 10])),
    "large-c": (9000, lambda s: _run(m=s, n=s, k=8, quant={})),
    "large-a": (70000, lambda s: _run(m=s, n=8, k=4096)),
    "float-a": (4000, lambda s: _run(m=s, n=8, k=4096, a_dtype="float32")),
    "large-b": (20000, lambda s: _run(m=1, n=s, k=4096)),
    "grouped-b": (40000, lambda s: _run(m=16, n=s, k=4096, encoding="Q4_K")),
    "grouped-c": (9000, lambda s: _run(m=s, n=2048, k=32, encoding="nbits8-16f")),
    "wide": (1 << 21, lambda s: _run(m=1, n=s, k=1)),
    "tall": (1 << 23, lambda s: _run(m=s, n=1, k=1, epilogue=[GELU])),
    "cold": (20000, lambda s: _run(m=1, n=s, k=4096, cold=True)),
    "scratch": (9000, lambda s: _run(m=s, n=512, k=2048, threads=16, plan=ALL_OF_A_EACH | {"m_block": s})),
    "returned-c": (4000, lambda s: _run(a=tensor(_ones(s, 8)), b=tensor(_ones(8, s)))),
    "listed-a": (3000, lambda s: _run(a=[[-100] * 1000] * s, b=tensor(_ones(1000, 1)))),
    "compressed-b": (16000, lambda s: _npz("/v1/pack", b=_ones(4096, s))),
    "arm-gemm-b": (9000, lambda s: ("/v1/pack", {"json": {"b": tensor(_ones(4096, s)), "layout": "arm_gemm"}})),
    "elementwise": (20000, lambda s: ("/v1/elementwise", {"json": {"op": "divf", "shape": [s, 1024]}})),
    "broadcast": (4000, lambda s: ("/v1/elementwise", {"json": {"op": "addf", "lhs": [[1]] * s, "rhs": [1] * s}})),
    "rope": (20000, lambda s: ("/v1/rope", {"json": {"shape": [1, s, 16, 64]}})),
    "graph": (3000, _graph),
    "export": (20000, lambda s: ("/v1/export", {"json": {"m": 64, "n": s, "k": 4096}})),
    "tune": (3900, lambda s: _tune(m=s, n=s, k=64, epilogue=[GELU, RESIDUAL])),
    "tune-cold": (20000, lambda s: _tune(m=1, n=s, k=4096, cold=True)),
    "tune-model": (9000, lambda s: _tune(shapes=[{"m": 1, "n": s, "k": 1024, "count": 200}])),
}  # fmt: skip


def _kib(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1])


def _finish(service: LiveService, route: str, reply: Any) -> None:
    assert reply.is_success, reply.text
    if route == "/v1/tune":
        job = service.wait(reply.json()["id"])
        assert job["state"] == "done", job["error"]


def growth(limit: int, start: int, request_for: Callable[[int], Request]) -> tuple[int, int]:
    """The largest size that is accepted, and the bytes by which it made the service grow."""
    with serve(max_memory_bytes=limit) as service:
        route, _ = request_for(1)
        small = {"m": 1, "n": 1, "k": 1, "budget_s": 0.01}  # a process's imports are no request's
        warming = "/v1/tune" if route == "/v1/tune" else "/v1/run"
        _finish(service, warming, service.post(warming, json=small))
        pids = [service.process.pid, service.worker_pid("jobs" if route == "/v1/tune" else "calls")]
        size = min(start * max(limit >> 28, 1), LARGEST)
        while size:
            before = sum(_kib(pid, "VmRSS") for pid in pids)
            for pid in pids:
                Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
            reply = service.post(route, **request_for(size)[1])
            if reply.status_code not in (413, 422):
                _finish(service, route, reply)
                return size, 1024 * (sum(_kib(pid, "VmHWM") for pid in pids) - before)
            assert "GEMMTUNE_MAX" in reply.text, reply.text
            size = int(size * SHRINK)
    return 0, 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--limit", type=parse_size, default="256MiB")
    args = parser.parse_args()
    worst = 0
    print(f"{'case':<14}{'size':>10}{'MiB':>7}  of the limit")
    for name in args.cases or CASES:
        size, grown = growth(args.limit, *CASES[name])
        worst = max(worst, grown)
        print(f"{name:<14}{size:>10}{grown >> 20:>7}  {grown / args.limit:.0%}", flush=True)
    return int(worst > args.limit)


if __name__ == "__main__":
    sys.exit(main())

"""The service under load: plans while a job runs, many clients at once, and memory over many runs.

python -m bench.service [--parts plans clients memory]. It starts its own service on loopback, and needs Linux.
Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from tests.live import LiveService, array, serve, tensor

LEAST_PLANS_PER_S = 500
MOST_P99_S = 0.1
REPEATED = 200
CLIENTS = 32
BRIEFLY = {"budget_s": 0.005}  # the runs' own timings are not looked at
MOST_GROWTH = 0.05  # of all processes' memory, over the second half of the runs


class Connection:
    """The least HTTP that will do, as the clients share the service's cores."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def post(self, path: str, document: dict[str, Any]) -> tuple[int, bytes]:
        body = json.dumps(document)
        self._writer.write(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].split()[0])
        return int(head.split()[1]), await self._reader.readexactly(length)


@contextlib.asynccontextmanager
async def connect(service: LiveService) -> AsyncIterator[Connection]:
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(service.url).port)
    with contextlib.closing(writer):
        yield Connection(reader, writer)


def at_once(count: int, client: Callable[[int], Any]) -> None:
    async def all_of_them() -> None:
        await asyncio.gather(*map(client, range(count)))

    asyncio.run(all_of_them())


def different_shapes(count: int, most_m: int, most_side: int) -> list[dict[str, Any]]:
    """Sizes are spread evenly over the powers of two. No two shapes share N and K."""
    draw, shapes = random.Random(0), dict[tuple[int, int], dict[str, Any]]()
    while len(shapes) < count:
        n, k = (int(16 * (most_side / 16) ** draw.random()) for _ in "nk")
        shapes[n, k] = {"m": int(most_m ** draw.random()), "n": n, "k": k}
    return list(shapes.values())


def plans(args: argparse.Namespace) -> bool:
    """One shape in four is for a preset. The service remembers answers, so new shapes are the worst case."""
    with serve() as service:
        presets = [cpu["name"] for cpu in service.ok("/v1/cpus")["items"] if cpu["arch"] == "aarch64"]
        shapes = different_shapes(REPEATED + int(5000 * args.seconds), 4096, 16384)
        for index in range(0, len(shapes), 4):
            shapes[index]["cpu"] = presets[index // 4 % len(presets)]
        repeated, unseen = shapes[:REPEATED], iter(shapes[REPEATED:])
        for shape in repeated:
            service.ok("/v1/plan", shape)
        met = [_load(service, "new shapes, no job", unseen, args)]
        job = service.ok("/v1/tune", {"m": 512, "n": 2048, "k": 2048, "sweep": True, "budget_s": 600})["id"]
        service.job_when(job, lambda seen: seen["progress"] > 0)
        met.append(_load(service, "new shapes, while a job runs", unseen, args))
        met.append(_load(service, f"{REPEATED} known shapes, while a job runs", itertools.cycle(repeated), args))
        assert service.ok(f"/v1/jobs/{job}")["state"] == "running", "the job ended before the load did"
    return all(met)


def _load(service: LiveService, title: str, shapes: Iterator[dict[str, Any]], args: argparse.Namespace) -> bool:
    latencies: list[float] = []
    start, used_s = time.perf_counter(), _cpu_s(service.process.pid)

    async def client(index: int) -> None:
        async with connect(service) as connection:
            while (sent_at := time.perf_counter()) < start + args.seconds and (shape := next(shapes, None)):
                status, body = await connection.post("/v1/plan", shape)
                latencies.append(time.perf_counter() - sent_at)
                assert status == 200, body

    at_once(args.connections, client)
    rate = len(latencies) / (time.perf_counter() - start)
    cpu_ms = 1e3 * (_cpu_s(service.process.pid) - used_s) / len(latencies)
    p99_s = statistics.quantiles(latencies, n=100)[-1]
    print(
        f"plans: {title}: {rate:.0f} a second on {args.connections} connections; "
        f"median {1e3 * statistics.median(latencies):.0f} ms, p99 {1e3 * p99_s:.0f} ms; {cpu_ms:.2f} ms of CPU each"
    )
    return rate >= LEAST_PLANS_PER_S and p99_s < MOST_P99_S


def clients(args: argparse.Namespace) -> bool:
    """With the default queue, and with one too short for them all."""
    return all([_clients(), _clients(max_queue=CLIENTS // 4)])


def _clients(**settings: int) -> bool:
    seen = Counter[str]()

    async def client(index: int) -> None:
        draw = np.random.default_rng(index)
        async with connect(service) as connection:
            for _ in range(2):
                m, n, k = draw.integers(1, 200, 3)
                a, b = draw.integers(-128, 128, (m, k), np.int8), draw.integers(-128, 128, (k, n), np.int8)
                status, body = await connection.post("/v1/run", {"a": tensor(a), "b": tensor(b), **BRIEFLY})
                is_right = status == 200 and np.array_equal(array(json.loads(body)["c"]), a.astype(np.int64) @ b)
                seen["right" if is_right else "wrong" if status == 200 else str(status)] += 1

    with serve(**settings) as service:
        at_once(CLIENTS, client)
    print(f"clients: {CLIENTS} at once, {settings or 'default limits'}: {dict(seen)}")
    return seen["right"] > 0 and set(seen) <= {"right", "429"}


def memory(args: argparse.Namespace) -> bool:
    with serve() as service:
        marks: list[float] = []
        for done, shape in enumerate(different_shapes(args.runs, 128, 1024), 1):
            assert service.ok("/v1/run", shape | BRIEFLY)["verified"], shape
            if done % (args.runs // 8) == 0:
                api, worker = map(_resident_mib, (service.process.pid, service.worker_pid("calls")))
                print(f"memory: after {done} runs, API {api:.0f} MiB, worker {worker:.0f} MiB", flush=True)
                marks.append(api + worker)
        assert len(service.events("worker started")) == 1, "the worker was replaced, which would hide a leak"
    growth = marks[-1] / marks[3] - 1
    print(f"memory: {growth:+.1%} over the second half")
    return growth < MOST_GROWTH


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def main() -> int:
    parts = {"plans": plans, "clients": clients, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=float, default=5, help="of each load on /v1/plan")
    parser.add_argument("--connections", type=int, default=16, help="for /v1/plan")
    parser.add_argument("--runs", type=int, default=2000, help="for the memory")
    args = parser.parse_args()
    missed = [name for name in args.parts if not parts[name](args)]
    print(f"Missed: {', '.join(missed)}" if missed else "All targets are met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

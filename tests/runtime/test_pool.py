import dataclasses
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.ir import I64, Module, Target, entry_point
from gemm.runtime import Invocation, load
from gemm.runtime.pool import pool
from tests.engine.cases import full_range
from tests.support import require

RNG = np.random.default_rng(6)
B = full_range(RNG, (96, 160), np.int8)
PLAN = {"threads": 3, "n_block": 32, "m_block": 8}


@dataclasses.dataclass(frozen=True)
class CountVisits:
    target: Target

    def build(self):
        module = Module(self.target)
        f, args, _, begin, end, _ = entry_point(module)
        with f.loop(begin, end) as item:
            f.emit(I64, f"atomicrmw add {args.pointer('visits') + item.index * 8}, i64 1 monotonic")
        return module


@pytest.mark.parametrize(("items", "threads"), [(1, 4), (2, 2), (7, 3), (1000, 2), (100_003, 8)])
def test_every_item_is_done_once_in_every_run(items, threads):
    visits = np.zeros(items + 1, np.int64)
    invocation = Invocation(load(CountVisits(Target.of(host(), ())), None), {"visits": visits}, items, threads)
    for run in range(1, 101):
        invocation()
        assert (visits[:-1] == run).all()
    assert visits[-1] == 0


def test_python_threads_can_share_an_op():
    op = gemm.MatMul(B, gemm.Accumulate(), plan=PLAN)

    def is_always_right(seed):
        a = full_range(np.random.default_rng(seed), (30 + seed % 2, 96), np.int8)
        expected = (a.astype(np.int32) - seed) @ B
        return all(np.array_equal(op(a, a_zero_point=seed), expected) for _ in range(100))

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(is_always_right, range(8)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_and_compiles_with_threads_of_its_own():
    op, a = gemm.MatMul(B, gemm.Accumulate(), plan=PLAN), full_range(RNG, (30, 96), np.int8)
    expected, stop = a.astype(np.int32) @ B, threading.Event()

    def keep_the_pool_busy():
        while not stop.is_set():
            op(a)

    with ThreadPoolExecutor(1) as other:
        other.submit(keep_the_pool_busy)
        op(a)
        if (child := os.fork()) == 0:
            try:
                signal.alarm(120)
                fresh = gemm.MatMul(B[:, :7], gemm.Accumulate())
                is_right = np.array_equal(op(a), expected) and np.array_equal(fresh(a), expected[:, :7])
                os._exit(0 if is_right and pool().threads == 3 else 1)
            finally:
                os._exit(2)
        stop.set()
    assert os.waitpid(child, 0)[1] == 0


def test_idle_threads_go_to_sleep_and_wake_for_work():
    require(Path("/proc/self/task").is_dir(), "/proc")
    op, a = gemm.MatMul(B, gemm.Accumulate(), plan=PLAN), full_range(RNG, (30, 96), np.int8)
    op(a)
    tasks = [stat for stat in Path("/proc/self/task").glob("*/stat") if "(gemm-pool)" in stat.read_text()]
    deadline = time.monotonic() + 30
    while (states := {task.read_text().rpartition(") ")[2][0] for task in tasks}) != {"S"}:
        assert time.monotonic() < deadline, states
        time.sleep(0.01)
    np.testing.assert_array_equal(op(a), a.astype(np.int32) @ B)

"""The pool as large machines use it. Its threads are real, however few cores they have here."""

import ctypes
import dataclasses
import os
import subprocess
import sys
import time
from array import array
from pathlib import Path

import numpy as np
import pytest

import gemm
from gemm.codegen.pool import END, INVOCATION_HEADER, NEXT, SEAT_BYTES, PoolSpec
from gemm.cpu import host, preset
from gemm.ir import ENTRY_POINT, I32, I64, Module, Target, entry_point
from gemm.runtime import load
from gemm.runtime.compiler import assembly
from gemm.runtime.pool import Pool, pool
from gemm.tune.calibration import beyond_caches_bytes
from tests.engine.cases import full_range

LIBC = ctypes.CDLL(None)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="affinity and RLIMIT_AS are Linux's")


@dataclasses.dataclass(frozen=True)
class Meeting:
    """Each thread waits, for half a minute at most, until `expected` have come. Each item adds what `note` returns."""

    target: Target

    def build(self):
        module = Module(self.target)
        f, args, _, begin, end, resumed = entry_point(module)
        arrived = args.pointer("arrived")
        with f.when(resumed.eq(0)):
            f.emit(I64, f"atomicrmw add {arrived}, i64 1 seq_cst")
            with f.forever() as met:
                with f.loop(0, 6000):
                    with f.when(
                        f.emit(I64, f"load atomic i64, {arrived} seq_cst, align 8") >= args.integer("expected")
                    ):
                        f.jump(met)
                    f.call(I32, args.pointer("usleep"), f.constant(I32, 5000))
                f.jump(met)
        with f.loop(begin, end) as item:
            note = f.call(I32, args.pointer("note")).to(I64)
            f.emit(I64, f"atomicrmw add {args.pointer('notes') + item.index * 8}, {note} monotonic")
        return module


def meet(workers, threads, items, first_item=0, expected=1, note="getpid"):
    """How many threads took part, and each item's notes."""
    code = load(Meeting(Target.of(host(), ())), None)
    arrived, notes = np.zeros(1, np.int64), np.zeros(items + 1, np.int64)
    usleep, note = (ctypes.cast(LIBC[name], ctypes.c_void_p).value for name in ("usleep", note))
    words = {"function": code.address(ENTRY_POINT), "items": items, "threads": threads, "first_item": first_item}
    words |= {"scratch_stride": 0, "arrived": arrived.ctypes.data, "notes": notes.ctypes.data, "expected": expected}
    words |= {"usleep": usleep, "note": note}
    invocation = array("q", [words[name] for name in (*INVOCATION_HEADER, *code.slots)])
    workers.launch(workers.seats, invocation.buffer_info()[0], 0)
    return arrived[0], notes


@pytest.mark.parametrize("threads", [64, 130])
def test_all_threads_are_woken_and_their_claims_grow_only_with_their_number(threads):
    workers = pool()
    assert workers.grow(threads) == threads
    for _ in range(3):
        arrived, notes = meet(workers, threads, 4 * threads, expected=threads)
        assert arrived == threads
        assert (notes[:-1] == os.getpid()).all() and not notes[-1]
        # A claim is of one item here, and one that finds nothing leaves NEXT beyond END.
        seats = np.ctypeslib.as_array((ctypes.c_int64 * (threads * SEAT_BYTES // 8)).from_address(workers.seats))
        seats = seats.reshape(threads, -1)
        assert (seats[:, NEXT // 8] - seats[:, END // 8]).sum() <= 4 * threads  # visiting every seat makes threads²


@pytest.mark.parametrize(("first", "items", "threads"), [(0, 64, 64), (5, 8, 64), (9, 9, 4), (70, 9001, 64), (3, 9, 1)])
def test_a_range_of_items_is_done_once_and_no_other(first, items, threads):
    pool().grow(threads)
    for _ in range(5):
        _, notes = meet(pool(), threads, items, first)
        assert (notes // os.getpid()).tolist() == [0] * first + [1] * (items - first) + [0]


def test_a_product_on_64_threads_is_exact():
    rng = np.random.default_rng(0)
    a, b = full_range(rng, (130, 96), np.int8), full_range(rng, (96, 1000), np.int8)
    op = gemm.MatMul(b, gemm.Accumulate(), plan={"threads": 64, "n_block": 64, "m_block": 8})
    expected = a.astype(np.int32) @ b
    for _ in range(10):
        np.testing.assert_array_equal(op(a), expected)


@pytest.mark.parametrize(("name", "has_lse"), [("graviton2", True), ("a64fx", True), ("raspberry-pi-4", False)])
def test_atomics_use_lse_where_the_core_has_it(name, has_lse):
    text = assembly(PoolSpec.of(preset(name)).build())
    assert ("ldadd" in text, "casal" in text, "stxr" in text) == (has_lse, has_lse, not has_lse)


@on_linux
def test_the_caller_leaves_a_little_core_for_the_call_unless_it_is_pinned_there():
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        pytest.skip("needs two cores")
    little, big = sorted(allowed)[:2]
    workers = Pool(dataclasses.replace(host(), preferred_cpus=(big,)))
    try:
        os.sched_setaffinity(0, {little})
        assert meet(workers, 1, 1, note="sched_getcpu")[1][0] == little
        cores = []
        for _ in range(20):
            os.sched_setaffinity(0, {little})
            os.sched_setaffinity(0, allowed)
            cores.append(meet(workers, 1, 1, note="sched_getcpu")[1][0])
            assert os.sched_getaffinity(0) == allowed
        assert cores.count(big) >= 18  # the system may still move a thread that was found on a big core
    finally:
        os.sched_setaffinity(0, allowed)


@on_linux
@pytest.mark.parametrize("pinned", [False, True])
def test_a_thread_that_steps_off_its_wakers_core_keeps_the_cores_it_had(pinned):
    """Pinned to one core with its waker, it tries each time and has nowhere to go."""
    allowed, others = os.sched_getaffinity(0), set(Path("/proc/self/task").iterdir())
    cores, workers = {min(allowed)} if pinned else allowed, Pool(dataclasses.replace(host(), preferred_cpus=()))
    try:
        os.sched_setaffinity(0, cores)
        workers.grow(2)
        new = set(Path("/proc/self/task").iterdir()) - others
        (thread,) = (int(task.name) for task in new if "gemm-pool" in (task / "comm").read_text())
        for _ in range(5):
            time.sleep(0.01)
            assert meet(workers, 2, 2, expected=2)[0] == 2
            assert os.sched_getaffinity(thread) == cores
    finally:
        os.sched_setaffinity(0, allowed)


SHORT_OF_ADDRESSES = """
import resource, numpy as np, gemm
from gemm.runtime.pool import SPARED_BYTES, STACK_BYTES, pool

a, b = np.ones((256, 32), np.int8), np.ones((32, 1024), np.int8)
plan = {"n_block": 64, "m_block": 8}
gemm.MatMul(b, gemm.Accumulate(), plan=plan | {"threads": 1})(a)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + SPARED_BYTES + 128 * STACK_BYTES,) * 2)
assert (gemm.MatMul(b, gemm.Accumulate(), plan=plan | {"threads": 256})(a) == 32).all()
assert 1 < pool().threads < 256, pool().threads
np.empty(SPARED_BYTES * 3 // 4, np.uint8)
"""


@on_linux
def test_when_threads_are_refused_the_work_is_done_by_fewer_and_memory_is_left():
    subprocess.run([sys.executable, "-c", SHORT_OF_ADDRESSES], check=True, timeout=120)


@pytest.mark.parametrize(("l2_bytes", "cores", "hidden"), [(1 << 20, 4, 32 << 20), (256 << 10, 8, 96 << 20)])
def test_a_cold_sweep_outgrows_a_cache_that_is_not_reported(l2_bytes, cores, hidden):
    """As in a small guest on an Altra, and under Docker on a Mac."""
    cpu = dataclasses.replace(preset("neoverse-n1"), l2_bytes=l2_bytes, l3_bytes=0, cores=cores)
    assert beyond_caches_bytes(cpu) >= 2 * hidden

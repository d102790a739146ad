import numpy as np
import pytest

from gemm.codegen.yardstick import BLOCK_BYTES, SUMS, YardstickSpec
from gemm.cpu import host, preset
from gemm.ir import Target
from gemm.runtime.cache import load
from gemm.runtime.compiler import assembly
from gemm.runtime.invocation import Invocation, scratch
from gemm.spec import Encoding, Problem, Workload
from gemm.tune import yardstick


@pytest.mark.parametrize("height", [1, 3, 4])
def test_it_is_a_product_of_its_last_tile_and_block(height):
    spec, random = YardstickSpec(Target.of(host(), ()), height), np.random.default_rng(0)
    a = random.integers(-9, 9, (2, spec.a_tile_bytes // 4 // height, height)).astype(np.float32)
    b = random.integers(-9, 9, (6, a.shape[1], SUMS // height, 4)).astype(np.float32)
    assert b[0].nbytes == BLOCK_BYTES
    arguments = {"a": a, "b": b, "blocks": 3, "tiles": 2, "pieces": 2, "a_blocks": 1}
    Invocation(load(spec, None), arguments, 4, scratch_bytes=16 * SUMS)()
    sums = scratch.buffer[: 16 * SUMS].view(np.float32)
    assert np.array_equal(sums, np.einsum("kr,kcl->crl", a[-1], b[-1]).ravel())


@pytest.mark.parametrize(
    ("cpu", "features", "bits", "instruction"), [("graviton3", (), 128, "fmla"), ("zen4", ("avx2",), 256, "vfmadd")]
)
def test_its_loop_is_twelve_multiply_adds(cpu, features, bits, instruction):
    assert assembly(YardstickSpec(Target.of(preset(cpu), features, bits), 4).build()).count(instruction) == 12


@pytest.mark.parametrize(
    ("workload", "threads", "work"),
    [
        (Workload(Problem(128, 768, 768)), 1, "4-6-32-8-1-8-1-0"),
        (Workload(Problem(1, 2048, 2048), cold=True), 2, "1-21-1-16-8-16-2-1"),
        (Workload(Problem(1, 2048, 2048), "float32", Encoding.named("Q4_K")), 1, "3-24-2-8-1-8-1-0"),
        (Workload(Problem(1, 1, 1)), 1, "1-1-1-1-1-1-1-0"),
    ],
)
def test_stored_timings_keep_their_yardstick(monkeypatch, workload, threads, work):
    """If the work changes, runs from before and after can no longer be compared closely."""
    monkeypatch.setattr(yardstick, "_target", lambda: Target.of(host(), ()))
    stick = yardstick.Yardstick(workload, threads)
    stick.run()
    assert stick.name == f"1-128-{work}"


def test_a_reading_follows_the_ratio_in_each_turn(monkeypatch):
    own = np.array([[2.0], [2], [2], [2], [6], [6], [6]])
    monkeypatch.setattr(
        yardstick, "in_turns", lambda *args, **options: [own, np.array([[1.0], [1], [9], [9], [3], [3], [3]])]
    )
    timing, reading = yardstick.measure_beside_yardstick(lambda: None, Workload(Problem(1, 1, 1)), 1, 0.1)
    assert (timing.median_s, reading.median_s) == (2, 1)


@pytest.mark.parametrize(("extra_s", "batches"), [(0, 1), (600, 3)])
def test_it_goes_on_only_until_the_ratio_is_sure(monkeypatch, extra_s, batches):
    ones = np.ones((6, 1))
    turns = iter([[ones, np.array([[0.5], [0.5], [0.5], [2], [2], [2]])], *[[ones, ones]] * 9])
    monkeypatch.setattr(yardstick, "in_turns", lambda *args, **options: next(turns))
    timing, _ = yardstick.measure_beside_yardstick(lambda: None, Workload(Problem(1, 1, 1)), 1, 0.1, extra_s)
    assert timing.samples == 6 * batches

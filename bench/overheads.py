"""What surrounds the product: packing B, a first result, an unbound call, a new M, Ctrl-C, idle threads, memory."""

import argparse
import functools
import multiprocessing
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import gemm
from gemm.pack import pack
from gemmtune.race.contest import Contest
from gemmtune.race.shapes import Shape, shape_name
from gemmtune.race.turns import take_turns

_ADD = {"op": "addf", "rhs": "residual"}
_FIRST_SHAPES: list[Shape] = [(1, 2048, 2048), (128, 768, 768), (97, 333, 1001), (512, 2048, 2048)]


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _seconds(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _packing_s(contest: Contest) -> dict[str, float]:
    from gemmtune.race.peers import prepare_all

    seconds = {name: peer.pack_s for name, peer in prepare_all(contest, 1)[0].items()}
    for name, order in (("[K, N]", "C"), ("[N, K]", "F")):
        b = contest.b.copy(order)  # type: ignore[arg-type]
        seconds[name] = _seconds(functools.partial(pack, b, threads=1))
    return seconds


def packing() -> None:
    """Each packs a fresh copy of B. Its time for a tiny B is taken off, so that building a graph is not counted."""
    tiny = Contest.uniform((1, 16, 16))
    for shape in ((1, 768, 768), (1, 2048, 2048), (1, 4096, 4096)):
        contest, times = Contest.uniform(shape), dict[str, list[float]]()
        for _ in range(11):
            setups = _packing_s(tiny)
            for name, seconds in _packing_s(contest).items():
                times.setdefault(name, []).append(seconds - setups[name])
        medians = {name: 1e3 * statistics.median(values) for name, values in times.items()}
        ours = ", ".join(f"{medians.pop(name):.2f} ms from {name}" for name in ("[K, N]", "[N, K]"))
        fastest = min(medians, key=medians.__getitem__)
        print(f"packing {shape[2]}x{shape[1]}: {ours}; fastest peer {medians[fastest]:.2f} ms ({fastest})")


def _first_result(shape: Shape) -> tuple[float, float]:
    contest, made = Contest.uniform(shape), []

    def build_and_call() -> None:
        made.append(contest.op())
        made[0](contest.a)

    return _seconds(build_and_call), _seconds(lambda: made[0](contest.a))


def first_result() -> None:
    """From the arrays to C in a new process, after `import gemm`: packing, planning, compiling, checking, running."""
    for shape in _FIRST_SHAPES:
        times = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as os.environ["GEMMTUNE_HOME"]:
                times.append([*_in_new_process(_first_result, shape), _in_new_process(_first_result, shape)[0]])
        empty, product, cached = 1e3 * np.median(times, axis=0)
        print(
            f"first result {shape_name(shape)}: {empty:.0f} ms with an empty code cache, {cached:.0f} ms from it; "
            f"the product itself takes {product:.1f} ms"
        )


def unbound_call() -> None:
    contest = Contest.uniform((8, 64, 64))
    a, c, op = contest.a, contest.empty_c(), contest.op()
    dynamic, floats = gemm.MatMul(contest.b, gemm.Dequantize(b_scale=contest.b_scale), threads=1), c.astype(np.float32)
    scales, zero_points = np.full(len(a), 0.02, np.float32), np.full(len(a), 3, np.int32)
    bound, bound_dynamic = op.bind(a, c), dynamic.bind(a, floats, a_scale=0.02)
    calls: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "op(a)": (lambda: op(a), bound),
        "op(a, out)": (lambda: op(a, c), bound),
        "with a scale and a zero point": (lambda: dynamic(a, floats, a_scale=0.02, a_zero_point=3), bound_dynamic),
        "with them per row": (lambda: dynamic(a, floats, a_scale=scales, a_zero_point=zero_points), bound_dynamic),
    }
    rope: dict[str, Any] = {"op": "rope", "head_dim": 16}
    for name, steps in {"an epilogue": [_ADD], "RoPE and an add": [rope, _ADD]}.items():
        fused = gemm.MatMul(contest.b, dynamic.stage, threads=1, epilogue=steps)
        given: dict[str, Any] = {"a_scale": scales, "inputs": {"residual": floats.copy()}}
        calls[f"with scales and {name}"] = functools.partial(fused, a, floats, **given), fused.bind(a, floats, **given)
    for name, runs in calls.items():
        seconds = take_turns(dict(enumerate(runs)), rounds=21)
        print(f"unbound call, {name}: {1e6 * np.median(seconds[0] - seconds[1]):.1f} µs more than a bound one")


def new_m() -> None:
    """The first call with each M against the second, as for the layers of an encoder that meets a new length."""
    contest, layers = Contest.uniform((128, 384, 384)), 36
    x, stage = contest.a.astype(np.float32), gemm.Dequantize(b_scale=contest.b_scale)
    other, *ops = (gemm.MatMul(contest.b, stage, threads=1, epilogue=[{"op": "gelu"}]) for _ in range(layers + 1))
    extra_s = []
    for op in ops:
        op(x)
    for m in np.random.default_rng(0).permutation(np.arange(9, 128)):
        other(x[:m])  # compiles any new tile
        for op in ops:
            call = functools.partial(op, x[:m])
            # Each comes after a call with a known M, so that both find the caches in the same state.
            _, new_s, _, known_s = map(_seconds, [functools.partial(op, x), call] * 2)
            extra_s.append(new_s - known_s)
    median, most = 1e6 * np.percentile(extra_s, [50, 90])
    print(f"new M: a median of {median:.0f} µs more than a known one; nine in ten under {most:.0f} µs")


def interrupt() -> None:
    contest = Contest.uniform((12000, 4096, 8192))
    run, after_s = contest.op().bind(contest.a, contest.empty_c()), 0.3
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, after_s)
    start = time.perf_counter()
    try:
        run()
        print("Ctrl-C: the call ended before it came")
    except KeyboardInterrupt:
        print(f"Ctrl-C: ended 12000x4096x8192 after {time.perf_counter() - start - after_s:.2f} s")


def _idle_cpu_s() -> float:
    contest = Contest.uniform((128, 768, 768))
    op = contest.op(threads=2)
    time.sleep(0.5)  # for the threads of NumPy's BLAS to stop spinning
    op(contest.a)
    start = time.process_time()
    time.sleep(1)
    return time.process_time() - start


def idle() -> None:
    print(f"idle: {1e3 * _in_new_process(_idle_cpu_s):.2f} ms of CPU in the second after a call on two threads")


def _peak_growth(m: int) -> tuple[int, int]:
    def resident(field: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])

    contest = Contest.uniform((m, 768, 768))
    c = contest.empty_c() + 1
    Contest.uniform((1, 16, 16)).op()(contest.a[:1, :16])  # LLVM's own start-up is not the run's
    Path("/proc/self/clear_refs").write_text("5")
    before, op = resident("VmRSS"), contest.op(threads=2)
    op(contest.a, c)
    return resident("VmHWM") - before, op.weights.nbytes


def memory() -> None:
    for m in (1_000, 10_000, 400_000):
        growth, packed = [_in_new_process(_peak_growth, m) for _ in range(2)][-1]  # the first fills the code cache
        print(f"memory at {m}x768x768, two threads: {growth / 2**20:.1f} MiB more; packed B is {packed / 2**20:.1f}")


PARTS = {part.__name__: part for part in (first_result, unbound_call, new_m, interrupt, idle, memory, packing)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as os.environ["GEMMTUNE_HOME"]:
            PARTS[name]()


if __name__ == "__main__":
    main()

"""RoPE, elementwise ops and the GEMM epilogue against their peers: `python -m bench.ops [PART ...]`.

The contestants of each row are timed in turns, and a ratio is the median of the turns' ratios.
"""

import argparse
import functools
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import gemm
from gemm.cpu import host
from gemm.runtime.probe import read_loops
from gemm.steps import OPS
from gemm.tune.timing import Run
from gemmtune.race.contest import Contest
from gemmtune.race.turns import speedup, take_turns

# batch, tokens, heads, head_dim
ROPE_SHAPES = [(1, 1, 32, 128), (1, 128, 12, 64), (1, 512, 32, 128), (4, 1024, 32, 128)]
SIZES = [2**12, 2**14, 2**16, 2**18, 2**20, 2**23]
SIMPLE_OPS = ["addf", "mulf", "addi", "xori", "negf", "relu"]
LARGE = 2**25  # elements: 128 MiB an array


def _rsqrt(x: np.ndarray, out: np.ndarray) -> None:
    np.reciprocal(np.sqrt(x, out), out)


def _ctlz(x: np.ndarray, out: np.ndarray) -> None:
    np.subtract(32, np.frexp(x, None, out)[1], out)


def _silu(x: np.ndarray, out: np.ndarray) -> None:
    np.divide(x, np.add(np.exp(np.negative(x, out), out), 1, out), out)


NUMPY: dict[str, Callable[..., Any]] = {
    "addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide,
    "addi": np.add, "subi": np.subtract, "muli": np.multiply,
    "andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor,
    "divsi": np.floor_divide, "divui": np.floor_divide,
    "shli": np.left_shift, "shrsi": np.right_shift, "shrui": np.right_shift,
    "absf": np.absolute, "negf": np.negative, "ceilf": np.ceil, "floorf": np.floor,
    "expf": np.exp, "logf": np.log, "rsqrtf": _rsqrt, "ctlz": _ctlz,
    "relu": lambda x, out: np.maximum(x, 0, out=out), "silu": _silu,
}  # fmt: skip


def _over(ours: Run, theirs: Run, rounds: int) -> float:
    seconds = take_turns({"ours": ours, "theirs": theirs}, rounds, turn_s=0.001)
    return speedup(seconds["ours"], seconds["theirs"])


def onnx_runtime_rope(x: np.ndarray, cos: np.ndarray, sin: np.ndarray, threads: int) -> tuple[Run, np.ndarray]:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    batch, tokens, heads, _ = x.shape
    flat = x.reshape(batch, tokens, -1)
    constants = {"positions": np.tile(np.arange(tokens), (batch, 1)), "cos": cos, "sin": sin}
    node = helper.make_node("RotaryEmbedding", ["x", *constants], ["y"], domain="com.microsoft", num_heads=heads)
    reads, writes = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, flat.shape)] for name in "xy")
    tables = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "rope", reads, writes, tables)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would hold a core in the next turn
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    binding, out = session.io_binding(), np.empty_like(x)
    binding.bind_cpu_input("x", flat)
    binding.bind_output("y", "cpu", 0, np.float32, flat.shape, out.ctypes.data)
    return functools.partial(session.run_with_iobinding, binding), out


def torch_rope(x: np.ndarray, cos: np.ndarray, sin: np.ndarray, threads: int) -> Callable[[], Any]:
    import torch

    torch.set_num_threads(threads)
    q, (cosines, sines) = torch.from_numpy(x), (torch.from_numpy(np.tile(t, 2)[:, None]) for t in (cos, sin))

    def run() -> torch.Tensor:
        first, second = q.chunk(2, dim=-1)
        return q * cosines + torch.cat((-second, first), dim=-1) * sines

    return run


def rope(threads: int) -> bool:
    print("RoPE, float32, NeoX. The peers are given their sines and cosines; ours computes them in each call.")
    print(f"{'shape':>18} {'µs':>9} {'× ONNX Runtime':>15} {'× PyTorch':>10}")
    holds = True
    for shape in ROPE_SHAPES:
        x, positions = np.random.default_rng(0).random(shape, np.float32), np.arange(shape[1], dtype=np.int32)
        angles = positions[:, None] * 10000.0 ** (-np.arange(0, shape[3], 2) / shape[3])
        cos, sin, out = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32), np.empty_like(x)
        (onnx_run, onnx_out), torch_run = onnx_runtime_rope(x, cos, sin, threads), torch_rope(x, cos, sin, threads)
        ours = gemm.Rope(threads=threads).bind(x, positions, out)
        time.sleep(0.3)  # PyTorch's threads spin after a call, so it has a race of its own
        seconds = take_turns({"ours": ours, "onnx": onnx_run}, rounds=21, turn_s=0.005)
        over_onnx, over_torch = speedup(seconds["ours"], seconds["onnx"]), _over(ours, torch_run, rounds=5)
        for theirs in (onnx_out, torch_run().numpy()):
            np.testing.assert_allclose(out, theirs, atol=1e-5)
        microseconds = np.median(seconds["ours"]) * 1e6
        print(f"{'×'.join(map(str, shape)):>18} {microseconds:9.1f} {over_onnx:15.2f} {over_torch:10.1f}")
        holds &= over_onnx >= 1 and over_torch >= 3
    return holds


@functools.lru_cache(maxsize=3)
def _arrays(size: int, dtype: str) -> list[np.ndarray]:
    """lhs, rhs and out. The values are in every op's domain, and give the same result in NumPy's nearest op."""
    random = np.random.default_rng(0)
    return [(random.random(size, np.float32) * 30 + 1).astype(dtype) for _ in range(3)]


def _operands(op: str, size: int) -> tuple[list[np.ndarray], np.ndarray]:
    *operands, out = _arrays(size, "uint32" if op.endswith("ui") else OPS[op].operands["lhs"][0])
    return operands[: len(OPS[op].operands)], out


def elementwise(threads: int) -> bool:
    ratios = np.empty((len(NUMPY), len(SIZES)))
    for column, size in enumerate(SIZES):
        for row, (op, theirs) in enumerate(NUMPY.items()):
            operands, out = _operands(op, size)
            ours = gemm.bind_elementwise(op, *operands, out=out, threads=threads)
            rounds = 5 if size == SIZES[-1] else 21
            ratios[row, column] = _over(ours, functools.partial(theirs, *operands, out), rounds)
            np.testing.assert_allclose(gemm.elementwise(op, *(x[:99] for x in operands)), out[:99], rtol=1e-5)
    print("Elementwise, bound: times as fast as NumPy with out=, by elements")
    print(f"{'':8}" + "".join(f"{size:>9}" for size in SIZES))
    for op, row_ratios in [*zip(NUMPY, ratios, strict=True), ("least", ratios.min(axis=0))]:
        print(f"{op:8}" + "".join(f"{ratio:9.2f}" for ratio in row_ratios))
    return bool(ratios.min() >= 1)


def bandwidth(threads: int) -> bool:
    """On one thread, whatever `threads` is, since the probes use one."""
    print(f"Simple ops on arrays of {LARGE * 4 >> 20} MiB: one core's traffic, against its best read or copy")
    source, target, _ = _arrays(LARGE, "float32")
    probes = [*read_loops(2 * source.nbytes), (functools.partial(np.copyto, target, source), 2 * source.nbytes)]
    holds = True
    for op in SIMPLE_OPS:
        operands, out = _operands(op, LARGE)
        run = gemm.bind_elementwise(op, *operands, out=out, threads=1)
        runs, moved = zip((run, (len(operands) + 1) * out.nbytes), *probes, strict=True)
        seconds = take_turns(dict(enumerate(runs)), rounds=5, turn_s=0)
        rates = np.array(moved) / np.column_stack(list(seconds.values()))
        best = 1 + np.median(rates[:, 1:], axis=0).argmax()
        ours, memory, share = (np.median(x) for x in (rates[:, 0], rates[:, best], rates[:, 0] / rates[:, best]))
        print(f"{op:8} {ours / 1e9:5.1f} of {memory / 1e9:5.1f} GB/s {share:5.0%}")
        holds &= share >= 0.8
    return holds


def epilogue(threads: int) -> bool:
    contest = Contest.uniform((128, 768, 768))
    stage = gemm.Dequantize(a_zero_point=contest.a_zero_point, a_scale=contest.a_scale, b_scale=contest.b_scale)
    steps: list[dict[str, Any]] = [{"op": "rope", "head_dim": 64}, {"op": "mulf", "rhs": 0.125}]
    c = np.empty((128, 768), np.float32)
    weights = gemm.MatMul(contest.b, stage).weights
    alone, fused = (
        gemm.MatMul(weights, stage, contest.bias, threads, epilogue=each).bind(contest.a, c) for each in (None, steps)
    )
    heads = c.reshape(128, 12, 64)
    rotate = gemm.Rope(threads=threads).bind(heads, np.arange(128), heads)
    multiply = gemm.bind_elementwise("mulf", c, 0.125, out=c, threads=threads)

    def apart() -> None:
        for run in (alone, rotate, multiply):
            run()

    seconds = take_turns({"alone": alone, "fused": fused, "apart": apart}, rounds=101, turn_s=0.004)
    apart()
    unfused_c = c.copy()
    tracemalloc.start()
    fused()
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(c, unfused_c)
    with_fused, with_unfused = (speedup(seconds["alone"], seconds[name]) - 1 for name in ("fused", "apart"))
    print(f"GEMM 128×768×768 alone: {np.median(seconds['alone']) * 1e6:.0f} µs")
    print(f"with RoPE and a multiply: {with_fused:+.1%} fused ({allocated} bytes allocated), {with_unfused:+.1%} apart")
    return with_fused <= 0.1


PARTS = {part.__name__: part for part in (elementwise, bandwidth, epilogue, rope)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--threads", type=int, default=host().cores)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"{host().name}, {args.threads} thread(s)\n")
    missed = []
    for name in args.parts or PARTS:
        if not PARTS[name](args.threads):
            missed.append(name)
        print()
    print(f"Short of the target: {', '.join(missed)}" if missed else "All targets hold")
    return bool(missed)


if __name__ == "__main__":
    raise SystemExit(main())

"""Race gemmtune against ggml and ONNX Runtime on weights with group scales, with float32 A and C.

A format is a GGUF type, or nbitsBITS-BLOCK for MatMulNBits with a z for zero points; `:a256` after it widens our groups
of A. `ggml` runs as llama.cpp does, and `ggml-plain` as with --no-repack, where that differs. `mlas` also takes Q4_0
and Q8_0, and uses all that the CPU has, whatever GEMMTUNE_ISA says. A ratio is the fastest peer's time over ours. In
brackets is the relative RMS error against float64. Quantizing A is timed. bench/ggml.py says how to build ggml.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import gemm
from gemm.cpu import host
from gemm.isa import best
from gemm.runtime import probe
from gemm.spec import Encoding
from gemmtune.race.shapes import Shape, parse_shape, shape_name
from gemmtune.race.turns import speedup, take_turns

from . import ggml
from .block_problem import Weights, activations

FORMATS = "Q4_0,Q4_1,Q5_0,Q5_1,Q8_0,IQ4_NL,Q4_K,Q5_K,Q6_K,nbits4-32z,nbits4-64,nbits4-128z,nbits4-256,nbits8-128z"
# Layers of Llama 3 8B (K = 4096), Llama 3.2 1B (2048, 8192) and SmolLM2-135M (576, 1536).
SHAPES: list[Shape] = [
    (1, 4096, 4096), (1, 14336, 4096), (1, 2048, 8192), (1, 1536, 576), (4, 4096, 4096), (16, 8192, 2048),
    (128, 1536, 576), (128, 576, 1536), (128, 2048, 8192), (512, 2048, 2048),
]  # fmt: skip
_CHECKED_ROWS = 16


class Contestant(NamedTuple):
    run: Callable[[], object]  # every copy of the weights, once
    c: np.ndarray  # of the last copy


@dataclass(frozen=True)
class Result:
    ratio: float
    error_ratio: float  # our error over the largest of a peer's
    bandwidth_share: float | None  # of the fastest plain read of as many bytes
    cells: list[str]


def ours(w: Weights, a: np.ndarray, threads: int, copies: int, tune_s: float) -> Contestant:
    source, c = np.zeros_like(a), np.zeros((len(a), len(w.values)), np.float32)
    ops = [gemm.MatMul(w.packed(), threads=threads) for _ in range(copies)]
    if tune_s:  # later copies find the stored winner
        ops[0].tune(m=len(a), budget_s=tune_s, cold=copies > 1)
    runs = [op.bind(source, c) for op in ops]
    source[:] = a  # after binding, so that quantizing A is surely inside the timing
    return Contestant(runs[0] if copies == 1 else lambda: [run() for run in runs], c)


def from_ggml(w: Weights, a: np.ndarray, threads: int, copies: int, keep: ExitStack) -> dict[str, Contestant]:
    if w.gguf is None:
        return {}
    products = [ggml.Product(a, w.encoding.dtype, w.gguf)] * copies
    graphs = {"ggml": ggml.graph(products, threads, keep)}
    if graphs["ggml"].repacked:
        graphs["ggml-plain"] = ggml.graph(products, threads, keep, repack=False)
    return {name: Contestant(graph.run, graph.results[-1]) for name, graph in graphs.items()}


def from_mlas(w: Weights, a: np.ndarray, threads: int, copies: int, keep: ExitStack) -> dict[str, Contestant]:
    """MatMulNBits with accuracy_level 4, which quantizes A to int8."""
    import onnxruntime as ort
    from onnx import TensorProto, helper, numpy_helper

    if not w.nbits:
        return {}
    n, k = w.values.shape
    c = np.empty((copies, len(a), n), np.float32)
    sizes: dict[str, Any] = {"K": k, "N": n, "bits": w.encoding.bits, "block_size": w.encoding.group}
    graph = helper.make_graph([], "gemm", [helper.make_tensor_value_info("a", TensorProto.FLOAT, a.shape)], [])
    for i in range(copies):
        inputs = ["a", *(f"{name}{i}" for name in w.nbits)]
        node = helper.make_node("MatMulNBits", inputs, [f"c{i}"], domain="com.microsoft", accuracy_level=4, **sizes)
        graph.node.append(node)
        graph.output.append(helper.make_tensor_value_info(f"c{i}", TensorProto.FLOAT, c[i].shape))
        # ONNX Runtime keeps equal packed weights only once, so all copies but the last have their rows moved.
        arrays = w.nbits | {"b": np.roll(w.nbits["b"], copies - 1 - i, axis=0)}
        graph.initializer.extend(numpy_helper.from_array(array, f"{name}{i}") for name, array in arrays.items())
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # so that the copies stay apart
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    session = ort.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    for i in range(copies):
        binding.bind_output(f"c{i}", "cpu", 0, np.float32, c[i].shape, c[i].ctypes.data)
    return {"mlas": Contestant(lambda: session.run_with_iobinding(binding), c[-1])}


PEERS = {"ggml": from_ggml, "mlas": from_mlas}


def race(encoding: Encoding, shape: Shape, args: argparse.Namespace) -> Result | None:
    """None if no peer that was asked for takes these weights."""
    (m, n, k), rng = shape, np.random.default_rng(0)
    a, w = activations(m, k, rng), Weights.normal(encoding, n, k, rng)
    copies = 1 + (m == 1) * (args.memory << 20) // w.file_bytes
    with ExitStack() as keep:
        peers = {name: x for peer in args.peers for name, x in PEERS[peer](w, a, args.threads, copies, keep).items()}
        if not peers:
            return None
        field = {"ours": ours(w, a, args.threads, copies, args.tune), **peers}
        reads = probe.read_loops(copies * w.file_bytes, args.threads) if copies > 1 else []
        runs: dict[str | int, Callable[[], object]] = {name: each.run for name, each in field.items()}
        runs |= {index: run for index, (run, _) in enumerate(reads)}
        seconds = take_turns(runs, args.rounds, rest_s=0.06 * (args.threads > 1))
        with threadpool_limits(1, "blas"):  # its threads would spin into the next timing
            exact = a[:_CHECKED_ROWS].astype(np.float64) @ w.values.T
            errors = {
                name: np.linalg.norm(x.c[:_CHECKED_ROWS] - exact) / np.linalg.norm(exact) for name, x in field.items()
            }
    if wrong := {name: error for name, error in errors.items() if not error < 0.1}:
        sys.exit(f"{encoding.name} {shape_name(shape)}: wrong results: {wrong}")
    ours_s, giga_operations = seconds["ours"], 2e-9 * m * n * k * copies
    shares = [speedup(ours_s, seconds[i]) * copies * w.file_bytes / nbytes for i, (_, nbytes) in enumerate(reads)]
    cells = [f"{name} {giga_operations / np.median(seconds[name]):5.0f} GOP/s ({errors[name]:.4f})" for name in field]
    if shares:
        cells.append(f"{copies * w.file_bytes / np.median(ours_s) / 1e9:.1f} GB/s, {min(shares):.0%} of a plain read")
    ratio = min(speedup(ours_s, seconds[name]) for name in peers)
    return Result(ratio, float(errors["ours"] / max(errors[name] for name in peers)), min(shares, default=None), cells)


def summary(results: list[Result]) -> str:
    ratios, error = [result.ratio for result in results], max(result.error_ratio for result in results)
    text = f"geometric mean of {len(ratios)}: {geometric_mean(ratios):.2f}x the fastest peer (worst {min(ratios):.2f}x)"
    text += f"; error at most {error:.2f}x a peer's"
    if shares := [result.bandwidth_share for result in results if result.bandwidth_share]:
        text += f"; from memory, {geometric_mean(shares):.0%} of a plain read (worst {min(shares):.0%})"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--formats", default=FORMATS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--memory", type=int, default=0, help="at M = 1, go through this many MiB of copies of B")
    parser.add_argument("--tune", type=float, default=0, help="seconds for each case; 0 races the untuned plan")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    encodings, results = [Encoding.named(name) for name in args.formats.split(",")], []
    print(f"{host().name}; ours: {best(host(), encodings[0]).name}; ggml: {', '.join(ggml.features())}")
    with tempfile.TemporaryDirectory() as os.environ["GEMMTUNE_HOME"]:  # no stored winner may serve
        for encoding in encodings:
            for shape in args.shapes or SHAPES:
                is_whole = encoding.dtype.startswith("nbits") or not shape[2] % encoding.group  # as GGUF's rows are
                if is_whole and (result := race(encoding, shape, args)):
                    results.append(result)
                    label = f"{encoding.name:12} {shape_name(shape):14} {result.ratio:.2f}x"
                    print(label, *result.cells, sep="  ", flush=True)
    if results:
        print(summary(results))


if __name__ == "__main__":
    main()

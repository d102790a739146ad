"""What can be raced. A job's contestants are made inside the emulated machine, each from a shape alone."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gemm
from gemm.pack import sources
from gemm.spec.encoding import GGUF_ENCODINGS
from gemmtune.race import peers
from gemmtune.race.contest import Contest
from gemmtune.race.shapes import Shape

from .. import ggml

Run = Callable[[], object]
PlanFields = dict[str, Any] | None


class Job(NamedTuple):
    ours: Callable[[Shape, PlanFields], Run]
    peers: dict[str, Callable[[Shape], Run]]  # their results are kept from run to run
    other_plans: dict[str, PlanFields]  # for our own code to race against


def _require_exact(contest: Contest, c: np.ndarray) -> None:
    if (error := np.abs(c - contest.exact()).max()) > 1:
        raise RuntimeError(f"wrong by {error} output steps")


def _requantized(shape: Shape, plan: PlanFields) -> Run:
    contest = Contest.uniform(shape)
    run = contest.op().bind(contest.a, c := contest.empty_c(), plan=plan)
    run()
    _require_exact(contest, c)
    return run


def _requantized_peer(name: str, shape: Shape) -> Run:
    contest = Contest.uniform(shape)
    peer = peers.PEERS[name].prepare(contest, 1)
    peer.run()
    _require_exact(contest, peer.result())
    return peer.run


def _floats(shape: Shape) -> tuple[Contest, np.ndarray, np.ndarray]:
    """A is bell-shaped, and on no grid."""
    m, n, k = shape
    return Contest.uniform(shape), np.random.default_rng(0).standard_normal((m, k), np.float32), np.empty((m, n), "f")


def _dynamic(shape: Shape, plan: PlanFields) -> Run:
    contest, a, c = _floats(shape)
    return gemm.MatMul(contest.b, gemm.Dequantize(b_scale=contest.b_scale), threads=1).bind(a, c, plan=plan)


def _dynamic_mlas(shape: Shape) -> Run:
    contest, a, c = _floats(shape)
    return _onnx_operator("DynamicQuantizeMatMul", a, c, {"b": contest.b, "b_scale": contest.b_scale})


class _Nbits(NamedTuple):
    """One of MatMulNBits's formats."""

    bits: int
    block_size: int
    has_zero_points: bool
    a_group: int = 32  # ours; MLAS gives A one scale for each block

    def _arrays(self, shape: Shape) -> dict[str, np.ndarray]:
        (_, n, k), rng = shape, np.random.default_rng(0)
        groups = -(-k // self.block_size)
        arrays = {
            "b": rng.integers(0, 256, (n, groups, self.block_size * self.bits // 8), np.uint8),
            "scales": rng.uniform(0.5, 2, (n, groups)).astype(np.float32),
        }
        zero_points = rng.integers(0, 256, (n, -(-groups * self.bits // 8)), np.uint8)
        return arrays | {"zero_points": zero_points} if self.has_zero_points else arrays

    def ours(self, shape: Shape, plan: PlanFields) -> Run:
        (_, n, k), (_, a, c) = shape, _floats(shape)
        arrays = self._arrays(shape).values()
        weights = gemm.GroupedWeights.from_matmul_nbits(*arrays, k=k, n=n, bits=self.bits, block_size=self.block_size)
        return gemm.MatMul(weights.with_a_group(self.a_group), threads=1).bind(a, c, plan=plan)

    def mlas(self, shape: Shape) -> Run:
        """Accuracy level 4 quantizes A to int8."""
        (_, n, k), (_, a, c) = shape, _floats(shape)
        sizes = {"K": k, "N": n, "bits": self.bits, "block_size": self.block_size}
        return _onnx_operator("MatMulNBits", a, c, self._arrays(shape), accuracy_level=4, **sizes)

    def job(self) -> Job:
        return Job(self.ours, {"mlas": self.mlas}, {})


class _Gguf(NamedTuple):
    """One of GGUF's types. K must be whole blocks."""

    kind: str

    def _weights(self, shape: Shape) -> sources.Source:
        return sources.random(GGUF_ENCODINGS[self.kind], shape[2], shape[1], np.random.default_rng(0))

    def ours(self, shape: Shape, plan: PlanFields) -> Run:
        _, a, c = _floats(shape)
        return gemm.MatMul(gemm.GroupedWeights.from_source(self._weights(shape)), threads=1).bind(a, c, plan=plan)

    def ggml(self, shape: Shape) -> Run:
        """It repacks the weights where llama.cpp would. Its graph is never freed."""
        product = ggml.Product(_floats(shape)[1], self.kind, self._weights(shape).arrays["b"])
        return ggml.graph([product], 1, ExitStack()).run

    def job(self) -> Job:
        return Job(self.ours, {"ggml": self.ggml}, {})


def _onnx_operator(name: str, a: np.ndarray, c: np.ndarray, constants: dict[str, np.ndarray], **fields: Any) -> Run:
    import onnxruntime as ort
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node(name, ["a", *constants], ["c"], domain="com.microsoft", **fields)],
        "gemm",
        [helper.make_tensor_value_info("a", TensorProto.FLOAT, a.shape)],
        [helper.make_tensor_value_info("c", TensorProto.FLOAT, c.shape)],
        [numpy_helper.from_array(values, key) for key, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model, options = helper.make_model(graph, opset_imports=opsets, ir_version=9), ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    binding.bind_output("c", "cpu", 0, np.float32, c.shape, c.ctypes.data)
    binding.arrays = a, c  # the binding holds only their addresses
    return lambda: session.run_with_iobinding(binding)


JOBS = {
    # int8 in and out, as the race on hardware has it
    "requantized": Job(
        _requantized, {name: partial(_requantized_peer, name) for name in ("xnnpack", "mlas-u8s8", "mlas-u8u8")}, {}
    ),
    # float32 in and out, with A quantized inside the call
    "dynamic": Job(_dynamic, {"mlas": _dynamic_mlas}, {}),
    # our own kernel under arm_gemm's two rules, for --caches
    "blocking": Job(_requantized, {}, {rule: {"rule": rule} for rule in ("arm_gemm", "arm_gemm_l1")}),
    # group-scaled weights: bits, block size, and z for zero points
    "nbits4-32": _Nbits(4, 32, False).job(),
    "nbits4-32z": _Nbits(4, 32, True).job(),
    "nbits4-128z": _Nbits(4, 128, True).job(),
    "nbits4-128z:a128": _Nbits(4, 128, True, 128).job(),
    "nbits8-32": _Nbits(8, 32, False).job(),
    **{kind: _Gguf(kind).job() for kind in GGUF_ENCODINGS},
}

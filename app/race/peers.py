"""The int8 GEMMs that a user would pick instead. Each packs B once, and is then called."""

import functools
import platform
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .contest import Contest


@dataclass(frozen=True)
class Peer:
    run: Callable[[], Any]
    result: Callable[[], np.ndarray]
    pack_s: float  # of the one call in which the library packs B


def _unsigned(values: Any) -> np.ndarray:
    return (np.asarray(values, np.int32) + 128).astype(np.uint8)


def _timed(make: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return make(), time.perf_counter() - start


def mlas(p: Contest, threads: int, unsigned_weights: bool) -> Peer:
    """Through ONNX Runtime's QGemm. Unsigned weights select the AVX2 kernel that does not saturate."""
    import onnxruntime as ort
    from onnx import TensorProto, helper, numpy_helper

    m, n, k = p.shape
    constants = {
        "as": np.float32(p.a_scale), "az": _unsigned(p.a_zero_point),
        "b": _unsigned(p.b) if unsigned_weights else p.b, "bs": p.b_scale,
        "bz": np.full(n, 128, np.uint8) if unsigned_weights else np.zeros(n, np.int8),
        "bias": p.bias, "cs": np.float32(p.c_scale), "cz": _unsigned(p.c_zero_point),
    }  # fmt: skip
    graph = helper.make_graph(
        [helper.make_node("QGemm", ["a", *constants], ["c"], domain="com.microsoft")],
        "gemm",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, [m, k])],
        [helper.make_tensor_value_info("c", TensorProto.UINT8, [m, n])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session, pack_s = _timed(lambda: ort.InferenceSession(model, options))
    a, c = _unsigned(p.a), np.empty((m, n), np.uint8)
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    binding.bind_output("c", "cpu", 0, np.uint8, c.shape, c.ctypes.data)
    binding.arrays = a, c  # the binding holds only their addresses
    return Peer(lambda: session.run_with_iobinding(binding), lambda: c.astype(np.int32) - 128, pack_s)


def pytorch(p: Contest, threads: int, engine: str) -> Peer:
    import torch

    warnings.filterwarnings("ignore", module=f"torch|{__name__}")
    torch.set_num_threads(threads)
    torch.backends.quantized.engine = engine
    scale, zeros = torch.from_numpy(p.b_scale.astype(np.float64)), torch.zeros(len(p.b_scale), dtype=torch.long)
    weight = torch._make_per_channel_quantized_tensor(torch.from_numpy(p.b.T.copy()), scale, zeros, 0)
    bias = torch.from_numpy((p.bias * p.a_scale * p.b_scale).astype(np.float32))
    packed, pack_s = _timed(lambda: torch.ops.quantized.linear_prepack(weight, bias))
    a = torch._make_per_tensor_quantized_tensor(torch.from_numpy(_unsigned(p.a)), p.a_scale, p.a_zero_point + 128)

    def run() -> Any:
        return torch.ops.quantized.linear(a, packed, p.c_scale, p.c_zero_point + 128)

    return Peer(run, lambda: run().int_repr().numpy().astype(np.int32) - 128, pack_s)


def xnnpack(p: Contest, threads: int) -> Peer:
    """Through LiteRT's default delegate, on a model of one operator."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as fb
    from ai_edge_litert.interpreter import Interpreter

    def make(kind: type, **fields: Any) -> Any:
        made = kind()
        vars(made).update(fields)
        return made

    buffers = [fb.BufferT()]

    def tensor(shape: list[int], kind: int, scale: Any, zero_point: int, data: np.ndarray | None = None) -> Any:
        if data is not None:
            buffers.append(make(fb.BufferT, data=np.frombuffer(data.tobytes(), np.uint8)))
        scale = np.atleast_1d(scale).astype(np.float32)
        quant = make(fb.QuantizationParametersT, scale=scale, zeroPoint=[zero_point] * len(scale))
        return make(
            fb.TensorT, shape=shape, type=kind, quantization=quant, buffer=(data is not None) * (len(buffers) - 1)
        )

    (m, n, k), int8 = p.shape, fb.TensorType.INT8
    tensors = [
        tensor([m, k], int8, p.a_scale, p.a_zero_point),
        tensor([n, k], int8, p.b_scale, 0, p.b.T),
        tensor([n], fb.TensorType.INT32, p.a_scale * p.b_scale, 0, p.bias),
        tensor([m, n], int8, p.c_scale, p.c_zero_point),
    ]
    code = fb.BuiltinOperator.FULLY_CONNECTED
    operator = make(
        fb.OperatorT, inputs=[0, 1, 2], outputs=[3], builtinOptions=fb.FullyConnectedOptionsT(),
        builtinOptionsType=fb.BuiltinOptions.FullyConnectedOptions,
    )  # fmt: skip
    model = make(
        fb.ModelT, version=3, buffers=buffers,
        operatorCodes=[make(fb.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, version=5)],
        subgraphs=[make(fb.SubGraphT, tensors=tensors, inputs=[0], outputs=[3], operators=[operator])],
    )  # fmt: skip
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=threads)
    _, pack_s = _timed(interpreter.allocate_tensors)
    interpreter.set_tensor(0, p.a)
    return Peer(interpreter.invoke, lambda: interpreter.get_tensor(3).astype(np.int32), pack_s)


class Library(NamedTuple):
    prepare: Callable[[Contest, int], Peer]
    packages: tuple[str, ...]  # as pip names them; the first holds the kernels


_ONNX_RUNTIME = ("onnxruntime", "onnx")
PEERS = {
    "xnnpack": Library(xnnpack, ("ai-edge-litert",)),
    "mlas-u8u8": Library(functools.partial(mlas, unsigned_weights=True), _ONNX_RUNTIME),
    "mlas-u8s8": Library(functools.partial(mlas, unsigned_weights=False), _ONNX_RUNTIME),
    "onednn": Library(functools.partial(pytorch, engine="onednn"), ("torch",)),
}
_TORCHS_OWN = "qnnpack" if platform.machine().lower() in ("aarch64", "arm64") else "fbgemm"
PEERS[_TORCHS_OWN] = Library(functools.partial(pytorch, engine=_TORCHS_OWN), ("torch",))


def prepare_all(p: Contest, threads: int, names: Iterable[str] = PEERS) -> tuple[dict[str, Peer], dict[str, str]]:
    """The peers that work here, each run once; and for each of the others, why it does not."""
    ready, absent = {}, {}
    for name in names:
        try:
            peer = PEERS[name].prepare(p, threads)
            peer.run()
        except ModuleNotFoundError:
            absent[name] = f"not installed: pip install {' '.join(PEERS[name].packages)}"
        except Exception as error:  # each library has errors of its own, and the race goes on without it
            absent[name] = f"failed: {type(error).__name__}: {error}".splitlines()[0]
        else:
            ready[name] = peer
    return ready, absent

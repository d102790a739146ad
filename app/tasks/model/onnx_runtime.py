"""The products of a pass as one ONNX Runtime graph, so that it pays for one call from Python, as a model does.

It gets the bare products with their output stage, and no bias or fused step: that can only be in its favour.
"""

import importlib.util
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from gemm import Accumulate, Dequantize, Requantize, reference

from ..workload import BYTE_DEVIATION, OUTPUT_DEVIATION
from .layer import Layer

MOST_WEIGHT_BYTES = 1 << 30  # a model in memory is one protobuf message, which holds under 2 GiB
_COPIES_OF_WEIGHTS = 6  # a protobuf, its bytes, and two sessions' own
_A_ZERO_POINT = 131
_CHECKED_ROWS = 4


def is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime"))


def obstacle(calls: Sequence[Layer], weight_bytes: int, spare_bytes: int) -> str | None:
    """A sentence on why these calls cannot be compared, if they cannot."""
    if any(layer.a.dtype.kind == "f" for layer in calls):
        return "ONNX Runtime is compared only where A and the weights are bytes."
    if not is_installed():
        return "To compare with ONNX Runtime, install gemmtune's extra `models`"
    if weight_bytes > MOST_WEIGHT_BYTES or _COPIES_OF_WEIGHTS * weight_bytes > spare_bytes:
        return "The weights are too large for a comparison with ONNX Runtime."
    return None


def session_for(model: bytes, threads: int) -> Any:
    """The nodes run as written and in their order. Its threads stop spinning after a run, to leave the cores to us."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class _Product:
    """A layer's operands in ONNX Runtime's fast form, with unsigned A."""

    def __init__(self, layer: Layer) -> None:
        problem, stage = layer.problem, layer.op.stage
        lead = (problem.multi,) if problem.multi > 1 else ()  # it packs B ahead of time only if B has two dimensions
        self.a = layer.a.view(np.uint8).reshape(*lead, -1, problem.k)
        self.b = layer.op.layer.weights.unpack().view(np.int8).reshape(*lead, problem.k, problem.n)
        self.kind = type(stage)
        per_column = np.size(getattr(stage, "b_scale", 1)) > 1 and not lead
        scale = OUTPUT_DEVIATION / (BYTE_DEVIATION**2 * math.sqrt(problem.k))
        self.scale = np.full((problem.n,) if per_column else (), scale, np.float32)

    def is_exact(self, c: np.ndarray) -> bool:
        """Rounding is allowed for; a sum that saturates is off by far more."""
        n, k = self.b.shape[-1], self.b.shape[-2]
        a, b = self.a.reshape(-1, *self.a.shape[-2:])[0, :_CHECKED_ROWS], self.b.reshape(-1, k, n)[0]
        sums = reference.matmul(a, b, Accumulate(a_zero_point=_A_ZERO_POINT))
        got = c.reshape(-1, n)[: len(a)].astype(np.float64)
        if self.kind is Accumulate:
            return np.array_equal(got, sums)
        if self.kind is Dequantize:
            return np.allclose(got, sums * self.scale, rtol=1e-5, atol=0)
        return bool(np.abs(got - np.clip(sums * self.scale + 128, 0, 255)).max() < 0.51)


class RuntimeGraph:
    """One node for each of `calls`, with weights of its own. `weights` is int8 or uint8: the kernels differ."""

    def __init__(self, calls: Sequence[Layer], weights: str, threads: int) -> None:
        import onnxruntime

        self.version, self.weights = onnxruntime.__version__, weights
        self._products = {layer: _Product(layer) for layer in dict.fromkeys(calls)}
        self._names = {layer: f"shape{index}" for index, layer in enumerate(self._products)}
        self._session = session_for(self._model(calls), threads)
        self._binding = self._session.io_binding()
        self._results = {}
        for layer, product in self._products.items():
            c = self._results[layer] = np.empty((*product.a.shape[:-1], layer.problem.n), _c_type(product))
            self._binding.bind_cpu_input(f"{self._names[layer]}.a", product.a)
            self._binding.bind_output(f"{self._names[layer]}.c0", "cpu", 0, c.dtype.type, c.shape, c.ctypes.data)
        self()
        self.exact = all(product.is_exact(self._results[layer]) for layer, product in self._products.items())

    def __call__(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def _model(self, calls: Sequence[Layer]) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(helper.make_graph([], "pass", [], []), opset_imports=opsets, ir_version=9)
        graph, unsigned = model.graph, self.weights == "uint8"

        def constant(name: str, value: Any) -> str:
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
            return name

        one, a_zero = constant("one", np.float32(1)), constant("a_zero", np.uint8(_A_ZERO_POINT))
        c_zero, b_zero = constant("c_zero", np.uint8(128)), constant("b_zero", np.array(128 * unsigned, self.weights))
        for layer, product in self._products.items():
            name, c_type = self._names[layer], helper.np_dtype_to_tensor_dtype(_c_type(product))
            graph.input.append(helper.make_tensor_value_info(f"{name}.a", TensorProto.UINT8, product.a.shape))
            graph.output.append(helper.make_tensor_value_info(f"{name}.c0", c_type, None))
            constant(f"{name}.scale", product.scale)
            constant(f"{name}.zero", np.full(product.scale.shape, 128 * unsigned, self.weights))
        copies: Counter[Layer] = Counter()
        for layer in calls:
            name, product, copy = self._names[layer], self._products[layer], copies[layer]
            copies[layer] += 1
            values = np.roll(product.b, copy)  # it would pack equal weights once, and find them in cache
            b = constant(f"{name}.b{copy}", values.view(np.uint8) ^ np.uint8(128) if unsigned else values)
            a, scale, zero, c = f"{name}.a", f"{name}.scale", f"{name}.zero", [f"{name}.c{copy}"]
            if product.kind is Accumulate:
                node = helper.make_node("MatMulInteger", [a, b, a_zero, b_zero], c)
            elif product.kind is Requantize:
                node = helper.make_node("QLinearMatMul", [a, one, a_zero, b, scale, zero, one, c_zero], c)
            else:
                node = helper.make_node("MatMulIntegerToFloat", [a, b, one, scale, a_zero, zero], c)
                node.domain = "com.microsoft"
            graph.node.append(node)
        return bytes(model.SerializeToString())


def _c_type(product: _Product) -> np.dtype:
    return np.dtype({Accumulate: np.int32, Requantize: np.uint8}.get(product.kind, np.float32))

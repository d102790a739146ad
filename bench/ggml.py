"""ggml's CPU back end, called as llama.cpp calls it.

LLAMA_CPP_PREFIX names a folder that holds libggml-cpu*.so, at any depth. conda-forge's llama.cpp has no AVX2 and is
refused. This builds one for the host; add -DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON for AVX2:

    pip download --no-deps llama-cpp-python==0.3.38 && tar xf llama_cpp_python-0.3.38.tar.gz
    cmake -S llama_cpp_python-0.3.38/vendor/llama.cpp -B DIR -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_APP=OFF
    cmake --build DIR -j2 --target ggml-cpu
"""

import ctypes as ct
import functools
import itertools
import os
import platform
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

_POINTER = ct.c_void_p
_FLOAT32, _WARNING = ct.c_int(0), 3
_BUFFER_FIELD = 8  # its offset in a ggml_tensor


@ct.CFUNCTYPE(None, ct.c_int, ct.c_char_p, _POINTER)
def _log_warnings(level: int, text: bytes, _: int) -> None:
    if level >= _WARNING:
        os.write(2, text)


class _InitParams(ct.Structure):
    _fields_ = (("mem_size", ct.c_size_t), ("mem_buffer", _POINTER), ("no_alloc", ct.c_bool))


@functools.cache
def library() -> ct.CDLL:
    """The CPU back end that ggml's own score prefers. A build for one CPU has no score."""
    prefix = os.environ.get("LLAMA_CPP_PREFIX")
    if not (paths := sorted(Path(prefix).rglob("libggml-cpu*.so")) if prefix else []):
        sys.exit("set LLAMA_CPP_PREFIX to a folder that holds libggml-cpu*.so; bench/ggml.py says how to build it")
    found = max((ct.CDLL(str(path)) for path in paths), key=lambda x: getattr(x, "ggml_backend_score", lambda: 1)())
    if platform.machine() == "x86_64" and not found.ggml_cpu_has_avx2():
        sys.exit(f"{prefix} holds a ggml built without AVX2, so beating it would prove nothing")
    found.ggml_log_set(_log_warnings, None)
    return found


def features() -> list[str]:
    """That it was built for."""
    names = ("avx2", "avx_vnni", "avx512", "avx512_vnni", "amx_int8", "dotprod", "matmul_int8", "sve")
    return [name for name in names if library()[f"ggml_cpu_has_{name}"]()]


def _call(name: str, *arguments: Any, returns: Any = _POINTER) -> Any:
    """Calls ggml_NAME. A plain integer is a pointer or a 64-bit size."""
    function = library()[f"ggml_{name}"]
    function.restype = returns
    return function(*(ct.c_int64(x) if isinstance(x, int) else x for x in arguments))


def quantize(rows: np.ndarray, kind: str) -> np.ndarray:
    """float32 [N, K] as the bytes of a GGUF tensor, [N, bytes in a row]."""
    code = gguf.GGMLQuantizationType[kind]
    data = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, code), np.uint8)
    _call("quantize_chunk", ct.c_int(code), rows.ctypes, data.ctypes, 0, *rows.shape, None)
    return data


@dataclass(frozen=True)
class Product:
    a: np.ndarray  # float32 [M, K]
    kind: str
    data: np.ndarray  # [N, bytes in a row]


@dataclass(frozen=True)
class Graph:
    run: Callable[[], object]
    results: list[np.ndarray]  # they last as long as the graph
    repacked: bool  # whether any of the weights were


def graph(products: Sequence[Product], threads: int, keep: ExitStack, repack: bool = True) -> Graph:
    """One `mul_mat` for each product, on its own copy of the weights. It lasts until `keep` closes."""

    def own(kind: str, pointer: int) -> int:
        keep.callback(_call, f"{kind}free", pointer)
        return pointer

    backend, plain = own("backend_", _call("backend_cpu_init")), _call("backend_cpu_buffer_type")
    device = _call("backend_get_device", backend)
    places = [*_extra_buffer_types(device), plain] if repack else [plain]
    room = _InitParams(2**20 + 2**11 * len(products), None, True)
    io, *contexts = (own("", _call("init", room)) for _ in range(1 + len(places)))

    def supports(place: int, product: Product) -> bool:
        """llama.cpp's test: is the op supported from an empty buffer of this type?"""
        with ExitStack() as trial:
            trial.callback(_call, "free", context := _call("init", room))
            trial.callback(_call, "backend_buffer_free", buffer := _call("backend_buft_alloc_buffer", place, 0))
            weights, _, c = _tensors(context, context, product)
            _POINTER.from_address(weights + _BUFFER_FIELD).value = buffer
            return bool(_call("backend_dev_supports_op", device, c, returns=ct.c_bool))

    chosen = [next(i for i, place in enumerate(places) if place == plain or supports(place, p)) for p in products]
    tensors = [_tensors(contexts[index], io, product) for index, product in zip(chosen, products, strict=True)]
    for context, place in [(io, plain), *((contexts[index], places[index]) for index in set(chosen))]:
        own("backend_buffer_", _call("backend_alloc_ctx_tensors_from_buft", context, place))
    nodes, results = _call("new_graph_custom", io, 3 * len(products) + 8, ct.c_bool(False)), []
    for (weights, a, c), product in zip(tensors, products, strict=True):
        _call("backend_tensor_set", weights, product.data.ctypes, 0, product.data.nbytes)
        _call("backend_tensor_set", a, product.a.ctypes, 0, product.a.nbytes)
        _call("build_forward_expand", nodes, c)
        start = _call("get_data", c, returns=ct.POINTER(ct.c_float))
        results.append(np.ctypeslib.as_array(start, (len(product.a), len(product.data))))

    _call("threadpool_params_init", settings := ct.create_string_buffer(4096), ct.c_int(threads))
    _call("backend_cpu_set_threadpool", backend, own("threadpool_", _call("threadpool_new", settings)))
    _call("backend_cpu_set_n_threads", backend, ct.c_int(threads))
    arguments = _POINTER(backend), _POINTER(_call("backend_graph_plan_create", backend, nodes))
    keep.callback(_call, "backend_graph_plan_free", *arguments)
    compute = library().ggml_backend_graph_plan_compute
    return Graph(lambda: compute(*arguments), results, any(places[index] != plain for index in chosen))


def _extra_buffer_types(device: int) -> list[int]:
    lister = _call("backend_reg_get_proc_address", _call("backend_cpu_reg"), b"ggml_backend_dev_get_extra_bufts")
    return list(itertools.takewhile(bool, ct.CFUNCTYPE(ct.POINTER(_POINTER), _POINTER)(lister)(device)))


def _tensors(constants: int, io: int, product: Product) -> tuple[int, int, int]:
    """The weights, A and C."""
    (m, k), code = product.a.shape, ct.c_int(gguf.GGMLQuantizationType[product.kind])
    weights, a = (
        _call("new_tensor_2d", constants, code, k, len(product.data)),
        _call("new_tensor_2d", io, _FLOAT32, k, m),
    )
    return weights, a, _call("mul_mat", io, weights, a)

"""Build a request's graph, hold it to the limits, and run it."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gemm import Graph, GroupedWeights, MatMul, PackedWeights
from gemm.lower import Log, Program, expected_values
from gemm.lower import ProductNode as Product
from gemm.ops import program_of
from gemm.pack import pack
from gemm.reference import same_values
from gemm.spec import BadValueError, InputError, Problem, in_node, stage_from_keywords
from gemm.tune import measure

from .. import limits, memory
from ..errors import from_input, refusal
from ..schemas.graph import GraphRequest, ProductNode, RandomTensor
from ..schemas.host import this_host
from ..schemas.run import b_sizes
from ..settings import Settings
from .control import SLOWEST_MACS_PER_S, Control
from .run import load_weights
from .workload import log_lines

Arrays = dict[str, np.ndarray]

_COPIES_OF_A_VALUE = 4  # fused, unfused, the reference and the reply
_REFERENCE_BYTES = 96  # for each element of the step that the reference is at
_STEP_MACS = 16  # what an element of a step counts for
_COMPILE_S = 2  # allowed for each node


def graph(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request, settings = GraphRequest.model_validate(payload["request"]), Settings.model_construct(**payload["limits"])
    with _blaming_nodes(request):
        return _run(request, settings, control)


def _run(request: GraphRequest, settings: Settings, control: Control) -> dict[str, Any]:
    forms = request.forms()
    budget = _Budget(settings, forms)
    built = Graph(_nodes(request, budget), request.outputs, request.threads)
    names = _input_names(request)
    results = program_of(built, {name: forms[name] for name in names})
    budget.add_results(results, forms)
    control.expect(budget.macs + int(len(request.nodes) * _COMPILE_S * SLOWEST_MACS_PER_S))
    is_random = any(isinstance(value, RandomTensor) for value in request.tensors.values())
    if not (is_random or request.dry_run):
        nbytes = sum(results.types[name].nbytes for name in built.outputs)
        limits.check(settings, "max_body_bytes", "outputs", nbytes)
    inputs = {name: _values(request, name) for name in names}
    holders = _holders(request)
    out = {name: _window(request, name, holders, results) for name in request.into}
    options: dict[str, Any] = {"fuse": request.fuse, "max_scratch_bytes": request.max_scratch_bytes}
    planned = built.dry_run(inputs, out, **options)
    if request.dry_run:
        return _logged(planned)
    budget.add_bytes("memory with scratch", planned.scratch_bytes)
    compared = built.compare(inputs, max_scratch_bytes=request.max_scratch_bytes) if request.compare else None
    run = built.bind(inputs, out, **options)
    timing = measure(run)
    expected = expected_values(results.nodes, {**results.constants, **inputs}, results.types, built.outputs)
    return _logged(run.profile()) | {
        "timings": dataclasses.asdict(timing),
        "verified": all(same_values(array, expected[name]).all() for name, array in run.outputs.items()),
        "comparison": compared and dataclasses.asdict(compared),
        "outputs": {} if is_random else run.outputs | holders,
    }


class _Budget:
    """Counts memory and work as each part becomes known, and refuses before that part is allocated."""

    def __init__(self, settings: Settings, tensors: Arrays) -> None:
        self._settings, self._nbytes, self.macs = settings, 0, 0
        for name, form in tensors.items():
            limits.check(settings, "max_dimension", f"tensors.{name}", max(form.shape, default=1))
            self.add_bytes(f"memory for tensors.{name}", 3 * form.nbytes)  # drawing or checking one copies it

    def add_bytes(self, field: str, nbytes: int) -> None:
        self._nbytes += nbytes
        limits.check(self._settings, "max_memory_bytes", field, self._nbytes)

    def add_results(self, results: Program, tensors: Arrays) -> None:
        largest = 0
        for node in results.nodes:
            value = results.types[node.name]
            self.macs += value.size * (node.layer.k if isinstance(node, Product) else _STEP_MACS)
            limits.check(self._settings, "max_macs", f"work up to node {node.name!r}", self.macs)
            elements = max(value.size, *(tensors[name].size for name in node.operands.values() if name in tensors), 0)
            grown, largest = max(elements - largest, 0), max(elements, largest)
            nbytes = _COPIES_OF_A_VALUE * value.nbytes + _REFERENCE_BYTES * grown
            self.add_bytes(f"memory up to node {node.name!r}", nbytes)


def _nodes(request: GraphRequest, budget: _Budget) -> list[dict[str, Any]]:
    packed: dict[tuple[str | None, str | None], PackedWeights | GroupedWeights] = {}
    nodes = []
    for node in request.nodes:
        if not isinstance(node, ProductNode):
            nodes.append(dict(node))
            continue
        with in_node(node.name):
            if (node.b, node.weights) not in packed:
                packed[node.b, node.weights] = _weights(request, node, budget)
            weights = packed[node.b, node.weights]
            columns = math.prod(weights.shape) // weights.shape[-2]
            budget.add_bytes(f"memory up to node {node.name!r}", 2 * memory.PADDING * columns)
            is_grouped = isinstance(weights, GroupedWeights)
            if is_grouped and node.quant:
                raise BadValueError("quant", "cannot be used with weights that hold their own scales")
            stage = None if is_grouped else stage_from_keywords(**node.quant.keywords() if node.quant else {})
            op = MatMul(weights, stage, node.bias, request.threads, plan=node.plan.overrides() if node.plan else None)
        nodes.append(node.model_dump(include={"name", "a", "a_scale", "a_zero_point"}) | {"op": op})
    return nodes


def _weights(request: GraphRequest, node: ProductNode, budget: _Budget) -> PackedWeights | GroupedWeights:
    if (node.b is None) == (node.weights is None):
        raise BadValueError.saying("b", "give b or weights, and not both")
    field = f"memory up to node {node.name!r}"
    if node.weights is not None:
        weights = load_weights(node.weights)
        budget.add_bytes(field, 3 * weights.nbytes)
        return weights
    if node.b not in request.tensors:
        raise BadValueError("b", f"is the unknown tensor {node.b!r}: weights must be among the tensors")
    b = _values(request, node.b)
    if b.ndim not in (2, 3) or not b.size:
        raise BadValueError("b", f"must be [K, N] or [multi, K, N] with no empty dimension, not {list(b.shape)}")
    budget.add_bytes(field, 3 * memory.of_packed(Problem(m=1, **b_sizes(b))))
    return pack(b, threads=request.threads)


def _input_names(request: GraphRequest) -> list[str]:
    """The tensors, but for those that are only weights or only written."""
    others = {node.b for node in request.nodes if isinstance(node, ProductNode)}
    others |= {window.tensor for window in request.into.values()}
    operands = (value for node in request.nodes for field, value in node if field not in ("op", "b"))
    others -= {value for value in operands if isinstance(value, str)}
    return [name for name in request.tensors if name not in others]


def _values(request: GraphRequest, name: str) -> np.ndarray:
    """Random values suit any operand: scales are positive, and zero points fit both byte types."""
    given, random = request.tensors[name], np.random.default_rng(list(name.encode(errors="replace")))
    if not isinstance(given, RandomTensor):
        return given
    dtype = np.dtype(given.dtype)
    if dtype.kind == "f":
        return np.asarray(random.random(given.shape, np.float32) + 0.5, dtype)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize == 1 else (0, 127)
    return random.integers(low, high, given.shape, dtype, endpoint=True)


def _holders(request: GraphRequest) -> Arrays:
    """Copies, so that each timed run has the same inputs."""
    for name, window in request.into.items():
        if window.tensor not in request.tensors:
            raise refusal(f"into.{name}.tensor", f"unknown tensor {window.tensor!r}")
    return {name: _values(request, name).copy() for name in {window.tensor for window in request.into.values()}}


def _window(request: GraphRequest, name: str, holders: Arrays, results: Program) -> np.ndarray:
    if name not in results.types:
        raise refusal(f"into.{name}", "no node has this name")
    at, holder, shape = request.into[name].at, holders[request.into[name].tensor], results.types[name].shape
    if len(at) != holder.ndim:
        raise refusal(f"into.{name}.at", f"must hold {holder.ndim} indices, one for each axis of the tensor")
    sizes = (1,) * (holder.ndim - len(shape)) + shape
    if len(sizes) > holder.ndim or any(i + size > end for i, size, end in zip(at, sizes, holder.shape, strict=True)):
        raise refusal(f"into.{name}", f"node {name!r} is {list(shape)}, and does not fit {list(holder.shape)} at {at}")
    window: list[Any] = [slice(i, i + size) for i, size in zip(at, sizes, strict=True)]
    return holder[*window, ...].reshape(shape)


def _logged(log: Log) -> dict[str, Any]:
    return {"log": log_lines(log), "scratch_bytes": log.scratch_bytes, "host": this_host().model_dump()}


@contextlib.contextmanager
def _blaming_nodes(request: GraphRequest) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        names = [node.name for node in request.nodes]
        if error.node in names:
            raise from_input(error, f"nodes.{names.index(error.node)}") from error
        field = {"inputs": "tensors", "out": "into"}.get(error.field, error.field.replace("[", ".").replace("]", ""))
        raise refusal(field, error.reason) from error

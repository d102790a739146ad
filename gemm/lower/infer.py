"""The type of every tensor, from those of the inputs. Each node is checked here as if it ran alone."""

import dataclasses
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gemm.spec import Accumulate, BadTypeError, BadValueError, Requantize, checks
from gemm.spec.errors import in_node
from gemm.spec.workload import A_TYPES, FLOAT_A_TYPES
from gemm.steps import POSITIONS, result_type, value_checks

from .heads import in_heads, table_strides
from .layer import Layer, byte_type
from .nodes import Node, ProductNode, StepNode, own_name
from .tensors import Shape, TensorType, Types, broadcast_strides

_PER_ROW_TYPES = {"a_scale": "float32", "a_zero_point": "int32"}
# Their values are checked before anything runs, so no node can make them.
_GIVEN_ONLY = (*_PER_ROW_TYPES, "scale", "zero_point")


class Guard(NamedTuple):
    """Refuses the values that a tensor has now. No later value can make a kernel trap."""

    tensor: str
    limit: checks.Limit
    scope: str | None


class Inferred(NamedTuple):
    nodes: list[Node]  # every step now has all its operands
    types: dict[str, TensorType]
    constants: dict[str, np.ndarray]
    guards: list[Guard]


def infer(nodes: Sequence[Node], given: Types) -> Inferred:
    """`given` holds the inputs' types. It may also hold that of a node's result, which must be the node's own."""
    results = {node.name for node in nodes}
    found = Inferred([], {name: tensor for name, tensor in given.items() if name not in results}, {}, [])
    known = ChainMap(found.types, dict(given))
    for node in nodes:
        with in_node(node.scope):
            if isinstance(node, StepNode):
                node = _with_positions(node, found.types)
                for name in node.constants.keys() - given.keys():
                    found.constants[name] = node.constants[name]
                    found.types[name] = TensorType.of(name, node.constants[name])
            _require_operands(node, found.types, results)
            if isinstance(node, ProductNode):
                result, guards = _product(node, found.types), _product_checks(node, found.types)
            else:
                result, guards = _step(node, known), value_checks(node.step)
            for name, check in guards:
                if name in found.constants:
                    check(found.constants[name])
                elif name not in results:
                    found.guards.append(Guard(name, check, node.scope))
        found.nodes.append(node)
        found.types[node.name] = result
    return found


def _with_positions(node: StepNode, types: Types) -> StepNode:
    """A step whose positions are its own, and are not listed, reads the tensor of that name or else counts."""
    step, own = node.step, own_name(node.name, POSITIONS)
    if not step.rotation or step.table != own or own in node.constants or step.inputs[0] not in types:
        return node
    if POSITIONS in types:
        return dataclasses.replace(node, step=dataclasses.replace(step, inputs=(step.inputs[0], POSITIONS)))
    tokens = (0, 0, 0, *types[step.inputs[0]].shape)[-2 if step.head_dim else -3]
    return dataclasses.replace(node, constants={**node.constants, own: step.rotation.counted_positions(tokens)})


def _require_operands(node: Node, types: Types, results: set[str]) -> None:
    for field, name in node.operands.items():
        if name not in types:
            raise BadValueError(field, f"is the unknown tensor {name!r}: no input and no node has that name")
        if field in _GIVEN_ONLY and name in results and node.scope:
            raise BadValueError(field, f"must be an input of the graph, not the result of node {name!r}")


def _product(node: ProductNode, types: Types) -> TensorType:
    layer, a = node.layer, types[node.operands["a"]]
    if layer.encoding.is_grouped:
        _require_plain_floats(node, a.dtype)
    elif a.dtype.name not in A_TYPES:
        raise BadTypeError("a", f"must be an int8, uint8, float32 or float16 array, not {a.dtype}")
    rank, multi, k = len(a.shape), layer.multi, layer.k
    if not 2 <= rank <= 4 or a.shape[-1] != k or (a.shape[0] if rank == 4 else 1) != multi:
        shapes = f"[M, {k}], [batch, M, {k}] or " * (multi == 1) + f"[{multi}, batch, M, {k}]"
        raise BadValueError("a", f"must be {shapes} to match b, not {list(a.shape)}")
    _require_quantization(layer, a.dtype, [field for field in _PER_ROW_TYPES if field in node.operands])
    for field, dtype in _PER_ROW_TYPES.items():
        if name := node.operands.get(field):
            if types[name].dtype != dtype:
                raise BadTypeError(field, f"must be {dtype}, not {types[name].dtype}")
            row_strides(field, name, types[name], a.shape[:-1])
    if isinstance(layer.stage, Requantize):
        layer.stage.clamp(a.dtype)
    return TensorType.dense(layer.stage.out_type(a.dtype), (*a.shape[:-1], layer.n), streamable=True)


def _require_plain_floats(node: ProductNode, a_dtype: np.dtype) -> None:
    weights = f"{node.layer.encoding.dtype} weights"
    if a_dtype.name not in FLOAT_A_TYPES:
        raise BadTypeError("a", f"must be a float32 or float16 array for {weights}, not {a_dtype}")
    for field in _PER_ROW_TYPES:
        if field in node.operands:
            raise BadValueError(field, f"cannot be given for {weights}: the call finds a scale for each group of A")


def _require_quantization(layer: Layer, a_dtype: np.dtype, given: list[str]) -> None:
    """That the stage and the call together say what A's values mean, and only once."""
    stage, is_float = layer.stage, a_dtype.kind == "f"
    if is_float and (not layer.per_row or isinstance(stage, Accumulate)):
        alone = type(stage).__name__
        raise BadTypeError("a", f"can be {a_dtype} only with Dequantize or an epilogue, not with {alone} alone")
    if given and not layer.per_row:
        raise BadValueError(given[0], "can come with a call only with Accumulate, Dequantize or an epilogue")
    if is_float and given == ["a_zero_point"]:
        raise BadValueError("a_zero_point", f"needs a_scale for a {a_dtype} A; leave both out to have them found")
    if not (is_float or "a_scale" in given or isinstance(stage, Accumulate | Requantize) or stage.a_scale):
        raise BadValueError("a_scale", f"is needed for {a_dtype} A: give it to Dequantize or to the call")


def row_strides(field: str, name: str, tensor: TensorType, rows: Shape) -> Shape:
    """Of a tensor that holds one value, or one for each row of A."""
    if tensor.size == 1:
        return (0,) * len(rows)
    if tensor.shape not in (rows, (*rows, 1), rows[-1:]):
        raise BadValueError(field, f"must be one value or one per row, {list(rows)}, not {list(tensor.shape)}")
    return broadcast_strides(name, tensor, rows, slice(len(rows)))


def _product_checks(node: ProductNode, types: Types) -> Iterator[tuple[str, checks.Limit]]:
    layer, a_dtype = node.layer, types[node.operands["a"]].dtype
    dtype = byte_type(a_dtype)
    any_zero_point = checks.BYTE_RANGES[dtype]
    if "a_scale" in node.operands:
        yield node.operands["a_scale"], checks.scale_limit("a_scale")
    if "a_zero_point" in node.operands:
        safe: tuple[int, int] | None = any_zero_point
        try:
            layer.require_fit(dtype, *any_zero_point)
        except BadValueError:
            if node.scope:  # a bound graph reads it anew in each run
                raise
            safe = None

        def check(zero_points: np.ndarray) -> None:
            if extremes := checks.require_range("a_zero_point", zero_points, *any_zero_point):
                layer.require_fit(dtype, extremes[0], extremes[-1])

        yield node.operands["a_zero_point"], checks.Limit(check, safe)
    elif a_dtype.kind == "f":
        layer.require_fit(dtype, *((0, 0) if "a_scale" in node.operands else any_zero_point))
    else:
        zero_point = layer.stage.a_zero_point
        checks.require_in_type("a_zero_point", zero_point, zero_point, dtype, "a")
        layer.require_fit(dtype, zero_point, zero_point)


def _step(node: StepNode, types: Types) -> TensorType:
    step = node.step
    dtype = result_type(step, [types[name].dtype.name for name in step.inputs])
    shapes = {name: types[name].shape for name in step.elementwise_inputs}
    try:
        shape = types[node.like].shape if node.like else np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise BadValueError.saying(list(shapes)[-1], f"the shapes of {listed} do not broadcast") from None
    for name in shapes:
        broadcast_strides(name, types[name], shape)
    if step.table:
        table_strides(step, types[step.table], in_heads(step, shape))
    return TensorType.dense(dtype, shape, streamable=True)

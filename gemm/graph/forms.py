"""The type and the shape of every value, from those of the inputs. Each node is checked here as if it ran alone."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gemm.ops.activations import Activations
from gemm.ops.layout import Arrays, Shape, lay_out
from gemm.ops.operands import check_values
from gemm.spec import Requantize
from gemm.spec.checks import BYTE_RANGES
from gemm.spec.epilogue import POSITIONS, errors_within
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.steps import ROPES, result_type

from .nodes import Node, ProductNode, StepNode, label, own_name

# Their values are checked before anything runs, so no node can make them.
_GIVEN_ONLY = ("a_scale", "a_zero_point", "scale", "zero_point")


@dataclass(frozen=True)
class Forms:
    nodes: list[Node]  # every RoPE now names its positions
    constants: dict[str, np.ndarray]
    values: dict[str, np.ndarray]  # a phantom for each node's result


def phantom(shape: Shape, dtype: np.dtype | str) -> np.ndarray:
    """An array of ones that takes no memory."""
    return np.broadcast_to(np.ones((), dtype), shape)


def infer(nodes: Sequence[Node], inputs: Arrays) -> Forms:
    _check_inputs(inputs)
    forms, tensors = Forms([], {}, {}), dict(inputs)
    for node in nodes:
        with errors_within(label(node.name)):
            if node.name in inputs:
                raise ValueError("an input has this name too")
            if isinstance(node, StepNode):
                node = _with_positions(node, tensors)
                forms.constants.update(node.constants)
                tensors.update(node.constants)
            for field, name in node.operands.items():
                if name not in tensors:
                    raise BadValueError(field, f"is the unknown tensor {name!r}: no input and no node has that name")
                if field in _GIVEN_ONLY and name in forms.values:
                    raise BadValueError(field, f"must be an input of the graph, not the result of {label(name)}")
            result = _product(node, tensors) if isinstance(node, ProductNode) else _step(node, tensors)
        forms.nodes.append(node)
        forms.values[node.name] = tensors[node.name] = result
    for name in inputs.keys() - {name for node in forms.nodes for name in node.operands.values()}:
        raise ValueError(f"inputs: no node reads {name!r}")
    return forms


def activations_of(node: ProductNode, tensors: Arrays) -> Activations:
    """Unlike an op's own, these read a scale and a zero point where they lie, so that each run sees new ones."""
    a, scale, zero_point = (tensors.get(node.operands.get(field, "")) for field in ("a", "a_scale", "a_zero_point"))
    assert a is not None
    checked = node.op._activations(a, scale, zero_point)
    if zero_point is not None:
        any_zero_point = np.array(BYTE_RANGES[checked.byte_type], np.int32)
        node.op._output.require_fit(checked._replace(zero_point=any_zero_point))
    return Activations(
        a,
        _in_place("a_scale", scale, checked.scale),
        _in_place("a_zero_point", zero_point, checked.zero_point),
    )


def _in_place(field: str, given: np.ndarray | None, copy: np.ndarray | None) -> np.ndarray | None:
    if given is None or copy is None:
        return copy
    if given.dtype != copy.dtype:
        raise BadTypeError(field, f"must be {copy.dtype}, not {given.dtype}")
    return given.reshape(copy.shape)  # only axes of size 1 differ, so this is a view


def _check_inputs(inputs: Arrays) -> None:
    if not isinstance(inputs, Mapping):
        raise BadTypeError("inputs", f"must be a dict from names to arrays, not {type(inputs).__name__}")
    for name, array in inputs.items():
        if not isinstance(array, np.ndarray) or not array.dtype.isnative:
            raise TypeError(f"inputs: {name!r} must be a NumPy array in this machine's byte order")


def _with_positions(node: StepNode, tensors: Arrays) -> StepNode:
    step = node.step
    if not node.counts_positions or POSITIONS in tensors or step.inputs[0] not in tensors:
        return node
    assert step.rotation
    shape = (0, 0, 0, *tensors[step.inputs[0]].shape)
    counted = step.rotation.counted_positions(shape[-2 if step.head_dim else -3])
    name = own_name(node.name, POSITIONS)
    return StepNode(dataclasses.replace(step, inputs=(step.inputs[0], name)), {**node.constants, name: counted}, False)


def _product(node: ProductNode, tensors: Arrays) -> np.ndarray:
    a, stage = activations_of(node, tensors).a, node.op.stage
    if isinstance(stage, Requantize):
        stage.clamp(a.dtype)
    return phantom((*a.shape[:-1], node.op._output.n), stage.out_type(a.dtype))


def _step(node: StepNode, tensors: Arrays) -> np.ndarray:
    step = node.step
    operands = {name: tensors[name] for name in step.inputs}
    dtype = result_type(step, [tensors[name].dtype.name for name in step.inputs])
    shapes = {name: operands[name].shape for name in (step.inputs[:1] if step.op in ROPES else step.inputs)}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise ValueError(f"the shapes of {listed} do not broadcast") from None
    result = phantom(shape, dtype)
    if step.op in ROPES:
        lay_out([step], operands, {step.result: result}, shape)
    check_values([step], operands)
    return result

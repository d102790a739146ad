"""A layer with its epilogue and the caller's wishes for its plan: what `MatMul` is a front for."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemm.cpu import host
from gemm.isa import best, find_kernel
from gemm.lower import (
    PRODUCT_OPERANDS,
    QUANTIZED,
    Arrays,
    Binding,
    ByteLayer,
    Calls,
    GroupedLayer,
    Layer,
    Node,
    ProductNode,
    Program,
    StepNode,
    TensorType,
    epilogue_nodes,
    expected_values,
    lower,
    own_name,
    workload_of_op,
)
from gemm.pack import GroupedWeights, PackedWeights, pack
from gemm.plan import Plan, checked_overrides
from gemm.plan.values import MOST_THREADS
from gemm.spec import Accumulate, BadTypeError, BadValueError, Dequantize, Problem, Requantize, Stage, Workload, checks
from gemm.spec.stages import per_column
from gemm.steps import PRODUCT, Epilogue, Step, operand_array, parse_epilogue
from gemm.tune.winners import Winners

A, A_SCALE, A_ZERO_POINT = (own_name(PRODUCT, field) for field in PRODUCT_OPERANDS)
_FIELDS = {own_name(PRODUCT, field): field for field in (*PRODUCT_OPERANDS, "bias")}
_INTEGER_BIAS = (
    "bias holds integers, which are added to the sums, and so are multiplied by the scale that is found for each "
    "row of a float A. Give a float bias, which is added to the result."
)


class Product:
    """Its arguments are `MatMul`'s. A call's arrays go by the names that `arrays` gives them, and C by `result`.

    On a bare `Layer` in place of weights, it can be lowered and not run.
    """

    def __init__(
        self,
        b: np.ndarray | PackedWeights | GroupedWeights | Layer,
        stage: Stage | None = None,
        bias: ArrayLike | None = None,
        threads: int | None = None,
        plan: Plan | Mapping[str, Any] | None = None,
        epilogue: Sequence[Mapping[str, Any]] | Epilogue | None = None,
    ) -> None:
        self.epilogue = parse_epilogue(epilogue)
        self.threads = host().cores if threads is None else checks.integer("threads", threads, 1, MOST_THREADS)
        self.overrides = checked_overrides(plan)
        self.float_bias: np.ndarray | None = None  # of a ByteLayer, whose own bias holds integers
        self.layer: Any
        if isinstance(b, Layer):
            self.layer = b
        elif isinstance(b, GroupedWeights):
            self.layer = self._grouped_layer(b, stage, bias)
        else:
            self.layer = self._byte_layer(b, stage, bias)
        self.stage: Stage = stage or self.layer.stage
        self.epilogue.require_fit(self.layer.n, self.stage)
        self.result = QUANTIZED if self.epilogue and isinstance(stage, Requantize) else self.epilogue.result
        self.winners, self.calls = Winners(), Calls(self._lower, A, _FIELDS | {self.result: "out"})
        self._call_inputs, self._rope = self.epilogue.call_inputs, self.epilogue.head_step

    def _byte_layer(self, b: np.ndarray | PackedWeights, stage: Stage | None, bias: ArrayLike | None) -> ByteLayer:
        isa = find_kernel(self.overrides["kernel"], host()).isa if "kernel" in self.overrides else best(host())
        if not isinstance(b, PackedWeights):
            b = pack(b, isa, self.threads)
        elif b.layout != isa.layout:
            b = pack(b.unpack(), isa, self.threads)
        if not isinstance(stage, Stage):
            raise BadTypeError("stage", f"must be Accumulate, Dequantize or Requantize, not {type(stage).__name__}")
        own_stage = stage.before_steps() if self.epilogue else stage
        is_float = (
            bias is not None
            and not isinstance(own_stage, Accumulate | Requantize)
            and checks.holds_floats("bias", bias)
        )
        layer = ByteLayer(b, own_stage, None if is_float else bias, is_final=True)
        self.float_bias = checks.reals("bias", bias, np.float32, positive=False) if is_float else None
        if self.float_bias is not None:
            per_column("bias", self.float_bias, layer.multi, layer.n)
        return layer

    def _grouped_layer(self, b: GroupedWeights, stage: Stage | None, bias: ArrayLike | None) -> GroupedLayer:
        if stage is not None and not (isinstance(stage, Dequantize) and _only_converts(stage)):
            reason = f"must be left out for {b.encoding.dtype} weights, which hold their scales; give a bias as bias="
            raise BadTypeError("stage", reason)
        if "kernel" in self.overrides:
            find_kernel(self.overrides["kernel"], host(), b.encoding)
        return GroupedLayer(b, bias)

    @property
    def bias(self) -> np.ndarray | None:
        return self.layer.bias if self.float_bias is None else self.float_bias

    def set_threads(self, threads: int) -> None:
        self.threads = checks.integer("threads", threads, 1, MOST_THREADS)
        self.calls.forget()

    def own_nodes(self, name: str, operands: Mapping[str, str], **fields: Any) -> list[Node]:
        """The product, and the step that adds a float bias. The last has this name. `fields` are a ProductNode's."""
        node = ProductNode(name, self.layer, operands, self.threads, self.overrides, self.winners.plan_for)
        node = dataclasses.replace(node, **fields)
        if self.float_bias is None:
            return [node]
        sums, bias, values = own_name(name, "sums"), own_name(name, "bias"), self.float_bias
        values = values[:, None, None] if values.ndim == 2 and len(values) > 1 else values.reshape(-1)
        added = StepNode(Step("addf", (sums, bias), name), {bias: values}, sums, node.threads, node.scope)
        return [dataclasses.replace(node, name=sums), added]

    def nodes(
        self, a_dtype: np.dtype, given: Sequence[str] = (A,), overrides: Mapping[str, Any] | None = None
    ) -> list[Node]:
        operands = {field: name for field in PRODUCT_OPERANDS if (name := own_name(PRODUCT, field)) in given}
        own = self.own_nodes(PRODUCT, operands, overrides={**self.overrides, **(overrides or {})})
        return [*own, *epilogue_nodes(self.epilogue, self.stage, a_dtype)]

    def workload(self, m: int, batch: int, a_dtype: np.dtype, cold: bool = False) -> Workload:
        m, batch = checks.integer("m", m, 1, 2**31 - 1), checks.integer("batch", batch, 1, 2**31 - 1)
        problem, c_dtype = Problem(m, self.layer.n, self.layer.k, batch, self.layer.multi), self.c_dtype(a_dtype)
        return dataclasses.replace(workload_of_op(self.nodes(a_dtype), problem, a_dtype, c_dtype), cold=cold)

    def c_dtype(self, a_dtype: np.dtype) -> np.dtype:
        """If the call's inputs have their usual types."""
        if self.epilogue and self.result != QUANTIZED:
            return np.dtype(self.epilogue.types()[self.result])
        return self.stage.out_type(a_dtype if a_dtype.kind != "f" else np.int8)

    def arrays(
        self,
        a: np.ndarray,
        a_scale: ArrayLike | None = None,
        a_zero_point: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        inputs: Arrays | None = None,
    ) -> dict[str, Any]:
        """The inputs of a call, with numbers and lists made arrays. An array of the right type is checked later."""
        arrays: dict[str, Any] = {A: a}
        if a_scale is not None:
            is_ready = type(a_scale) is np.ndarray and a_scale.dtype.char == "f"
            arrays[A_SCALE] = a_scale if is_ready else checks.scales("a_scale", a_scale)
        if a_zero_point is not None:
            is_ready = type(a_zero_point) is np.ndarray and a_zero_point.dtype.char == "i"
            arrays[A_ZERO_POINT] = (
                a_zero_point if is_ready else checks.integers("a_zero_point", a_zero_point, *checks.INT32_RANGE)
            )
        if inputs:
            if not isinstance(inputs, dict):
                raise BadTypeError("inputs", "must be a dict from names to arrays")
            for name, given in inputs.items():
                if name not in self._call_inputs:
                    raise BadValueError.at("inputs", f"no step of the epilogue takes an input named {name!r}")
                is_ready = type(given) is np.ndarray
                arrays[name] = given if is_ready else operand_array(name, given, self._call_inputs[name].types)
        if (rope := self._rope) and rope.rotation:
            name = rope.inputs[1]
            if positions is not None:
                is_ready = type(positions) is np.ndarray
                arrays[name] = positions if is_ready else operand_array("positions", positions, ("int32", "int64"))
            elif name not in arrays and name in self._call_inputs and getattr(a, "ndim", 0) > 1:
                arrays[name] = rope.rotation.counted_positions(a.shape[-2])
        elif positions is not None:
            raise BadValueError("positions", "are for an epilogue with a rope step")
        return arrays

    def add_outputs(self, arrays: dict[str, Any], outputs: Arrays) -> None:
        """Adds the arrays in which the results of named steps are stored too."""
        if not isinstance(outputs, dict) or not all(isinstance(array, np.ndarray) for array in outputs.values()):
            raise BadTypeError("outputs", "must be a dict from names to arrays")
        for name, array in outputs.items():
            if name == self.result:
                raise BadValueError.at("outputs", f"{name!r} is the last value, which goes to C")
            if name != PRODUCT and all(name != step.result for step in self.epilogue.steps):
                raise BadValueError.at("outputs", f"no step has a result named {name!r}")
            arrays[name] = array

    def bind(self, arrays: Arrays, plan: Plan | Mapping[str, Any] | None = None) -> Binding:
        """`arrays` holds C too."""
        return self.calls.compile(arrays, checked_overrides(plan)).bind((*arrays.values(),))

    def reference(self, arrays: Arrays, products: np.ndarray | None = None) -> np.ndarray:
        """What a call with these inputs must give. `products` is the layer's own result, if that is known."""
        program = self.calls.lower(arrays, {})
        nodes, values = program.nodes, {**program.constants, **arrays}
        if products is not None:
            values[nodes[0].name], nodes = products, nodes[1:]
        return expected_values(nodes, values, program.types, [self.result])[self.result]

    def example_inputs(self, a: np.ndarray) -> dict[str, np.ndarray]:
        """Something to time with, for each input of the epilogue but the positions. One named bias is a row."""
        random, types, shape = np.random.default_rng(0), self.epilogue.types(), (*a.shape[:-1], self.layer.n)
        shapes = {"weights": (shape[-2], self.epilogue.n_multiple), "scale": (), "zero_point": ()}
        found = {}
        for name, operand in self._call_inputs.items():
            if operand.name != "positions":
                values = random.random(shapes.get(operand.name, shape[-1:] if name == "bias" else shape), np.float32)
                found[name] = np.asarray(values / 2 + 0.5, types[name])
        return found

    def example_program(self, workload: Workload, plan: Plan) -> Program:
        """Of a call with the example inputs. Nothing is compiled."""
        problem = workload.problem
        a = np.empty((problem.multi, problem.batch, problem.m, problem.k), workload.a_dtype)  # never read
        arrays = self.arrays(a, self.example_scale(a.dtype), inputs=self.example_inputs(a))
        program = self.calls.lower(arrays, checked_overrides(plan))
        first, *rest = program.launches
        assert first.plan
        return program._replace(
            launches=(first._replace(plan=dataclasses.replace(first.plan, source=plan.source)), *rest)
        )

    def example_scale(self, a_dtype: np.dtype) -> float | None:
        """A's, if a call must bring one."""
        return (
            1 / 128 if a_dtype.kind != "f" and isinstance(self.stage, Dequantize) and not self.stage.a_scale else None
        )

    def _lower(self, types: Mapping[str, TensorType], overrides: Mapping[str, Any] | None) -> Program:
        """`overrides` is None unless the call is being bound."""
        for name in self._call_inputs.keys() - types.keys():
            raise BadValueError("inputs", f"must hold {name!r}, which the epilogue reads")
        if (
            types[A].dtype.kind == "f"
            and A_SCALE not in types
            and isinstance(self.layer, ByteLayer)
            and self.layer.bias is not None
            and self.layer.bias.any()
        ):
            warnings.warn(_INTEGER_BIAS, UserWarning, stacklevel=2)
        nodes = self.nodes(types[A].dtype, list(types), overrides)
        outputs = [node.name for node in nodes if node.name in types or node.name == self.result]
        return lower(nodes, types, host(), outputs, fields=_FIELDS | {self.result: "out" if overrides is None else "c"})


def _only_converts(stage: Dequantize) -> bool:
    """As the stage that an op on grouped weights reports, which may be given to another."""
    has_zero_points = stage.a_zero_point or np.any(stage.b_zero_point)
    return stage.a_scale is None and not has_zero_points and bool(np.all(np.asarray(stage.b_scale) == 1))

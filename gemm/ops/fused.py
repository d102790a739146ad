"""An output of a product whose float32 values go through an epilogue on their way to C."""

import copy
import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemm.codegen.chain import SOURCE
from gemm.codegen.finish import CHAIN_PREFIX, OutputSpec
from gemm.isa import Isa, Kernel
from gemm.pack import PackedWeights
from gemm.plan.values import round_up
from gemm.reference.steps import same_values
from gemm.runtime import Argument, WrongResultError
from gemm.spec import Accumulate, Dequantize, Requantize, Stage
from gemm.spec.epilogue import PRODUCT, Epilogue, operand_array
from gemm.spec.errors import BadTypeError, BadValueError
from gemm.spec.steps import OPERANDS, Step, chain_inputs, rope_step, value_types

from .activations import FLOAT32, INT8, Activations
from .chain_check import expected_values, sample_arrays
from .destination import require_apart
from .layout import Arrays, Layout, Shape, form_of, lay_out
from .loop import run_alone
from .operands import check_outputs, check_values
from .output import Output

_ROW_AXES = 3  # multi, batch, m
_QUANTIZED = "the quantized result"
_MOST_LAYOUTS = 64


class FusedOutput(Output):
    """Its `stage` dequantizes; a `final_stage` that requantizes becomes the last step. `for_call` gives it arrays."""

    layout: Layout
    key: tuple[object, ...]  # equal for calls that differ only in their arrays' addresses
    _steps: tuple[Step, ...]
    _inputs: Arrays
    _outputs: Arrays  # C comes first

    def __init__(self, weights: PackedWeights, stage: Stage, bias: ArrayLike | None, epilogue: Epilogue) -> None:
        super().__init__(weights, _dequantizing(stage), bias)
        self.final_stage, self.epilogue = stage, epilogue
        self._constants = dict(epilogue.constants)
        if isinstance(stage, Requantize):
            self._constants["c_scale"] = np.array(stage.c_scale, np.float32)
            self._constants["c_zero_point"] = np.array(stage.c_zero_point, np.int32)
        self._rope = rope_step(epilogue.steps)
        if self._rope and self.n % self.n_multiple:
            raise BadValueError(self._rope.field("head_dim"), f"({self.n_multiple}) must divide N ({self.n})")
        wanted = set(chain_inputs(epilogue.steps)) - {PRODUCT, *self._constants}
        # For each input of the call, the operand that it is and the types that it may have.
        self.call_inputs = {
            name: operand
            for step in epilogue.steps
            for name, operand in zip(step.inputs, OPERANDS[step.op].items(), strict=True)
            if name in wanted
        }
        self._types = self._checked_types()
        check_values(epilogue.steps, self._constants)
        self._layouts: dict[tuple[object, ...], tuple[tuple[Step, ...], Layout]] = {}

    @property
    def n_multiple(self) -> int:
        return (self._rope and self._rope.head_dim) or 1

    def out_type(self, a_dtype: np.dtype) -> np.dtype:
        if isinstance(self.final_stage, Requantize):
            return self.final_stage.out_type(INT8 if a_dtype == FLOAT32 else a_dtype)
        return np.dtype(self._types[self.epilogue.result])

    def for_call(
        self,
        a: np.ndarray,
        c: np.ndarray,
        positions: ArrayLike | None = None,
        inputs: Arrays | None = None,
        outputs: Arrays | None = None,
    ) -> "FusedOutput":
        """Checks the arrays of one call, other than A and C themselves."""
        call = copy.copy(self)
        call._inputs = self._constants | self._given_inputs(c.shape[-2], positions, inputs or {})
        result = _QUANTIZED if isinstance(self.final_stage, Requantize) else self.epilogue.result
        call._outputs = {result: c} | _named_arrays("outputs", outputs or {})
        if call._outputs[result] is not c:
            raise ValueError(f"outputs: {result!r} is the last value, which goes to C")
        call.key = (*call._inputs, *call._outputs, *map(form_of, (*call._inputs.values(), *call._outputs.values())))
        if (known := self._layouts.get(call.key)) is None:
            steps = self._all_steps(c.dtype)
            known = steps, lay_out(steps, call._inputs, call._outputs, c.shape, source=PRODUCT, row_axes=_ROW_AXES)
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            self._layouts[call.key] = known
        call._steps, call.layout = known
        given = {name: array for name, array in call._inputs.items() if array is not self._constants.get(name)}
        check_outputs(given, call._outputs, self._rope.inputs[1] if self._rope else None)
        check_values(call._steps, given)
        for name in outputs or ():
            require_apart(name, call._outputs[name], "a", a)
        return call

    def arrays(self) -> dict[str, Argument]:
        """The arguments that differ between calls with the same `key`."""
        return _prefixed(self.layout.arguments(self._inputs, self._outputs))

    def frequencies(self) -> dict[str, Argument]:
        """The arguments that a bound op must find again for each run, if `layout.follows_length`."""
        return _prefixed(self.layout.frequencies(self._inputs))

    def spec(self, kernel: Kernel, c: np.ndarray) -> OutputSpec:
        return dataclasses.replace(super().spec(kernel, c), n_tail=0, strided=False, chain=self.layout.chain)

    def arguments(self, kernel: Kernel, activations: Activations, c: np.ndarray) -> dict[str, Argument]:
        own = {"c": 0} | _prefixed(self.layout.strides) | self.arrays()  # C is one of the chain's arrays
        return super().arguments(kernel, activations, c) | own

    def reference(self, activations: Activations) -> np.ndarray:
        return self._expected(activations)[next(iter(self._outputs))]

    def is_right(self, activations: Activations, c: np.ndarray) -> bool:
        try:
            expected = self._expected(activations)
        except WrongResultError as error:  # of a step alone, for which no GEMM kernel should be dropped
            raise RuntimeError(str(error)) from error
        return all(same_values(got, expected[name]).all() for name, got in self._outputs.items())

    def miniature(self, isa: Isa, k: int, n: int, rows: int, rng: np.random.Generator) -> Output:
        chain, n = self.layout.chain, round_up(n, self.n_multiple) + self.n_multiple
        plain = super().miniature(isa, k, n, rows, rng)
        # Products of about 1, where no step saturates.
        stage = dataclasses.replace(plain.stage, b_scale=rng.uniform(0.5, 2, n) / (5000 * k**0.5))
        small = FusedOutput(plain.weights, stage, plain.bias, Epilogue())
        shape = (2, 1, rows, n)
        small._steps, (small._inputs, small._outputs) = chain.steps, sample_arrays(chain, shape)
        small._rope = rope_step(chain.steps)
        small.layout = lay_out(chain.steps, small._inputs, small._outputs, shape, source=SOURCE, row_axes=_ROW_AXES)
        return small

    def example_inputs(self, shape: Shape, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Something to time with, for each input of the call but the positions. One named bias is a row."""
        shapes = {"weights": (shape[-2], self.n_multiple), "scale": (), "zero_point": ()}
        found = {}
        for name, (operand, _) in self.call_inputs.items():
            if operand != "positions":
                values = rng.uniform(0.5, 1, shapes.get(operand, shape[-1:] if name == "bias" else shape))
                found[name] = values.astype(self._types[name])
        return found

    def _expected(self, activations: Activations) -> dict[str, np.ndarray]:
        product = super().reference(activations)
        return expected_values(
            self._steps, {**self._inputs, PRODUCT: product, SOURCE: product}, product.shape, run_alone
        )

    def _all_steps(self, c_dtype: np.dtype) -> tuple[Step, ...]:
        if not isinstance(self.final_stage, Requantize):
            return self.epilogue.steps
        operands, clamp = (self.epilogue.result, "c_scale", "c_zero_point"), self.final_stage.clamp(c_dtype)
        return (*self.epilogue.steps, Step("quantize", operands, _QUANTIZED, dtype=c_dtype.name, clamp=clamp))

    def _checked_types(self) -> dict[str, str]:
        """Of each value, if the inputs of the call have the usual ones."""
        types = {PRODUCT: "float32"} | {name: array.dtype.name for name, array in self._constants.items()}
        for step in self.epilogue.steps:
            for name in step.inputs:
                if name in self.call_inputs:
                    operand, allowed = self.call_inputs[name]
                    types.setdefault(name, types[step.inputs[0]] if operand == "weights" else allowed[0])
            types = value_types([step], types)
        if isinstance(self.final_stage, Requantize) and types[self.epilogue.result] != "float32":
            raise BadTypeError(
                "c_scale", f"needs an epilogue that ends in float32, not in {types[self.epilogue.result]}"
            )
        return types

    def _given_inputs(self, m: int, positions: ArrayLike | None, inputs: Arrays) -> dict[str, np.ndarray]:
        given: dict[str, Any] = _named_arrays("inputs", inputs, any_numbers=True)
        for name in given.keys() - self.call_inputs.keys():
            raise ValueError(f"inputs: no step of the epilogue takes an input named {name!r}")
        given = {name: operand_array(name, value, self.call_inputs[name][1]) for name, value in given.items()}
        if self._rope and self._rope.rotation:
            name = self._rope.inputs[1]
            if positions is not None:
                given[name] = operand_array("positions", positions, OPERANDS["rope"]["positions"])
            elif name not in given and name not in self._constants:
                given[name] = self._rope.rotation.counted_positions(m)
        elif positions is not None:
            raise BadValueError("positions", "are for an epilogue with a rope step")
        for name in self.call_inputs.keys() - given.keys():
            raise BadValueError("inputs", f"must hold {name!r}, which the epilogue reads")
        return given


def make_output(weights: PackedWeights, stage: Stage, bias: ArrayLike | None, epilogue: Epilogue) -> Output:
    return FusedOutput(weights, stage, bias, epilogue) if epilogue else Output(weights, stage, bias)


def _dequantizing(stage: Stage) -> Stage:
    if isinstance(stage, Accumulate):
        raise ValueError("an epilogue works on float32 values, so it needs a_scale and b_scale")
    if not isinstance(stage, Requantize):
        return stage
    if stage.multiplier is not None:
        raise BadValueError("multiplier", "cannot be used with an epilogue; give a_scale, b_scale and c_scale")
    return Dequantize(
        a_zero_point=stage.a_zero_point, b_zero_point=stage.b_zero_point, a_scale=stage.a_scale, b_scale=stage.b_scale
    )


def _named_arrays(field: str, given: Any, any_numbers: bool = False) -> dict[str, np.ndarray]:
    if not isinstance(given, dict) or not (any_numbers or all(isinstance(v, np.ndarray) for v in given.values())):
        raise BadTypeError(field, "must be a dict from names to arrays")
    return given


def _prefixed(arguments: dict[str, Any]) -> dict[str, Argument]:
    return {CHAIN_PREFIX + name: value for name, value in arguments.items()}

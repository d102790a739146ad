"""What is lowered: products and steps, each of which makes one named tensor from others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gemm.plan import Plan
from gemm.spec import Requantize, Stage, Workload
from gemm.steps import PRODUCT, Epilogue, Step

from .layer import Layer, byte_type

PRODUCT_OPERANDS = ("a", "a_scale", "a_zero_point")
QUANTIZED = "the quantized result"


@dataclass(frozen=True, eq=False)
class ProductNode:
    name: str
    layer: Layer
    operands: Mapping[str, str]  # from each of PRODUCT_OPERANDS that is given, to the name of a tensor
    threads: int | None = None  # the most to use
    overrides: Mapping[str, Any] = field(default_factory=dict)  # what the caller fixed of the plan
    winner: Callable[[Workload], Plan | None] = lambda workload: None
    scope: str | None = None  # the node of a graph that its errors name


@dataclass(frozen=True, eq=False)
class StepNode:
    step: Step
    constants: Mapping[str, np.ndarray] = field(default_factory=dict)
    like: str | None = None  # a tensor whose shape the result has; otherwise the operands broadcast together
    threads: int | None = None
    scope: str | None = None

    @property
    def name(self) -> str:
        return self.step.result

    @property
    def operands(self) -> Mapping[str, str]:
        return self.step.operands


Node = ProductNode | StepNode


def own_name(node: str, field: str) -> str:
    """For a tensor that belongs to a node. No name in a graph can look like it."""
    return f"{node}[{field}]"


def epilogue_nodes(epilogue: Epilogue, stage: Stage | None = None, a_dtype: DTypeLike = np.int8) -> list[StepNode]:
    """The steps that follow a node named PRODUCT. A `stage` that requantizes becomes one more, named QUANTIZED."""
    nodes = [
        StepNode(step, {name: epilogue.constants[name] for name in step.inputs if name in epilogue.constants}, PRODUCT)
        for step in epilogue.steps
    ]
    if nodes and isinstance(stage, Requantize):
        constants = {
            "c_scale": np.array(stage.c_scale, np.float32),
            "c_zero_point": np.array(stage.c_zero_point, np.int32),
        }
        dtype = stage.out_type(byte_type(a_dtype))
        step = Step("quantize", (epilogue.result, *constants), QUANTIZED, dtype=dtype.name, clamp=stage.clamp(dtype))
        nodes.append(StepNode(step, constants, PRODUCT))
    return nodes

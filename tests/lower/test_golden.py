"""The IR of a few calls, so that a change which should leave generated code alone is seen to do so.

After a change that is meant to alter it, run this with GEMMTUNE_UPDATE_GOLDEN=1, and read the difference.
"""

import os
from pathlib import Path

import pytest

import gemm
from gemm.cpu import preset
from gemm.lower import Layer, ProductNode, StepNode, TensorType, lower
from gemm.spec import Encoding
from gemm.steps import Step


def inner_loops(cpu, kernel):
    node = ProductNode("y", Layer((64, 64), Encoding(), gemm.Accumulate()), {"a": "x"}, 1, {"kernel": kernel})
    return lower([node], {"x": TensorType.dense("int8", (8, 64))}, preset(cpu)).launches[0].spec.inner


def step_loop(cpu, op):
    node = StepNode(Step(op, ("x",), "y"))
    return lower([node], {"x": TensorType.dense("float32", (8, 64))}, preset(cpu)).launches[0].spec


@pytest.mark.parametrize(
    ("make", "cpu", "name"),
    [
        (inner_loops, "graviton2", "neon_dot_1x64"),
        (inner_loops, "graviton3", "neon_i8mm_2x32"),
        (step_loop, "graviton2", "silu"),
    ],
)
def test_generated_code_is_as_it_was(make, cpu, name):
    path, text = Path(__file__).with_name("golden") / f"{name}.ll", str(make(cpu, name).build())
    if os.environ.get("GEMMTUNE_UPDATE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()

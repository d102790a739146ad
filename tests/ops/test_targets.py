"""The code for other CPUs compiles on any host, and calls nothing outside itself."""

import dataclasses
import re

import numpy as np
import pytest

from gemm.cpu import Cpu, host
from gemm.ir import Target
from gemm.lower import StepNode, TensorType, lower
from gemm.runtime.compiler import assembly
from gemm.spec.rope import Rotation
from gemm.steps import OPS, Step, chain_inputs
from tests.ops.views import FLOAT_BINARY, FLOAT_UNARY, INTEGER_BINARY

# Architecture, features, vector bits, and what shows that vectors are used.
TARGETS = [
    ("x86_64", [], 128, "xmm"),
    ("x86_64", ["avx2", "avx512bw"], 512, "zmm"),
    ("aarch64", [], 128, r"v\d+\.4s"),
    ("aarch64", ["sve"], 256, r"z\d+\.s"),
    ("riscv64", ["rvv"], 128, r"vf?add\.vv"),
    ("hexagon", ["hvx"], 1024, "vmem"),
]
CALL = re.compile(r"^\s*(callq?|bl|jal|tail)\s", re.MULTILINE)


def chained(ops):
    return [Step(op, (f"v{i}", f"other{i}")[: len(OPS[op].operands)], f"v{i + 1}") for i, op in enumerate(ops)]


def assembly_of(steps, x, integers, out, arch, features, bits):
    inputs = dict.fromkeys(chain_inputs(steps), x) | integers
    types = {name: TensorType.of(name, array) for name, array in (inputs | {steps[-1].result: out}).items()}
    target = Target.of(Cpu("any", arch, frozenset(features), 1, 1, 1, 1), features, bits)
    (launch,) = lower([StepNode(step) for step in steps], types, host()).launches
    return assembly(dataclasses.replace(launch.spec, target=target).build())


@pytest.mark.parametrize(("arch", "features", "bits", "vectors"), TARGETS)
def test_integer_ops(arch, features, bits, vectors):
    x = np.zeros(100, np.int32)
    text = assembly_of(chained([*INTEGER_BINARY, "ctlz"]), x, {}, x, arch, features, bits)
    assert re.search(vectors, text) and not CALL.search(text)


@pytest.mark.parametrize(("arch", "features", "bits", "vectors"), TARGETS[:-1])
def test_float_ops_and_rope(arch, features, bits, vectors):
    steps = chained([*FLOAT_BINARY, *FLOAT_UNARY])
    steps += [
        Step("quantize", (steps[-1].result, "other", "zero"), "bytes"),
        Step("cast", ("bytes",), "halves", dtype="float16"),
        Step("rope", ("halves", "positions"), "out", rotation=Rotation(mode="normal", n_dims=16)),
    ]
    x, zero = np.ones((1, 1, 17), np.float32), np.zeros(1, np.int32)
    integers = {"zero": zero, "positions": zero}
    text = assembly_of(steps, x, integers, x.astype(np.float16), arch, features, bits)
    assert re.search(vectors, text) and not CALL.search(text)

"""Float steps on Hexagon. No emulator runs HVX floats, so their code is read, and what it computes is run otherwise."""

import re
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import gemm
from gemm.cpu import host, preset
from gemm.export import WantedLoop, WantedProduct, make_bundle
from gemm.ir import F32, I32, Target, Value
from gemm.runtime import compiler
from gemm.spec import Problem
from gemm.steps import OPS, parse_epilogue
from tests.export.program import Program
from tests.support import require

ROPE = {"op": "rope", "head_dim": 64, "mode": "neox"}
FLOAT_STEPS = {
    name: {"op": name} | ({"rhs": "y"} if "rhs" in op.operands else {})
    for name, op in OPS.items()
    if op.operands["lhs"] == ("float32",) and not op.options
}
FLOAT_STEPS |= {"half": {"op": "cast", "dtype": "float16"}, "quantize": {"op": "quantize", "scale": 0.25}, "rope": ROPE}
EXACT = ("absf", "negf", "ceilf", "floorf", "relu", "half", "single")  # they add and multiply no floats
LOOPS = [WantedLoop(parse_epilogue([step]), name=name) for name, step in FLOAT_STEPS.items()]
LOOPS.append(WantedLoop(parse_epilogue([{"op": "cast"}]), "float16", "single"))


def test_the_real_code_has_vector_floats(target_named, tmp_path):
    target, objdump = target_named("hexagon"), require(shutil.which("llvm-objdump-19"), "llvm-objdump-19")
    products = [
        WantedProduct.of(Problem(9, 128, 64), {"b_scale": 1}, parse_epilogue(steps), names=(name,))
        for name, steps in {"fused": [ROPE], "plain": []}.items()
    ]
    with ProcessPoolExecutor(1, get_context("spawn")) as child:  # LLVM ends the process on what a target lacks
        bundle = child.submit(make_bundle, "t", target.cpu, products, LOOPS).result()
    assert bundle.manifest["target"]["features"] == ["hvx", "qfloat"]
    assert "does not round as IEEE does" in bundle.manifest["warnings"][0]
    bundle.write(tmp_path)
    target.build(tmp_path, "-O0")
    for kernel in bundle.manifest["kernels"]:
        path, name = tmp_path / kernel.get("plans", [kernel])[0]["object"], kernel["name"]
        words = [objdump, "-dr", "--mcpu=hexagonv68", "--mattr=+hvxv68,+hvx-length128b,+hvx-qfloat", path]
        code = subprocess.run(words, capture_output=True, text=True, check=True).stdout
        assert ("vmem" in code, "<unknown>" in code, "sqrt" in code) == (True, False, False), name
        assert (".qf32 = v" in code) == (name not in (*EXACT, "plain")), name
        # A difference is not normalized until it is converted, and a product would magnify what it lacks.
        assert not re.search(r"vmpy\(v\d+\.qf32", code), name
        if name in ("rope", "fused"):
            assert not re.search(r"= sf(mpy|add|sub)", code), name


def test_the_real_steps_of_rope_run_with_scalar_floats(target_named, tmp_path, monkeypatch):
    def without_vector_floats(module, compile=compiler.object_code):
        module.target = Target.of(preset("hexagon-v68"), ["hvx"], 1024)
        return compile(module)

    x, positions = np.random.default_rng(0).normal(size=(3, 128)).astype("f4"), np.int32([5, 77777, 0])
    expected = gemm.Rope(mode="neox")(x.reshape(3, 2, 64), positions).reshape(3, 128)
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "object_code", without_vector_floats)
        program = Program(target_named("hexagon"), loops=[LOOPS[-2]], scalar_floats=False)
    out = program.output(x.shape, x.dtype)
    error = program.call("rope", m=3, n=128, x=x, positions=positions, out=out)
    misplaced = program.add(f"t_rope_run(&(t_rope_call){{0}}, (char *){program.scratch} + 4)")
    program.run(tmp_path)
    assert (program.error(error), program.error(misplaced)) == ("", "scratch must be aligned to 128 bytes")
    np.testing.assert_array_equal(program.read(out), expected)
    cosines = program.read(program.scratch).view("f4")[:32]
    assert (cosines.tolist(), program.kernels["rope"]["scratch_bytes"]) == ([1] * 32, 512)  # of the last token


def roughly(self, on_integers, other, on_floats="", exactly=Value.binary):
    """Worse than qfloat: every result is moved, a product by its last bit and a sum by that of its larger operand."""
    result = exactly(self, on_integers, other, on_floats)
    if not result.type.is_float:
        return result
    sizes = [result] if on_floats == "fmul" else [result.like(self), result.like(other)]
    exponent = (sizes[0].view(I32) & 0x7F800000).max(sizes[-1].view(I32) & 0x7F800000)
    last_bit = (exponent - (23 << 23)).max(0) | result.view(I32) << 31
    return exactly(result, "", last_bit.view(F32), "fadd")


def test_no_step_relies_on_how_floats_round(target_named, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Target, "has_qfloat", True)
        patch.setattr(Value, "binary", roughly)
        program = Program(target_named("native"), loops=LOOPS)
    random, calls = np.random.default_rng(0), []
    x = np.stack([random.normal(size=512) * size for size in (1e-5, 0.3, 3, 20)] + [np.arange(-256, 256) / 2])
    x, y = x.astype("f4"), random.uniform(0.1, 9, x.shape).astype("f4") * random.choice(np.float32([-1, 1]), x.shape)
    for loop in LOOPS:
        step, positions = FLOAT_STEPS.get(loop.name, {"op": "cast"}), np.int32([0, 1, 9, 4000, 10**6])
        given = {"logf": np.abs(x) + 1e-9, "rsqrtf": np.abs(x) + 1e-9, "expf": x.clip(-80, 80)}.get(loop.name, x)
        given, inputs = given.astype(loop.dtype or "f4"), {"y": y} if "rhs" in step else {}
        if step is ROPE:
            inputs["positions"] = positions
            expected = gemm.Rope(mode="neox")(x.reshape(5, 8, 64), positions).reshape(x.shape)
        else:
            options = {key: value for key, value in step.items() if key not in ("op", "rhs")}
            expected = gemm.elementwise(step["op"], given, *inputs.values(), **options)
        out = program.output(x.shape, expected.dtype)
        calls.append((loop.name, program.call(loop.name, m=5, n=512, x=given, out=out, **inputs), out, expected))
    program.run(tmp_path)
    for name, error, out, expected in calls:
        got = program.read(out)
        assert program.error(error) == ""
        if name in EXACT:
            np.testing.assert_array_equal(got, expected, name)
        elif name == "quantize":
            is_tie = np.abs(x * 4 % 1 - 0.5) < 1e-3
            np.testing.assert_array_equal(got[~is_tie], expected[~is_tie])
        else:
            np.testing.assert_allclose(got, expected, 3e-5, 3e-5, err_msg=name)
            assert (got != expected).any(), name


def test_what_hexagon_does_not_offer_is_refused():
    wanted = WantedProduct.of(Problem(1, 32, 32), a_dtype="float32")
    with pytest.raises(ValueError, match="float32 A is not offered on Hexagon"):
        make_bundle("t", preset("hexagon-v68"), [wanted])
    with pytest.raises(ValueError, match="scalar_floats is for Hexagon"):
        make_bundle("t", host(), [wanted], scalar_floats=True)

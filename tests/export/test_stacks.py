"""Stacked products and weights with group scales give in C what the library gives, one product at a time."""

import dataclasses

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.export import WantedProduct, make_bundle
from gemm.pack import sources
from gemm.spec import Encoding, Problem
from gemm.steps import parse_epilogue
from tests.export.program import FILLER, Program

M, K = 29, 512
ROPE = [{"op": "rope", "head_dim": 16}]
GATED = [(40, [{"op": "silu"}]), (40, [{"op": "mulf", "rhs": "out0"}])]
ATTENTION = [(48, [*ROPE, {"op": "mulf", "rhs": 0.25}]), (16, ROPE), (21, [])]
SMALL_BLOCKS = {"m_block": 16, "n_block": 1, "k_block": 256}
# The type of A, the encoding, each output's N and steps, and the plan.
STACKS = {
    "qkv": ("uint8", "int8", ATTENTION, SMALL_BLOCKS),
    "gated": ("float32", "int8", [(200, steps) for _, steps in GATED], SMALL_BLOCKS | {"order": "rows"}),
    "grouped_qkv": ("float16", "Q4_K", ATTENTION, None),
    "grouped_gated": ("float32", "nbits4-32z", [(100, s) for _, s in GATED], SMALL_BLOCKS | {"order": "columns"}),
}


def stack_of(name, a_dtype, b_dtype, outputs, plan):
    quant = {"b_scale": "per_column"} if b_dtype == "int8" else None
    first, *others = (
        WantedProduct.of(Problem(M, n, K), quant, parse_epilogue(steps), a_dtype, b_dtype, threads=2)
        for n, steps in outputs
    )
    return dataclasses.replace(first, stacked=tuple(others), names=(name,), plan=plan)


def weights_of(b_dtype, n, steps, random):
    """The members of an output's weights, and the library's op for them."""
    if b_dtype == "int8":
        b, scales = random.integers(-128, 128, (K, n), np.int8), random.uniform(1e-3, 2e-3, n).astype("f4")
        return {"b": b, "b_scales": scales}, gemm.MatMul(b, gemm.Dequantize(b_scale=scales), epilogue=steps)
    source, bias = sources.random(Encoding.named(b_dtype), K, n, random), random.normal(size=n).astype("f4")
    if "scales" in source.arrays:
        weights = gemm.GroupedWeights.from_matmul_nbits(**source.arrays, k=K, n=n)
    else:
        weights = gemm.GroupedWeights.from_gguf(source.arrays["b"], b_dtype, (n, K))
    members = source.arrays | {"bias": bias, "b_bytes": source.arrays["b"].size}
    return members, gemm.MatMul(weights, bias=bias, epilogue=steps)


def add_calls(program, name, a_dtype, b_dtype, outputs, _):
    """Gives (the errors' buffers, C's buffer, the library's C) for each output of each way to call."""
    random, weights, expected = np.random.default_rng(0), {}, []
    a = (random.normal(size=(M, K)) if a_dtype != "uint8" else random.integers(0, 256, (M, K))).astype(a_dtype)
    of_a, call = {"a_scale": 0.02, "a_zero_point": 120} if a_dtype == "uint8" else {}, {"m": M, "a": program.buffer(a)}
    for index, (n, steps) in enumerate(outputs):
        members, op = weights_of(b_dtype, n, steps, random)
        weights |= {f"out{index}.{member}": value for member, value in members.items()}
        inputs = {"out0": expected[0]} if "out0" in str(steps) else {}
        if ROPE[0] in steps:
            call[f"out{index}.positions"] = inputs["positions"] = random.integers(0, 9999, M, "i4")
        expected.append(op(a, **of_a, inputs=inputs))
    packed, error = program.pack(name, **weights)
    for pieces in (0, 3):
        results = [program.output(each.shape, each.dtype) for each in expected]
        if is_in_place := pieces == 0 and "gated" in name:
            results[0] = results[1]
        members = {f"out{index}.c": c for index, c in enumerate(results)}
        errors = error, program.call(name, pieces, packed=packed, **call, **of_a, **members)
        yield from [(errors, *each) for each in zip(results, expected, strict=True)][is_in_place:]


@pytest.mark.parametrize("name", ["native", "neoverse-n1"])
def test_a_stack_gets_the_librarys_results(name, target_named, tmp_path):
    program = Program(target_named(name), [stack_of(kernel, *case) for kernel, case in STACKS.items()])
    calls = [(kernel, *call) for kernel, case in STACKS.items() for call in add_calls(program, kernel, *case)]
    program.run(tmp_path)
    for kernel, errors, buffer, expected in calls:
        assert program.error(*errors) == "", kernel
        np.testing.assert_array_equal(program.read(buffer), expected, kernel, strict=True)
    members = [(each["name"], each["n"], each["operands"]) for each in program.kernels["qkv"]["stacked"]]
    assert members[1:] == [("out1", 16, {"positions": "out1.positions"}), ("out2", 21, {})]


def test_continuing_keeps_the_packed_rows_and_a_new_range_does_not(target_named, tmp_path):
    plan = {"n_block": 1, "m_block": M, "order": "columns"}
    program = Program(target_named("native"), [WantedProduct.of(Problem(M, 300, 9), {}, names=("p",), plan=plan)])
    packed, _ = program.pack("p", b=np.ones((9, 300), np.int8))
    a, results = program.buffer(np.ones((M, 9), np.int8)), {}
    for function in ("continue_range", "run_range"):
        c = results[function] = program.output((M, 300), np.int32)
        call, scratch = f"const t_p_call call = {{.packed = {packed}, .m = {M}, .a = {a}, .c = {c}}};", program.scratch
        first = f"memset({a}, 1, {M * 9}); t_p_run_range(&call, {scratch}, 0, 1); memset({a}, 2, {M * 9});"
        program.add(f"t_p_{function}(&call, {scratch}, 1, t_p_window(&call))", call + first)
    program.run(tmp_path)
    assert [program.read(c)[0, -1] for c in results.values()] == [9, 18]


def test_bad_grouped_weights_get_a_message_and_nothing_is_packed(target_named, tmp_path):
    encodings, random = {"gguf": "Q4_1", "nbits": "nbits4-256f"}, np.random.default_rng(0)
    wanted = [WantedProduct.of(Problem(1, 4, K), b_dtype=each, names=(name,)) for name, each in encodings.items()]
    program = Program(target_named("native"), wanted)
    gguf, nbits = (sources.random(Encoding.named(each), K, 4, random).arrays for each in encodings.values())
    infinite = gguf["b"].copy()
    infinite[-1, -18:-16] = 0x00, 0x7C
    expected = [
        ("b is NULL", program.pack("gguf", b_bytes=0)),
        ("b_bytes is not that of 4 rows of 512 in Q4_1", program.pack("gguf", **gguf, b_bytes=4 * K // 32 * 18)),
        ("finite scales: is it Q4_1?", program.pack("gguf", b=infinite)),
        ("bias must be finite", program.pack("gguf", **gguf, bias=np.float32([0, 0, 0, np.nan]))),
        ("zero_points is NULL", program.pack("nbits", **nbits | {"zero_points": 0})),
        ("scales must be finite", program.pack("nbits", **nbits | {"scales": nbits["scales"] * np.inf})),
        ("block_size must be a power of two", program.pack("nbits", **nbits, block_size=384)),
    ]
    program.run(tmp_path)
    for words, (packed, error) in expected:
        assert words in program.error(error)
        assert set(program.read(packed).tobytes()) == {FILLER}


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (WantedProduct.of(Problem(M, 40, 64), b_dtype="Q4_0"), "must share A"),
        (WantedProduct.of(Problem(M, 40, K), b_dtype="Q8_0"), "cannot run as one call"),
        (WantedProduct.of(Problem(M, 41, K), None, parse_epilogue(GATED[1][1]), b_dtype="Q4_0"), "its type and its N"),
    ],
)
def test_products_that_cannot_be_stacked_are_refused(other, words):
    with pytest.raises(ValueError, match=words):
        make_bundle("t", host(), [WantedProduct.of(Problem(M, 40, K), b_dtype="Q4_0", stacked=(other,))])

"""The instruction set that this CPU picks, in few compiles: `.ci/emulated` runs these on each emulated Arm CPU."""

import itertools

import numpy as np
import pytest

import gemm
from gemm import reference
from gemm.codegen.probe import PeakSpec
from gemm.cpu import host
from gemm.ir import ENTRY_POINT, I32, I64, PTR, VOID
from gemm.isa import best
from gemm.runtime import Code, Invocation, buffers
from gemm.runtime.compiler import object_code
from gemm.spec import ROUNDINGS
from tests.engine.cases import STAGES, assert_matches_reference, extremes, full_range, guard_pages, random_stage
from tests.support import guarded

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # a dropped kernel is a failure here

ISA = best(host())
SMALLEST = min(ISA.kernels, key=lambda kernel: kernel.out_height * kernel.out_width)
SIGNS = list(itertools.product([np.int8, np.uint8], repeat=2))


@pytest.mark.parametrize("index", range(len(ISA.kernels)), ids=[kernel.name for kernel in ISA.kernels])
def test_each_kernel_on_two_threads_between_guard_pages(index):
    """The kernels share out the stages and the signs. Half read A in place if they can, and the others prefetch."""
    kernel, rng = ISA.kernels[index], np.random.default_rng(index)
    height, width, k_step = kernel.out_height, kernel.out_width, ISA.layout.k_step
    in_place = index % 2 == 1 and kernel.can_read_a_in_place
    a_dtype, b_dtype = SIGNS[0 if in_place else index // 2 % 4]
    n, k = 2 * width + 3, 3 * k_step + (0 if in_place else 5)
    plan = {"kernel": kernel.name, "k_block": 2 * k_step, "n_block": width, "m_block": height, "pack_a": not in_place}
    plan |= {"threads": 2, "prefetch": 0 if in_place else 1024}
    for m, values in ((3 * height - 1, extremes), (height + 1, full_range), (1, full_range)):
        stage = random_stage(rng, STAGES[index % 7], a_dtype, b_dtype, n, k, "none" if in_place else "column")
        a, b = values(rng, (m, k), a_dtype), values(rng, (k, n), b_dtype)
        assert_matches_reference(a, b, stage, plan=plan, threads=2, at_end=m > 1)


@pytest.mark.skipif(not ISA.methods[0].finishes_tiles, reason="its tiles all go through scratch")
def test_tiles_go_from_their_registers_to_c():
    rng, kernel = np.random.default_rng(0), ISA.kernels[0]
    a, b = full_range(rng, (2 * kernel.out_height + 1, 53), np.int8), full_range(rng, (53, 131), np.int8)
    stage = random_stage(rng, "onnx", np.int8, np.int8, 131, 53, "none")
    assert_matches_reference(a, b, stage, plan={"kernel": kernel.name, "k_block": 53, "n_block": 131})


def test_two_products_of_minus_128_never_share_a_16_bit_lane():
    others = np.eye(16, dtype=np.int8)[1:]
    others[:, 0] = 1  # row i is -128 at 0 and at i + 1
    a = others * np.int8(-128)
    c = gemm.MatMul(np.full((16, 16), -128, np.int8), gemm.Accumulate(), plan={"kernel": ISA.kernels[0].name})(a)
    assert (c == 32768).all()


def test_float_a_is_quantized_row_by_row():
    rng = np.random.default_rng(0)
    a = (rng.standard_normal((7, 53)) * rng.uniform(0.01, 100, (7, 1))).astype(np.float32)
    stage = gemm.Dequantize(b_zero_point=3, b_scale=rng.uniform(0.01, 0.1, 21))
    assert_matches_reference(a, full_range(rng, (53, 21), np.int8), stage, plan={"kernel": SMALLEST.name})


def test_an_epilogue_gives_the_bits_of_its_steps_alone():
    rng, plan = np.random.default_rng(0), {"kernel": SMALLEST.name}
    a, b = full_range(rng, (7, 53), np.int8), full_range(rng, (53, 48), np.int8)
    stage, steps = gemm.Dequantize(a_scale=0.02, b_scale=0.003), [{"op": "rope", "head_dim": 16}, {"op": "silu"}]
    rotated = gemm.Rope(n_dims=16)(reference.matmul(a, b, stage).reshape(7, 3, 16), np.arange(7))
    fused = gemm.MatMul(b, stage, plan=plan, epilogue=steps)(a)
    np.testing.assert_array_equal(fused, gemm.elementwise("silu", rotated).reshape(7, 48))


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_packer_keeps_every_weight(order):
    b = full_range(np.random.default_rng(0), (3 * ISA.layout.k_step + 1, 3 * ISA.layout.width - 1), np.uint8)
    with guard_pages():
        weights = gemm.MatMul(guarded(b) if order == "C" else guarded(b.T).T, gemm.Accumulate()).weights
    np.testing.assert_array_equal(weights.unpack(), b)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_each_rounding_at_its_ties_and_limits(rounding):
    rng, shift = np.random.default_rng(0), np.resize(np.arange(-31, 32), 63 * 16)
    multiplier = rng.choice([2**30, 2**31 - 1, 2**30 + 1, 1], len(shift))
    ties = (rng.integers(-255, 256, len(shift)) << np.maximum(-shift, 0)).clip(-(2**31), 2**31 - 1)
    stage = gemm.Requantize(multiplier=multiplier, shift=shift, c_zero_point=-7, rounding=rounding)
    a, b = np.zeros((1, 1), np.int8), np.zeros((1, len(shift)), np.int8)
    for sums in (ties, extremes(rng, len(shift), np.int32)):
        assert_matches_reference(a, b, stage, sums, plan={"kernel": SMALLEST.name})


@pytest.mark.skipif(ISA.name != "sme", reason="only SME has ZA")
def test_a_callers_za_is_saved_as_the_calling_convention_asks():
    spec, side = PeakSpec(ISA.kernels[0]), host().streaming_bits // 8
    module = spec.build()
    next(f for f in module.functions if f.name == ENTRY_POINT).name = "multiplying"
    f = module.function(ENTRY_POINT, [PTR, PTR, I64, I64, I64], public=True, attributes='"target-features"="+sme"')
    before, block = (f.parameters[0].load(PTR), (f.parameters[0] + 8).load(I64))
    f.call(VOID, "llvm.aarch64.sme.za.enable")
    with f.loop(0, side) as row:
        f.call(VOID, "llvm.aarch64.sme.ldr", row.index.to(I32), before + row.index * side, f.constant(I32, 0))
    f.call(VOID, "llvm.aarch64.sme.set.tpidr2", block)
    f.call(VOID, "multiplying", *f.parameters)
    before.store(f.call(I64, "llvm.aarch64.sme.get.tpidr2"))

    za = np.random.default_rng(0).integers(1, 2**62, side * side // 8)
    expected, saved = za.copy(), np.zeros_like(za)
    lazy_save = np.array([buffers.address(saved), side])
    code = Code(spec.target, object_code(module), ["za", "block"])
    Invocation(code, {"za": za, "block": lazy_save}, 1, scratch_bytes=spec.scratch_bytes)()
    np.testing.assert_array_equal(saved, expected)
    assert za[0] == 0, "TPIDR2_EL0 must be cleared, which tells the caller to restore"

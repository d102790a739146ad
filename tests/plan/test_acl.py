import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemm.cpu import preset, presets, with_caches
from gemm.plan.acl import MODELS, Blocks, Call, advise, hybrid_n_block, model_of, select
from gemm.plan.values import Tile
from gemm.spec import Problem

GRAVITON3 = preset("graviton3")


def call(model, m, n, k, *more, features=None, **options):
    return Call(Problem(m, n, k, *more), model, frozenset(features or MODELS[model]), **options)


HYBRID = call("N1", 4, 4096, 1024)
INTERLEAVED = call("GENERIC", 128, 4096, 1000)
SMALL_K = call("N1", 64, 20000, 24)


def test_estimates_are_those_that_the_library_gave():
    asked = call("A510", 1, 96, 65, 2, features={"dotprod"}, threads=64)
    assert list(select(asked).estimates.values()) == [831, 1183, 224955, 739741]
    asked = call("X1", 196, 256, 16384, 4, 2, threads=16, signed=False)  # large enough to show float32 rounding
    assert list(select(asked).estimates.values()) == [222351616, 245690240, 834751552]


@pytest.mark.parametrize(
    ("asked", "kernel", "inner", "outer"),
    [
        (HYBRID, "a64_hybrid_s8s32_dot_6x16", 1024, 16),  # 36.3 cycles for each output, against 37.2 fused
        (call("V1", 1, 512, 100), "a64_hybrid_s8qs_mmla_6x16", 104, 48),
        (call("V1", 1, 512, 100, signed=False, per_channel=False), "a64_hybrid_u8qa_mmla_4x16", 104, 48),
        (call("V1", 1, 512, 100, symmetric=False), "a64_hybrid_s8s32_mmla_6x16", 104, 512),
        (call("V1", 1, 512, 100, left_shift=True), "a64_hybrid_s8s32_mmla_6x16", 104, 48),
        (call("N1", 8, 64, 31), "a64_smallK_hybrid_s8s32_dot_8x4", 31, 64),
        (call("N1", 8, 64, 33), "a64_smallK_hybrid_s8s32_dot_6x4", 33, 64),
        (call("N1", 8, 63, 31), "a64_hybrid_s8qs_dot_6x16", 32, 63),
        (call("A53", 29, 1000, 1000), "a64_gemm_s16_8x12", 1000, 96),
        (call("A53", 28, 1000, 1000), "a64_gemm_s8_4x4", 1008, 200),
        (call("A53", 28, 1000, 1000, signed=False), "a64_gemm_u16_8x12", 1000, 96),
        (call("A53", 29, 1000, 1000, threads=3), "a64_gemm_s16_8x12", 1000, 1008),
        (call("A53", 29, 1000, 16384), "a64_gemm_s16_8x12", 16384, 12),
    ],
)
def test_selection(asked, kernel, inner, outer):
    advice = advise(asked, GRAVITON3)
    assert (advice.kernel, advice.inner_block_size, advice.outer_block_size) == (kernel, inner, outer)


@pytest.mark.parametrize(
    ("shape", "threads", "symmetric", "block"),
    [
        ((8, 64, 512), 1, True, 64),
        ((15600, 100, 512), 1, True, 100),
        ((15599, 100, 512), 1, True, 16),
        ((8, 100, 128), 16, True, 48),
        ((8, 100, 128), 17, True, 16),
        ((12, 1000, 512), 2, False, 1000),
        ((12, 1000, 512), 8, False, 256),
    ],
)
def test_the_hybrid_block(shape, threads, symmetric, block):
    assert hybrid_n_block(Problem(*shape), Tile(6, 16, 4), threads, symmetric) == block


def test_real_caches_widen_the_block_and_a_shared_l2_is_divided():
    advice = advise(INTERLEAVED, GRAVITON3)
    assert (advice.uses_caches, advice.outer_block_size, advice.safe_override) == (True, 216, Blocks(0, 820))
    four_threads = call("GENERIC", 128, 4096, 1000, threads=4)
    assert advise(four_threads, preset("raspberry-pi-4")).safe_override == Blocks(0, 0)


def test_the_suggested_block_leaves_work_for_every_thread():
    assert advise(call("N1", 1, 1024, 256, threads=8), GRAVITON3).real_caches == Blocks(256, 128)


@pytest.mark.parametrize(
    ("asked", "override", "expected"),
    [
        (HYBRID, (64, 40), (False, 1024, 40)),
        (HYBRID, (64, 48), (True, 1024, 48)),
        (HYBRID, (0, 4097), (True, 1024, 4097)),
        (INTERLEAVED, (992, 41), (False, 992, 44)),
        (INTERLEAVED, (993, 0), (True, 1008, 216)),
        (call("GENERIC", 4, 4096, 1000, threads=2), (0, 64), (True, 1008, 4096)),
        (SMALL_K, (8, 43), (True, 24, 40)),
        (SMALL_K, (8, 1), (True, 24, 4)),
    ],
)
def test_an_override_is_judged(asked, override, expected):
    advice = advise(asked, GRAVITON3, Blocks(*override))
    assert tuple(vars(advice.override).values()) == expected
    assert any("given override" in warning for warning in advice.warnings) != advice.override.safe


def test_the_corrupting_values_are_named():
    assert "below 4096 that is not a multiple of 16" in advise(HYBRID, GRAVITON3).warnings[0]
    assert "from 1 to 992" in advise(INTERLEAVED, GRAVITON3).warnings[0]
    assert advise(SMALL_K, GRAVITON3).warnings == ()


sizes = st.integers(1, 70) | st.integers(1, 40000)
options = st.fixed_dictionaries(
    dict.fromkeys(("signed", "per_channel", "symmetric", "left_shift"), st.booleans()) | {"threads": st.integers(1, 96)}
)


@given(st.sampled_from(list(MODELS)), sizes, sizes, sizes, options, st.integers(1, 1 << 25))
def test_the_safe_override_is_safe_and_takes_effect(model, m, n, k, options, l2_bytes):
    asked, cpu = call(model, m, n, k, **options), with_caches(GRAVITON3, l2_bytes=l2_bytes)
    advice = advise(asked, cpu)
    assert advice.safe_override.inner_block_size == 0
    assert advice.safe_override.outer_block_size % advice.tile.out_width == 0
    outcome = advise(asked, cpu, advice.safe_override).override
    assert outcome.safe
    assert min(outcome.outer_block_size, n) == min(advice.real_caches.outer_block_size, n)


def test_presets_map_to_the_librarys_models():
    models = {entry.cpu.name: model_of(entry.cpu) for entry in presets() if entry.cpu.arch == "aarch64"}
    assert set(models.values()) <= set(MODELS)
    assert [models[name] for name in ("graviton2", "graviton3", "graviton4")] == ["N1", "V1", "GENERIC"]
    with pytest.raises(ValueError, match=r"^cpu: .* an Arm"):
        model_of(preset("zen3"))


@pytest.mark.parametrize(
    ("model", "shape", "field"),
    [("Z80", (1, 1, 1), "cpu_model"), ("N1", (1, 0, 1), "n must"), ("N1", (1 << 30,) * 3, "m × n")],
)
def test_bad_input_names_its_field(model, shape, field):
    with pytest.raises(ValueError, match=f"^{field}"):
        Call(Problem(*shape), model, frozenset())

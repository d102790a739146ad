import math

import numpy as np
import pytest

import gemm
from gemm.reference.rope import rope_with_weights
from gemm.runtime import cache
from gemm.spec.rope import MODES, SECTIONED_MODES, Rotation
from gemm.spec.rope_config import read_hf_config
from gemm.steps import Step, step_agrees
from tests.ops.views import assert_same, random_values, scattered


def turns_of(op, head_dim, positions):
    """Each NeoX pair's turn, as a complex number, at the first position."""
    x = np.zeros((1, np.shape(positions)[-1], 1, head_dim), np.float32)
    x[..., : head_dim // 2] = 1
    cos, sin = np.split(op(x, positions)[0, 0, 0].astype(np.float64), 2)
    return cos + 1j * sin


@pytest.mark.parametrize(
    ("mode", "position", "x", "expected"),
    [
        ("normal", 1, [100, 0, 0, 0], [54, 84, 0, 0]),
        ("neox", 1, [100, 0, 0, 0], [54, 0, 84, 0]),
        ("neox", 257, [100, 0], [82, -57]),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_pairings_and_close_positions_are_told_apart(mode, position, x, expected, dtype):
    assert np.rint(gemm.Rope(mode=mode)(np.array([[[x]]], dtype), [position])).ravel().tolist() == expected


@pytest.mark.parametrize("position", [131071, 1_000_000, 2**31 - 1, -(2**31)])
def test_angles_stay_accurate_at_large_positions(position):
    expected = np.exp(1j * position * 10000.0 ** (-np.arange(256) / 256))
    assert np.abs(turns_of(gemm.Rope(), 512, [position]) - expected).max() < 1e-6


@pytest.mark.parametrize(
    ("mode", "rows", "places"),
    [
        ("mrope", [0, 0, 1, 2, 3, 0], range(6)),
        ("imrope", [0, 1, 2, 0, 3, 0], range(6)),
        ("vision", [0, 0, 1, 2, 3, 0], [0, 2, 0, 0, 0, 0]),
    ],
)
def test_sections_choose_the_position(mode, rows, places):
    positions = np.array([[3], [50], [700], [9000]])
    expected = np.exp(1j * positions[rows, 0] * 100.0 ** (-np.array(places) / 6))
    got = turns_of(gemm.Rope(mode=mode, freq_base=100, sections=[2, 1, 1, 1]), 12, positions)
    np.testing.assert_allclose(got, expected, atol=1e-6)


def test_yarn_keeps_fast_pairs_and_slows_the_rest():
    turns = turns_of(gemm.Rope(freq_scale=0.25, ext_factor=1, n_ctx_orig=4096), 128, [1])
    slowed = np.angle(turns) / 10000.0 ** (-np.arange(64) / 64)
    np.testing.assert_allclose(slowed, np.interp(np.arange(64), [20, 46], [1, 0.25]), rtol=1e-4)
    np.testing.assert_allclose(np.abs(turns), 1 + 0.1 * math.log(4), rtol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_any_views_between_guard_pages(seed):
    random = np.random.default_rng(seed)
    mode = MODES[seed % len(MODES)]
    head_dim, n_dims = [(64, 64), (96, 80), (81, 30), (2, 2)][random.integers(4)]
    keywords = {"mode": mode, "n_dims": n_dims, "freq_base": 5e5, "attn_factor": 1.25}
    if mode in SECTIONED_MODES:
        keywords["sections"] = [1, 1, 0, 0] if head_dim == 2 else [3, 5, 2, 4]
    if mode == "vision":
        head_dim, keywords["n_dims"] = 44, 22
    batch, tokens, heads = random.integers(1, 4), random.integers(1, 30), random.choice([1, 3, 140])
    values = random_values(random, (batch, tokens, heads, head_dim), random.choice(["f4", "f2"]), edges=False)
    shape = [4] * (mode in SECTIONED_MODES) + [batch] * random.integers(2) + [tokens]
    positions = scattered(random, random.integers(-(10**6), 10**6, shape, random.choice(["i4", "i8"])))
    x = scattered(random, values)
    out = x if random.integers(2) else scattered(random, np.zeros_like(values))
    gemm.Rope(**keywords, threads=3)(x, positions, out)
    assert step_agrees(Step("rope", ("x", "positions"), "y", rotation=Rotation(**keywords)), out, [values, positions])
    if mode != "vision":
        assert_same(out[..., n_dims:], values[..., n_dims:])


@pytest.mark.parametrize("seed", range(16))
def test_weights_between_guard_pages(seed):
    random = np.random.default_rng(seed)
    channels, dtype = random.choice([2, 22, 64]), random.choice(["f4", "f2"])
    values = random_values(random, (*random.integers(1, 4, random.integers(3)), 5, 3, channels), dtype)
    x = scattered(random, values)
    weights = scattered(random, random_values(random, (random.integers(5, 8), channels), dtype))
    assert_same(gemm.rope_with_weights(x, weights, x if seed % 2 else None), rope_with_weights(values, weights))


def test_other_batch_and_token_counts_need_no_compiling(monkeypatch):
    random = np.random.default_rng(0)
    weights = random_values(random, (9, 12), "f4")
    first = np.ones((1, 2, 1, 12), np.float32)
    run = gemm.bind_rope_with_weights(first, weights, first)
    for batch, tokens in [(1, 1), (3, 9), (0, 2), (2, 1)]:
        x = random_values(random, (batch, tokens, 2, 12), "f4")
        out = np.empty_like(x)
        run.rebind(x, out)
        run()
        assert_same(out, rope_with_weights(x, weights))
        gemm.Rope(freq_base=10.0 + tokens)(x, np.arange(tokens))
        monkeypatch.setattr(cache, "object_code", lambda module: pytest.fail("compiled again"))


CONFIG = {"hidden_size": 64, "num_attention_heads": 8, "max_position_embeddings": 4096}
PLAIN = np.array([1, 0.1, 0.01, 0.001])
LONG = {"type": "longrope", "short_factor": [1, 1, 1, 2], "long_factor": [1, 2, 4, 8]}
LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 11}


@pytest.mark.parametrize(
    ("settings", "last_position", "radians", "magnitude"),
    [
        ({"rope_scaling": None}, 1, PLAIN, 1),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 16}}, 1, [1, 0.5, 0.25, 0.125], 1),
        ({"rope_scaling": {"type": "linear", "factor": 4}}, 1, PLAIN / 4, 1),
        ({"rope_scaling": {"type": "dynamic", "factor": 7}}, 4095, PLAIN, 1),
        ({"rope_scaling": {"type": "dynamic", "factor": 7}}, 8191, PLAIN / [1, 2, 4, 8], 1),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, 1, PLAIN * [1, 1, 0.625, 0.25], 1 + 0.1 * math.log(4)),
        ({"rope_scaling": LLAMA3}, 1, PLAIN * [1, 1, (1 + 0.7 * (40.96 / math.tau - 1)) / 8, 1 / 8], 1),
        ({"rope_scaling": LONG, "original_max_position_embeddings": 64}, 63, PLAIN / [1, 1, 1, 2], 2**0.5),
        ({"rope_scaling": LONG, "original_max_position_embeddings": 64}, 64, PLAIN / [1, 2, 4, 8], 2**0.5),
    ],
)
def test_hugging_face_configs(settings, last_position, radians, magnitude):
    turns = turns_of(gemm.Rope.from_hf_config(CONFIG | settings), 8, [1, last_position])
    np.testing.assert_allclose(np.angle(turns), radians, rtol=1e-4)
    np.testing.assert_allclose(np.abs(turns), magnitude, rtol=1e-6)


def test_a_partial_config():
    assert read_hf_config({"head_dim": 80, "partial_rotary_factor": 0.4}) == (Rotation(n_dims=32), 80)


@pytest.mark.parametrize("scaling", [None, LONG, {"type": "dynamic", "factor": 2}])
def test_a_bound_op_follows_its_positions(scaling):
    op = gemm.Rope.from_hf_config(CONFIG | {"rope_scaling": scaling})
    x, out, positions = np.ones((1, 1, 2, 8), "f4"), np.empty((1, 1, 2, 8), "f4"), np.zeros(1, np.int64)
    run = op.bind(x, positions, out)
    for positions[0] in (5, 9000, 6):
        run()
        assert_same(out, op(x, positions))


X = np.ones((2, 3, 2, 8), np.float32)
WEIGHTS = np.ones((3, 8), np.float32)


@pytest.mark.parametrize(
    ("call", "field"),
    [
        (lambda: gemm.Rope(n_dims=7), "n_dims"),
        (lambda: gemm.Rope(n_dims=10)(X, [0, 1, 2]), "n_dims"),
        (lambda: gemm.Rope()(X[..., :7], [0, 1, 2]), "n_dims"),
        (lambda: gemm.Rope(mode="gptj"), "mode"),
        (lambda: gemm.Rope(freq_base=0), "freq_base"),
        (lambda: gemm.Rope(freq_base=1e-200)(X, [0, 1, 2]), "freq_base"),
        (lambda: gemm.Rope(attn_factor=math.nan), "attn_factor"),
        (lambda: gemm.Rope(ext_factor=1), "n_ctx_orig"),
        (lambda: gemm.Rope(freq_factors=[1, 2])(X, [0, 1, 2]), "freq_factors"),
        (lambda: gemm.Rope(mode="mrope"), "sections"),
        (lambda: gemm.Rope(mode="mrope", sections=[0, 0, 0, 4]), "sections"),
        (lambda: gemm.Rope(mode="mrope", sections=[2, 1, 1, 0])(X, [0, 1, 2]), "positions"),
        (lambda: gemm.Rope(mode="vision", n_dims=8, sections=[2, 2, 0, 0])(X, [[0, 1, 2]] * 4), "n_dims"),
        (lambda: gemm.Rope()(X, [0, 1]), "positions"),
        (lambda: gemm.Rope()(X, [0.0, 1.0, 2.0]), "positions"),
        (lambda: gemm.Rope()(X, np.array([0, 1, 2**31])), "positions"),
        (lambda: gemm.Rope()(X.astype(np.float64), [0, 1, 2]), "x"),
        (lambda: gemm.Rope()(X[0, 0], [0, 1]), "x"),
        (lambda: gemm.Rope()(X, [0, 1, 2], X[::-1]), "out overlaps x"),
        (lambda: gemm.Rope.from_hf_config({}), "hidden_size"),
        (lambda: gemm.Rope.from_hf_config(CONFIG | {"rope_scaling": {"type": "new"}}), "rope_type"),
        (lambda: gemm.Rope.from_hf_config(CONFIG | {"rope_scaling": {"type": "linear"}}), "factor"),
        (lambda: gemm.Rope.from_hf_config(CONFIG | {"head_dim": 4})(X, [0, 1, 2]), "head_dim"),
        (lambda: gemm.rope_with_weights(X, WEIGHTS[:2]), "weights"),
        (lambda: gemm.rope_with_weights(X, WEIGHTS[:, :6]), "weights"),
        (lambda: gemm.rope_with_weights(X, WEIGHTS.astype(np.float16)), "weights"),
        (lambda: gemm.rope_with_weights(X[..., :7], WEIGHTS[:, :7]), "even"),
        (lambda: gemm.rope_with_weights(X[:, :0], WEIGHTS), "token"),
        (lambda: gemm.rope_with_weights(X[:, :, :0], WEIGHTS), "head"),
    ],
)
def test_bad_input_names_its_field(call, field):
    with pytest.raises((TypeError, ValueError), match=field):
        call()


@pytest.mark.parametrize("extreme", [1.7e308, 5e-324, 10**400, float("nan"), True, "2"], ids=lambda x: str(x)[:9])
@pytest.mark.parametrize("key", ["partial_rotary_factor", "rope_theta", "factor", "beta_fast", "attention_factor"])
@pytest.mark.parametrize("kind", ["linear", "dynamic", "yarn"])
def test_an_extreme_number_in_a_config_is_refused_or_gives_finite_values(kind, key, extreme):
    scaling = {"rope_type": kind, "factor": 2.0, key: extreme}
    config = {"head_dim": 8, "max_position_embeddings": 4, "rope_scaling": scaling}
    try:
        rotated = gemm.Rope.from_hf_config(config)(np.ones((1, 1, 1, 8), np.float32), [9])
    except (ValueError, TypeError):
        return
    assert np.isfinite(rotated).all()

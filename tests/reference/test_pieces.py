import tracemalloc

import numpy as np
import pytest

from gemm.reference import pieces, same_values
from gemm.reference.rope import rope, rope_with_weights
from gemm.steps import apply_step, parse_step, step_agrees

X = np.random.default_rng(0).standard_normal((2, 5, 3, 8), np.float32)
TOKENS = np.arange(5, dtype=np.int32) * 9
DYNAMIC = {
    "model_type": "llama", "hidden_size": 24, "num_attention_heads": 3, "max_position_embeddings": 16,
    "rope_scaling": {"rope_type": "dynamic", "factor": 4.0},
}  # fmt: skip


def step_of(op, **fields):
    return parse_step({"op": op, **fields}, "x", "out")[0]


@pytest.mark.parametrize("piece", [1, 20, 50, 130])
@pytest.mark.parametrize(
    ("fields", "turns"),
    [
        ({"hf_config": DYNAMIC}, TOKENS),
        ({"head_dim": 8}, np.stack([TOKENS, TOKENS + 1])),
        ({"head_dim": 8, "mode": "mrope", "sections": [1, 1, 1, 1]}, np.stack([TOKENS + i for i in range(4)])),
        ({"head_dim": 8, "weights": "table"}, X.reshape(-1, 8)),
    ],
)
def test_rope_in_pieces_is_rope_in_one(fields, turns, piece, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", piece)
    step = step_of("rope_with_weights" if turns.dtype.kind == "f" else "rope", **fields)
    whole = rope(X, turns, step.rotation) if step.rotation else rope_with_weights(X, turns)
    got = apply_step(step, [X.reshape(2, 5, 24), turns])
    np.testing.assert_array_equal(got, whole.reshape(2, 5, 24))
    assert step_agrees(step, got, [X.reshape(2, 5, 24), turns])
    got[-1, -1, -1] += 0.01
    assert not step_agrees(step, got, [X.reshape(2, 5, 24), turns])


def test_operands_broadcast_in_every_piece(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 7)
    lhs, rhs = X[:, :1], X[0, :, :, :1]
    got = apply_step(step_of("subf", rhs="y"), [lhs, rhs])
    np.testing.assert_array_equal(got, lhs - rhs, strict=True)
    got[-1, -1, -1, -1] = np.nan
    assert np.argwhere(~same_values(got, lhs - rhs)).tolist() == [[1, 4, 2, 7]]


def test_temporaries_do_not_grow_with_the_array(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 512)
    step, x = step_of("gelu"), np.ones((3, 20000), np.float32)
    got = apply_step(step, [x])
    tracemalloc.start()
    try:
        assert step_agrees(step, got, [x])
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 4
    finally:
        tracemalloc.stop()

"""One library with every pattern, in ONNX Runtime."""

import concurrent.futures
import gc

import numpy as np
import pytest
from onnx import helper

from gemm.adapters.onnx.rewrite import DOMAIN

from .models import PATTERNS, K, N, inputs, run, session_of


def assert_close(got, expected):
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        assert (got[name].shape, got[name].dtype) == (values.shape, values.dtype), name
        if name.startswith("qdq"):  # a float that differs in its last bit may round the other way
            differences = np.abs(got[name].astype(int) - values)
            assert differences.max(initial=0) <= 1 and differences.sum() <= 1 + values.size / 1000
        elif values.dtype.kind == "f":
            np.testing.assert_allclose(got[name], values, rtol=1e-5, atol=2e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], values, err_msg=name)


@pytest.fixture(scope="module")
def original(every_pattern):
    return session_of(every_pattern.original)


@pytest.fixture(scope="module")
def session(every_pattern):
    return every_pattern.session(threads=3)


def test_the_report_has_every_pattern(every_pattern):
    report = every_pattern.report
    assert not report.left
    assert sum(op.calls for op in report.taken) == sum(case.calls.count(";") + 1 for case in PATTERNS.values())
    assert len(report.differences) == len(every_pattern.model.graph.output)
    assert all(each.relative < 1e-3 for each in report.differences)
    assert report.time.speedup.low <= report.time.speedup.median <= report.time.speedup.high
    assert report.inputs["x"] == [2, 5, K]


@pytest.mark.parametrize(("batch", "tokens"), [(1, 1), (2, 5), (3, 17), (7, 60)])
def test_any_batch_and_length_gives_what_the_original_does(original, session, batch, tokens):
    arrays = inputs(batch, tokens, seed=tokens) | {"flag": np.array(batch % 2 == 0)}
    assert_close(run(session, arrays), run(original, arrays))


@pytest.mark.parametrize(("batch", "tokens"), [(0, 5), (2, 0)])
def test_an_empty_batch_gives_empty_outputs(session, batch, tokens):
    outputs = run(session, inputs(batch, tokens))
    assert not any(values.size for values in outputs.values())
    assert outputs["residual/y"].shape == (batch, tokens, N) and outputs["sides/y"].shape == (1, batch, tokens, N)


@pytest.mark.parametrize(("batch", "shape"), [(2, (1, 5, N)), (2, (2, 1, N)), (2, (2, 5, 1)), (1, (4, 1, N))])
def test_a_residual_and_a_broadcast_together(original, session, batch, shape):
    arrays = inputs(batch) | {"loose": np.random.default_rng(0).standard_normal(shape, np.float32)}
    assert_close(run(session, arrays), run(original, arrays))


@pytest.mark.parametrize(("shape", "message"), [((3, 5, N), "does not broadcast"), ((2, 5, N - 1), f"{N} long, not")])
def test_a_residual_that_does_not_fit_is_an_error(session, shape, message):
    with pytest.raises(Exception, match=message):
        run(session, inputs() | {"loose": np.zeros(shape, np.float32)})


def test_runs_of_one_session_may_go_on_at_once(every_pattern, session):
    batches = [inputs(1 + seed % 3, 1 + 9 * seed, seed) for seed in range(8)]
    alone = every_pattern.session(threads=1)
    expected = [run(alone, arrays) for arrays in batches]  # on the plans for one thread
    del alone  # the other session must keep the weights that they shared
    gc.collect()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for got, wanted in zip(pool.map(lambda arrays: run(session, arrays), batches * 4), expected * 4, strict=True):
            assert all(np.array_equal(got[name], values) for name, values in wanted.items())


def _set(name, value):
    def edit(node):
        kept = [each for each in node.attribute if each.name != name]
        kept += [] if value is None else [helper.make_attribute(name, value)]
        del node.attribute[:]
        node.attribute.extend(kept)

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        *(_set("call", value) for value in (1, -1, 2**62, 0.0, "0", [0], None)),
        *(_set("digest", value) for value in ("", "0" * 32, "0" * 5000, 7, None)),
    ],
)
def test_a_node_whose_attributes_were_edited_is_an_error(every_pattern, edit):
    model = every_pattern.model
    edit(next(node for node in model.graph.node if node.domain == DOMAIN))
    with pytest.raises(Exception, match="does not match this library: its attributes were edited"):
        session_of(model, every_pattern.library)


def test_a_node_with_another_input_is_an_error(every_pattern):
    model = every_pattern.model
    next(node for node in model.graph.node if node.domain == DOMAIN).input[0] = "loose"
    with pytest.raises(Exception, match=f"must be {K} long, not {N}"):
        run(session_of(model, every_pattern.library), inputs())


def test_the_runtime_learns_the_shapes_of_the_outputs(session):
    shapes = {output.name: output.shape for output in session.get_outputs()}
    assert shapes["residual/y"] == ["batch", "tokens", N] and shapes["sides/y"] == [1, "batch", "tokens", N]

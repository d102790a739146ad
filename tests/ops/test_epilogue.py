import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.lower import Calls, epilogue_nodes, lower
from gemm.steps import PRODUCT, parse_epilogue
from tests.engine.cases import reference_of
from tests.ops.views import assert_same, random_values, scattered

SCALES = {"a_zero_point": 3, "a_scale": 0.02, "b_scale": 0.003}
ROPE = {"op": "rope", "head_dim": 16}
UNARY = ["absf", "negf", "floorf", "expf", "logf", "rsqrtf", "relu", "silu", "gelu", "gelu_tanh"]


def operands(random, m=5, n=48, k=21):
    return random.integers(-128, 128, (m, k), np.int8), random.integers(-128, 128, (k, n), np.int8)


def random_epilogue(random, shape, head_dim):
    """Steps, the inputs of the call, and its positions."""
    steps, inputs, positions = [], {}, None
    for index in range(random.integers(1, 5)):
        if head_dim and positions is None and (index or random.integers(2)):
            mode = random.choice(["normal", "neox", "imrope"])
            steps.append(
                {"op": "rope", "head_dim": head_dim, "mode": mode, "n_dims": head_dim - 2 * random.integers(2)}
            )
            steps[-1] |= {"sections": [1, 1, 1, 1]} if mode == "imrope" else {}
            positions = scattered(random, random.integers(0, 10**5, [4] * (mode == "imrope") + [shape[-2]], np.int32))
        elif random.integers(3):
            own_shape = [(), shape[-1:], (shape[-2], 1), shape][random.integers(4)]
            inputs[f"x{index}"] = scattered(random, random_values(random, own_shape, "f4", edges=False))
            steps.append(
                {"op": random.choice(["addf", "subf", "mulf", "divf"]), random.choice(["lhs", "rhs"]): f"x{index}"}
            )
        else:
            steps.append({"op": random.choice(UNARY)})
    return steps, inputs, positions


def step_by_step(x, steps, inputs, positions):
    """Each step's result from the op on its own."""
    for step in steps:
        if step["op"] == "rope":
            op = gemm.Rope(**{key: value for key, value in step.items() if key not in ROPE})
            x = op(x.reshape(*x.shape[:-1], -1, step["head_dim"]), positions).reshape(x.shape)
        elif "lhs" in step:
            x = gemm.elementwise(step["op"], inputs[step["lhs"]], x)
        else:
            x = gemm.elementwise(step["op"], x, inputs.get(step.get("rhs")))
        yield x


@pytest.mark.parametrize("seed", range(24))
def test_fused_equals_unfused_between_guard_pages(seed):
    random = np.random.default_rng(seed)
    head_dim = int(random.choice([0, 6, 64, 80]))
    m, k = random.integers(1, 40), random.integers(1, 70)
    n = head_dim * random.integers(1, 6) if head_dim else random.integers(1, 150)
    lead = [(), (3,), (2, 2)][random.integers(3)]
    a = scattered(random, random.integers(-128, 128, (*lead, m, k), np.int8))
    b = random.integers(-128, 128, (*lead[1:], k, n), np.int8)
    keywords, bias = SCALES | {"b_zero_point": random.integers(-5, 5, n) * (seed % 2)}, random.integers(-999, 999, n)
    steps, inputs, positions = random_epilogue(random, (*lead, m, n), head_dim)
    product = gemm.MatMul(b, gemm.Dequantize(**keywords), bias)(a)
    *_, last = results = list(step_by_step(product, steps, inputs, positions))

    stage, expected = gemm.Dequantize(**keywords), last
    if seed % 3 == 0:
        stage = gemm.Requantize(**keywords, c_scale=0.05, c_zero_point=-4, out_max=100)
        expected = gemm.elementwise("quantize", last, scale=0.05, zero_point=-4).clip(None, 100)
    outputs = {"first": scattered(random, np.zeros_like(product))} if len(steps) > 1 else {}
    plan = {"n_block": 16, "m_block": 8, "k_block": 32} if seed % 4 else None
    op = gemm.MatMul(b, stage, bias, threads=2, plan=plan, epilogue=[steps[0] | {"name": "first"}, *steps[1:]])
    c = scattered(random, np.zeros_like(expected))
    op(a, c, positions=positions, inputs=inputs, outputs=outputs)
    assert_same(c, expected)
    assert_same(reference_of(op, a, positions=positions, inputs=inputs), expected)
    assert_same(outputs.get("first", results[0]), results[0])

    epilogue = parse_epilogue(steps)
    arrays = (
        inputs | {PRODUCT: product, epilogue.result: product} | ({} if positions is None else {"positions": positions})
    )
    loop = Calls(lambda types, _: lower(epilogue_nodes(epilogue), types, host())).find(arrays)
    loop.run((*arrays.values(),))
    assert len(loop.program.launches) == 1
    assert_same(product, last)


def test_steps_see_the_scaled_sum_and_c_scale_rounds_ties_to_even():
    a, b = np.int8([[1], [3], [-7]]), np.int8([[2]])
    stage = gemm.Requantize(a_scale=0.5, b_scale=2, c_scale=4, c_zero_point=10)
    op = gemm.MatMul(b, stage, bias=[2], epilogue=[{"op": "mulf", "rhs": 0.5}, {"op": "subf", "lhs": 12}])
    assert op(a).tolist() == [[12], [12], [14]]  # 2.5, 2 and 4.5


@pytest.mark.parametrize("scaling", [None, {"type": "dynamic", "factor": 3}])
def test_one_bound_op_decodes_token_after_token(scaling):
    random = np.random.default_rng(0)
    tokens, b = operands(random, m=4)
    config = {"head_dim": 16, "max_position_embeddings": 1000, "rope_scaling": scaling}
    bias = random_values(random, 48, "f4", edges=False)
    steps = [{"op": "addf", "rhs": "bias"}, {"op": "rope", "hf_config": config}, {"op": "addf", "rhs": "residual"}]
    op = gemm.MatMul(b, gemm.Dequantize(**SCALES), epilogue=steps)
    a, stream, position = tokens[:1].copy(), np.zeros((1, 48), np.float32), np.zeros(1, np.int32)
    run = op.bind(a, stream, positions=position, inputs={"bias": bias, "residual": stream})
    for index, a[0] in enumerate(tokens):
        position[0] = 700 * index
        x = gemm.MatMul(b, gemm.Dequantize(**SCALES))(a) + bias
        expected = gemm.Rope.from_hf_config(config)(x.reshape(1, 3, 16), position).reshape(1, 48) + stream
        run()
        assert_same(stream, expected)


def test_positions_come_from_the_call_then_the_step_then_the_row():
    a, b = operands(np.random.default_rng(0))
    plain, listed = (
        gemm.MatMul(b, gemm.Dequantize(**SCALES), epilogue=[ROPE | own]) for own in ({}, {"positions": [9] * 5})
    )
    assert_same(plain(a), listed(a, positions=range(5)))
    assert_same(listed(a), plain(a, positions=[9] * 5))
    assert (listed(a) != plain(a)).any()


def test_float32_a_weights_table_and_a_float16_result():
    random = np.random.default_rng(0)
    a, b = random_values(random, (5, 21), "f4", edges=False), operands(random)[1]
    weights, stage = random_values(random, (7, 16), "f2", edges=False), gemm.Dequantize(b_scale=0.01)
    steps = [{"op": "cast", "dtype": "float16"}, {"op": "rope_with_weights", "head_dim": 16, "weights": "table"}]
    expected = gemm.rope_with_weights(gemm.MatMul(b, stage)(a).astype(np.float16).reshape(5, 3, 16), weights)
    assert_same(gemm.MatMul(b, stage, epilogue=steps)(a, inputs={"table": weights}), expected.reshape(5, 48))


def test_a_call_makes_no_intermediate_array_and_keeps_none_alive():
    a, b = operands(np.random.default_rng(0), m=4000)
    op = gemm.MatMul(b, gemm.Dequantize(**SCALES), epilogue=[ROPE, {"op": "mulf", "rhs": "gate"}])
    gate = np.ones((4000, 48), np.float32)
    c = op(a, inputs={"gate": gate})
    tracemalloc.start()
    op(a, c, inputs={"gate": gate})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < c.nbytes / 10
    references = weakref.ref(c), weakref.ref(gate)
    del c, gate
    gc.collect()
    assert [reference() for reference in references] == [None, None]


C = np.zeros((5, 48), np.float32)
ADD = {"op": "addf", "rhs": "x"}


@pytest.mark.parametrize(
    ("epilogue", "keywords", "field"),
    [
        ({"op": "relu"}, {}, "epilogue must be a list"),
        (["relu"], {}, r"epilogue\[0\]"),
        ([{"op": "relu"}] * 64, {}, "at most"),
        ([{"op": "softmax"}], {}, r"epilogue\[0\].op"),
        ([ROPE, {"op": "mulf"}], {}, r"epilogue\[1\].rhs"),
        ([{"op": "mulf", "lhs": 1, "rhs": 2}], {}, r"epilogue\[0\].lhs"),
        ([{"op": "mulf", "rhs": [1, 2]}], {}, r"epilogue\[0\].rhs"),
        ([{"op": "relu", "alpha": 1}], {}, "alpha"),
        ([{"op": "addi", "rhs": 1}], {}, r"epilogue\[0\].lhs"),
        ([{"op": "quantize", "scale": -1}], {}, r"epilogue\[0\].scale"),
        ([{"op": "rope"}], {}, "head_dim"),
        ([ROPE | {"head_dim": 32}], {}, "head_dim"),
        ([ROPE | {"n_dims": 7}], {}, r"epilogue\[0\]: n_dims"),
        ([ROPE | {"positions": [1, 2]}], {}, "positions"),
        ([ROPE, ROPE], {}, r"epilogue\[1\]"),
        ([ADD, {"op": "relu", "name": "x"}], {}, "'x'"),
        ([ADD], {}, "'x'"),
        ([ADD], {"inputs": {"x": C, "y": C}}, "'y'"),
        ([ADD], {"inputs": {"x": C.astype(np.float64)}}, "rhs must be float32"),
        ([ADD], {"inputs": {"x": C[::-1]}, "out": C}, "overlaps x"),
        ([ADD], {"inputs": {"x": C}, "positions": range(5)}, "positions"),
        ([ADD], {"inputs": {"x": C}, "outputs": {"y": C.copy()}}, "'y'"),
        (None, {"inputs": {"x": C}}, "inputs"),
    ],
)
def test_bad_input_names_its_field(epilogue, keywords, field):
    a, b = operands(np.random.default_rng(0))
    with pytest.raises((TypeError, ValueError), match=field):
        gemm.MatMul(b, gemm.Dequantize(**SCALES), epilogue=epilogue)(a, **keywords)


@pytest.mark.parametrize(
    ("stage", "field"), [(gemm.Accumulate(), "a_scale"), (gemm.Requantize(multiplier=2**30, shift=0), "multiplier")]
)
def test_a_stage_without_float_scales_is_refused(stage, field):
    with pytest.raises(ValueError, match=field):
        gemm.MatMul(np.ones((4, 4), np.int8), stage, epilogue=[{"op": "relu"}])

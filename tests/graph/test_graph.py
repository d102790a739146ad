import tracemalloc

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.isa import best
from gemm.lower import Binding, check
from gemm.reference import same_values
from gemm.tune import records
from tests.engine.cases import reference_of
from tests.graph.random_graphs import RandomGraph
from tests.support import guarded

K, HEAD = 40, 16


def linear(n, k=K, stage=None, **options):
    rng = np.random.default_rng([n, k])
    stage = stage or gemm.Dequantize(b_scale=rng.uniform(0.001, 0.002, n))
    return gemm.MatMul(rng.integers(-128, 128, (k, n), np.int8), stage, **options)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def names(log):
    return [line.name for line in log.lines]


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    for name, array in got.items():
        assert (array.dtype, array.shape) == (expected[name].dtype, expected[name].shape)
        assert same_values(array, expected[name]).all(), name


def attention(**rope):
    rope = {"op": "rope", "head_dim": HEAD} | rope
    return [
        {"name": "q0", "op": linear(3 * HEAD), "a": "x"},
        {"name": "k0", "op": linear(HEAD), "a": "x"},
        {"name": "v", "op": linear(HEAD + 3), "a": "x"},
        {"name": "q1", "lhs": "q0", **rope},
        {"name": "q", "op": "mulf", "lhs": "q1", "rhs": 0.25},
        {"name": "k1", "lhs": "k0", **rope},
        {"name": "k", "op": "cast", "lhs": "k1", "dtype": "float16"},
    ]


@pytest.mark.parametrize("seed", range(12))
def test_fused_equals_unfused_and_the_reference(seed):
    made = RandomGraph(seed)
    graph, inputs = gemm.Graph(made.nodes, made.outputs), {name: a.copy() for name, a in made.inputs.items()}
    fused, unfused = graph.bind(made.inputs), graph.bind(made.inputs, fuse=False)
    fused()
    unfused()
    assert len(fused.log.lines) < len(unfused.log.lines) == len(made.nodes)
    assert_same(fused.outputs, unfused.outputs)
    assert_same(fused.outputs, reference_of(graph, made.inputs))
    assert_same(made.inputs, inputs)


def test_a_stack_equals_the_ops_alone_and_writes_into_a_cache():
    nodes, x, positions = attention(), floats(7, K), np.arange(5, 12, dtype=np.int32)
    cache = np.full((20, 2 * HEAD), 9, np.float16)
    run = gemm.Graph(nodes[::-1]).bind({"x": x, "positions": positions}, {"k": cache[5:12, HEAD:]})
    run()
    assert sorted(run.log.lines[0].nodes) == sorted(node["name"] for node in nodes)
    q, k, v = (node["op"](x) for node in nodes[:3])
    q, k = (gemm.Rope()(each.reshape(1, 7, -1, HEAD), positions).reshape(7, -1) for each in (q, k))
    assert_same(run.outputs, {"q": q * np.float32(0.25), "k": k.astype(np.float16), "v": v})
    cache[5:12, HEAD:] = 9
    assert (cache == 9).all()


@pytest.mark.parametrize("plan", [{"k_block": 16, "n_block": 16, "m_block": 4, "threads": 3}, {"order": "rows"}])
def test_each_product_of_a_stack_keeps_its_stage(plan):
    shared = {"a_zero_point": 130}
    stages = {
        "sums": gemm.Accumulate(**shared, b_zero_point=4),
        "bytes": gemm.Requantize(**shared, a_scale=0.1, b_scale=0.01, c_scale=0.7, out_dtype="int8"),
        "reals": gemm.Dequantize(**shared, a_scale=0.1, b_scale=0.02),
    }
    ops = {name: linear(21 + 20 * i, stage=stage, plan=plan) for i, (name, stage) in enumerate(stages.items())}
    a = guarded(np.random.default_rng(0).integers(0, 256, (2, 13, K), np.uint8))
    out = {name: guarded(np.zeros_like(op(a))) for name, op in ops.items()}
    run = gemm.Graph([{"name": name, "op": op, "a": "a"} for name, op in ops.items()]).bind({"a": a}, out)
    run()
    assert names(run.log) == ["MUL_MAT+MUL_MAT+MUL_MAT"]
    assert_same(out, {name: op(a) for name, op in ops.items()})


@pytest.mark.parametrize("kernel", [kernel.name for kernel in best(host()).kernels])
def test_every_kernel_stacks(kernel):
    rng = np.random.default_rng(0)
    plans = [{"order": "rows", "k_block": 128, "threads": 1}, {"order": "columns", "k_block": 128, "threads": 2}]
    inputs = {"x": floats(70, 300)}
    for plan in plans:
        plan |= {"kernel": kernel, "m_block": 32, "n_block": 64}
        stages = {n: gemm.Dequantize(b_scale=0.01, b_zero_point=rng.integers(-9, 9, n) * (n < 99)) for n in (200, 70)}
        graph = gemm.Graph([{"name": f"c{n}", "op": linear(n, 300, s, plan=plan), "a": "x"} for n, s in stages.items()])
        assert [line.plan["kernel"] for line in graph.dry_run(inputs).lines] == [kernel]
        assert_same(graph(inputs), reference_of(graph, inputs))


@pytest.mark.parametrize("other", [{"a_scale": 0.2}, {"a_scale": 0.1, "a_zero_point": 1}])
def test_products_that_read_a_differently_are_not_stacked(other):
    stages = [gemm.Dequantize(a_scale=0.1, b_scale=1), gemm.Dequantize(**other, b_scale=1)]
    graph = gemm.Graph([{"name": f"c{i}", "op": linear(8, stage=s), "a": "a"} for i, s in enumerate(stages)])
    assert names(graph.dry_run({"a": np.ones((2, K), np.int8)})) == ["MUL_MAT", "MUL_MAT"]


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("rope_type", ["default", "dynamic"])
def test_a_bound_graph_decodes_token_after_token(rope_type, fuse):
    config = {"head_dim": HEAD, "max_position_embeddings": 2, "rope_scaling": {"rope_type": rope_type, "factor": 4.0}}
    graph, tokens = gemm.Graph(attention(hf_config=config)), floats(5, K)
    x, position, cache = np.empty((1, K), np.float32), np.zeros(1, np.int32), np.zeros((5, HEAD), np.float16)
    run = graph.bind({"x": x, "positions": position}, fuse=fuse)
    for t in range(5):
        position[0] = t
        run({"x": tokens[t : t + 1], "k": cache[t : t + 1]})
        expected = reference_of(graph, {"x": tokens[t : t + 1], "positions": position})
        assert_same(run.outputs | {"k": cache[t : t + 1]}, expected)
        x[:] = tokens[t]
        run()
        assert_same(run.outputs, expected)


def test_each_run_reads_the_scales_as_they_are():
    op, a = linear(24), np.random.default_rng(0).integers(-128, 128, (3, K), np.int8)
    inputs = {"a": a, "s": np.ones((3, 1), np.float32), "z": np.zeros((), np.int32)}
    run = gemm.Graph([{"name": "c", "op": op, "a": "a", "a_scale": "s", "a_zero_point": "z"}]).bind(inputs)
    inputs["s"][:, 0] = 0.5, 2, 3
    run({"z": np.array(-7, np.int32)})
    assert np.array_equal(run.outputs["c"], op(a, a_scale=[0.5, 2, 3], a_zero_point=-7))


def test_a_value_that_another_kernel_reads_is_an_extra_output():
    graph = gemm.Graph(
        [
            {"name": "product", "op": linear(K), "a": "x"},
            {"name": "opened", "op": "relu", "lhs": "product"},
            {"name": "scaled", "op": "mulf", "lhs": "opened", "rhs": "c_scale"},
            {"name": "next", "op": linear(8), "a": "product"},
        ]
    )
    inputs = {"x": floats(4, K), "c_scale": floats(K)}
    first, second = graph.dry_run(inputs).lines
    assert [(t.name, t.buffer) for t in first.outputs] == [("product", "scratch0"), ("scaled", "output")]
    assert second.nodes == ("next",)
    assert_same(graph(inputs), reference_of(graph, inputs))


def test_gate_and_up_are_stacked_and_the_residual_is_added_in_place():
    graph = gemm.Graph(
        [
            {"name": "gate", "op": linear(64), "a": "x"},
            {"name": "up", "op": linear(64), "a": "x"},
            {"name": "opened", "op": "silu", "lhs": "gate"},
            {"name": "hidden", "op": "mulf", "lhs": "opened", "rhs": "up"},
            {"name": "down", "op": linear(K, 64), "a": "hidden"},
            {"name": "y", "op": "addf", "lhs": "residual", "rhs": "down"},
        ]
    )
    inputs = {"x": floats(9, K), "residual": floats(9, K) + 1}
    expected = reference_of(graph, inputs)
    assert names(graph.dry_run(inputs)) == ["MUL_MAT+SILU+MUL_MAT", "MUL", "MUL_MAT+ADD"]
    assert_same(graph(inputs, {"y": inputs["residual"]}), expected)
    with pytest.raises(ValueError, match="node 'y': out overlaps 'x'"):
        graph(inputs, {"y": inputs["x"]})


def test_a_tree_of_steps_is_one_loop_and_unused_nodes_do_not_run():
    nodes = [
        {"name": "left", "op": "silu", "lhs": "x"},
        {"name": "right", "op": "absf", "lhs": "y"},
        {"name": "sum", "op": "addf", "lhs": "left", "rhs": "right"},
        {"name": "unused", "op": "negf", "lhs": "sum"},
    ]
    (line,) = gemm.Graph(nodes, ["sum"]).dry_run({"x": floats(3, 5), "y": floats(3, 5)}).lines
    assert sorted(line.nodes) == ["left", "right", "sum"]


def test_a_long_chain_is_cut_and_reuses_two_buffers():
    nodes = [{"name": f"v{i + 1}", "op": "addi", "lhs": f"v{i}", "rhs": 1} for i in range(150)]
    inputs = {"v0": np.arange(100, dtype=np.int32)}
    graph = gemm.Graph(nodes)
    assert [len(line.nodes) for line in graph.dry_run(inputs).lines] == [64, 64, 22]
    assert graph.dry_run(inputs, fuse=False).scratch_bytes == 2 * 400
    assert np.array_equal(graph(inputs, fuse=False)["v150"], inputs["v0"] + 150)


def test_computed_positions_are_stored_before_their_rope():
    nodes = [
        {"name": "later", "op": "addi", "lhs": "p", "rhs": 100},
        {"name": "r", "op": "rope", "lhs": "x", "positions": "later"},
    ]
    x, p = floats(1, 3, 2, 8), np.arange(3, dtype=np.int32)
    assert np.array_equal(gemm.Graph(nodes)({"x": x, "p": p})["r"], gemm.Rope()(x, p + 100))


def test_no_rows_and_no_axes():
    assert gemm.Graph(attention())({"x": floats(0, K)})["q"].shape == (0, 3 * HEAD)
    graph, inputs = gemm.Graph([{"name": "y", "op": "negf", "lhs": "x"}]), {"x": np.array(2, np.float32)}
    assert graph(inputs)["y"] == reference_of(graph, inputs)["y"] == -2


def test_the_log_line():
    nodes = [
        {"name": "h", "op": linear(32, plan={"n_block": 48, "threads": 1}), "a": "x"},
        {"name": "r", "op": "rope", "lhs": "h", "head_dim": HEAD, "positions": "pos"},
        {"name": "q", "op": "mulf", "lhs": "r", "rhs": 0.5},
    ]
    inputs = {"x": floats(4, K), "pos": np.arange(4, dtype=np.int32)}
    run = gemm.Graph(nodes).bind(inputs, {"q": np.empty((4, 64), np.float32)[:, :32]})
    (line,) = run.profile(0.01).lines
    *tensors, plan, scratch, time = str(line).split("|")
    assert tensors == [
        "MUL_MAT+ROPE+MUL",
        "h[b] x x x pos x q[rhs] -> q",
        "40:32 x 40:4 x 4 x 1 -> 32:4",
        "i8 x f32 x i32 x f32 -> f32",
        "- x 4:160 x 4 x 4 -> 4:256!",
        "packed x input x input x constant -> output",
    ]
    assert plan.startswith(f"{line.plan['kernel']} m_block ") and plan.endswith("threads 1 source caller")
    assert scratch == f"scratch {run.log.scratch_bytes}"
    assert float(time.removeprefix("usec ")) > 0


def test_a_dry_run_and_a_refusal_compile_nothing_and_write_nothing(monkeypatch):
    graph, inputs = gemm.Graph([*attention(), {"name": "w", "op": linear(8, 48), "a": "q1"}]), {"x": floats(6, K)}
    expected, out = graph.bind(inputs).log, {"v": np.zeros((6, HEAD + 3), np.float32)}
    monkeypatch.setattr(check, "load", None)
    assert graph.dry_run(inputs, out, max_scratch_bytes=expected.scratch_bytes) == expected
    with pytest.raises(ValueError, match=r"node 'q0': needs \d+ bytes of scratch.*max_scratch_bytes"):
        graph(inputs, out, max_scratch_bytes=expected.scratch_bytes - 1)
    assert not out["v"].any()


def test_the_cap_refuses_before_anything_is_allocated():
    nodes = [{"name": "wide", "op": "addf", "lhs": "x", "rhs": "y"}, {"name": "z", "op": "negf", "lhs": "wide"}]
    inputs = {"x": floats(2**18, 1), "y": floats(2**18)}
    tracemalloc.start()
    with pytest.raises(ValueError, match=f"node 'wide': needs {2**38} bytes"):
        gemm.Graph(nodes)(inputs, fuse=False, max_scratch_bytes=2**30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_compare_pairs_its_samples_and_notices_a_difference(monkeypatch):
    graph, inputs = gemm.Graph(attention()), {"x": floats(6, K)}
    compared = graph.compare(inputs, 0.02)
    assert compared.equal
    assert compared.fused.samples == compared.unfused.samples >= 2
    assert 0 < compared.speedup.low <= compared.speedup.median <= compared.speedup.high
    monkeypatch.setattr(Binding, "run", lambda self: [a.fill(len(self.invocations)) for a in self.outputs.values()])
    assert not graph.compare(inputs, 0.001).equal


def test_winners_serve_a_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))

    def store(op, k_block):
        result = op.tune(m=6, budget_s=0.01, space={"k_block": k_block}, store=False)
        records.save(result)
        return result.best.plan.k_block

    def plan(m=6):
        nodes = [{"name": "h", "op": linear(96, 512), "a": "x"}, {"name": "y", "op": "relu", "lhs": "h"}]
        nodes.append({"name": "z", "op": linear(32, 512), "a": "x"})
        (line,) = gemm.Graph(nodes).dry_run({"x": floats(m, 512)}).lines
        return line.plan["source"], line.plan["k_block"]

    assert plan()[0] == "model"
    assert store(linear(96, 512), 64) == 64 and plan() == ("tuned", 64)
    assert store(linear(96, 512, epilogue=[{"op": "relu"}]), 128) == 128 and plan() == ("tuned", 128)
    assert store(linear(128, 512), 256) == 256 and plan() == ("tuned", 256)
    assert plan(m=60)[0] == "model"


def test_threads_cap_every_kernel():
    nodes = [{"name": "h", "op": linear(512, 512, threads=4), "a": "x"}, {"name": "y", "op": "expf", "lhs": "x"}]
    for threads in (1, 3):
        log = gemm.Graph(nodes, threads=threads).dry_run({"x": floats(512, 512)})
        assert [line.plan["threads"] for line in log.lines] == [threads, threads]

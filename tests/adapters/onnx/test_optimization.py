"""From file to folder: external data, memory, the runtime's own fusions, what is left for its speed, and refusals."""

import collections
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from gemm.adapters.onnx import LIBRARY, MODEL, Options, optimization, optimize, plans
from gemm.adapters.onnx.inputs import made_up_inputs
from gemm.adapters.onnx.kernels import ops_of
from gemm.cpu import host, preset
from gemm.spec import BadValueError
from gemm.tune import records

from .conftest import optimized
from .models import HEAD, K, N, dynamic, inputs, model_of, run, session_of
from .test_matching import matched

RESIDENT_BYTES = """
import sys, numpy, onnxruntime
def resident():
    return int(next(line for line in open("/proc/self/status") if line.startswith("VmRSS")).split()[1]) << 10
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
before = resident()
for library in sys.argv[2:]:
    options.register_custom_ops_library(library)
session = onnxruntime.InferenceSession(sys.argv[1], options)
session.run(None, {"x": numpy.ones((1, 4, 64), numpy.float32)})
print(resident() - before)
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """32 MiB of weights and a table, as external data."""
    folder, rng = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    body = "v0 = MatMul(x, table) " + "".join(
        f"v{i + 1} = ms.DynamicQuantizeMatMul(v{i}, b{i}, w_scale) " for i in range(32)
    )
    model = model_of(body, "float v32")
    arrays = {f"b{i}": rng.integers(-17, 18, (1024, 1024), np.int8) for i in range(32)}
    arrays["table"] = rng.standard_normal((K, 1024), np.float32)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    onnx.save(model, folder / "original.onnx", save_as_external_data=True, location="weights.bin")
    return optimized(None, folder, threads=1)


def test_external_data_is_read_and_what_remains_is_written(large):
    assert large.report.files == [LIBRARY, "model.onnx.data", MODEL]
    assert sorted(path.name for path in large.folder.iterdir()) == sorted(large.report.files)
    assert (large.folder / "model.onnx.data").stat().st_size == K * 1024 * 4
    assert large.report.taken[0].calls == 32 and large.report.differences[0].cosine > 0.99


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_session_takes_little_more_memory_than_the_original(large):
    before, after = (
        int(subprocess.check_output([sys.executable, "-c", RESIDENT_BYTES, *paths]))
        for paths in ([large.original], [large.folder / MODEL, large.library])
    )
    assert 32 << 20 < after <= 1.2 * before


def test_a_library_from_another_run_is_an_error(large, every_pattern):
    with pytest.raises(Exception, match=r"not a registered function/op|does not match this library"):
        session_of(large.folder / MODEL, every_pattern.library)


def test_the_runtimes_own_fusions_survive_and_slower_calls_are_left(tmp_path, monkeypatch):
    """SkipLayerNormalization needs two inputs that are known to have one shape."""
    body = (
        dynamic() + "n = Neg(p) total = Add(n, residual) y = LayerNormalization(total, bias, bias2) "
        "t = Transpose<perm=[0, 2, 1]>(y) product = MatMul(p, t) scores = Div(product, three) "
        "slow = ms.DynamicQuantizeMatMul(x_groups, w3, w_scale) gated = Relu(slow)"
    )
    monkeypatch.setattr(optimization, "call_speedup", lambda call, *_: 1.5 if call.outputs[0].width == N else 0.9)
    result = optimized(model_of(body, "float scores, float gated"), tmp_path, keep_slower=False)
    assert [(op.n, op.speedup) for op in result.report.taken] == [([N], 1.5)]
    assert [left.reason for left in result.report.left][-1] == "it is not faster here (0.90×)"

    ops, outputs = [], []
    for model, library in ((result.original, None), (result.folder / MODEL, result.library)):
        outputs.append(run(session_of(model, library, optimized_model_filepath=str(tmp_path / "fused.onnx")), inputs()))
        ops.append(collections.Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node))
    assert ops[0]["SkipLayerNormalization"] == ops[0]["FusedMatMul"] == 1
    assert ops[1] - ops[0] == {result.report.taken[0].op: 1}
    assert outputs[1]["gated"].shape == (2, 5, 2 * HEAD)
    np.testing.assert_allclose(outputs[1]["scores"], outputs[0]["scores"], atol=1e-4)


def test_a_model_with_nothing_to_take_still_gets_a_library_and_says_so(tmp_path):
    result = optimized(model_of("y = MatMul(x, w_float)"), tmp_path)
    assert not result.report.taken and "no faster" in result.report.notes[-1]
    assert run(result.session(), inputs())["y"].shape == (2, 5, N)


def test_a_winner_is_stored_and_serves_only_its_cpu_and_workload(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    monkeypatch.setattr("gemm.ops.tuning._deserves_storing", lambda *_: True)  # a busy machine may show nothing
    (op,) = ops_of(matched(model_of(dynamic("y")), tmp_path)[0])
    plans.tune_ops([op], 1, False, 0.5, lambda share: None)
    (record,) = records.list_records()
    assert record["a_dtype"] == "float32"
    assert {rows: plan for rows, plan in plans.plans_for(op, host(), 1, False).items() if plan} == {
        10: record["best"]["plan"]
    }
    assert not any(plans.plans_for(op, preset("a64fx"), 1, False).values())
    assert not any(plans.plans_for(op, host(), 2, False).values())


def test_made_up_inputs_follow_the_names_of_their_lengths():
    graph = onnx.parser.parse_graph(
        'g (int64[N, length] input_ids, int64[N, "past_length + length"] attention_mask, '
        "float[N, 3, past_length, 8] key) => (float[] y) { y = Identity(key) }"
    )
    made = made_up_inputs(graph, {"past_length": 4}, 128)
    assert [array.shape for array in made.arrays.values()] == [(1, 128), (1, 132), (1, 3, 4, 8)]
    assert made.assumed == {"N": 1, "length": 128} and made.arrays["attention_mask"].all()


def _with_data_at(location):
    model = model_of(dynamic("y"))
    weights = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    return model.SerializeToString()


_PLAIN = model_of(dynamic("y")).SerializeToString()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "not an ONNX model"),
        (_PLAIN[:-900], {}, "damaged or cut short"),
        (model_of("y = NoSuchOp(x)").SerializeToString(), {}, "does not load in ONNX Runtime"),
        (_with_data_at("missing.bin"), {}, "not beside it"),
        (_with_data_at("../short.bin"), {}, "outside its own folder"),
        (_with_data_at("short.bin"), {}, "short.bin does not hold"),
        (_PLAIN, {"dims": {"length": 3}}, "which have: batch, tokens"),
        (_PLAIN, {"dims": {"tokens": 2**30}}, "over 1 GiB"),
        (_PLAIN, {"inputs": {"z": np.zeros(1)}}, "no array for x"),
        (_PLAIN, {"inputs": {"x": np.zeros((1, 2, 3), np.float32)}}, "do not run in the original"),
        (_PLAIN, {"cpus": [preset("graviton2"), preset("apple-m1")]}, "optimize once for each"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_and_leaves_nothing(tmp_path, content, options, message):
    (tmp_path / "in.onnx").write_bytes(content)
    (tmp_path / "short.bin").write_bytes(bytes(100))
    with pytest.raises(BadValueError, match=message):
        optimize(tmp_path / "in.onnx", tmp_path / "out", Options(**options))
    assert not list(tmp_path.glob("out/*"))


def test_no_model_of_the_users_is_overwritten(tmp_path, every_pattern):
    for name in (MODEL, "other.onnx"):
        (tmp_path / name).write_bytes(_PLAIN)
        with pytest.raises(BadValueError, match="would be lost"):
            optimize(tmp_path / name, tmp_path, Options())
    assert (tmp_path / MODEL).read_bytes() == _PLAIN
    with pytest.raises(BadValueError, match="already optimized"):
        optimize(every_pattern.folder / MODEL, tmp_path / "again", Options())


def test_importing_the_engine_needs_no_runtime():
    check = "import sys, gemm; assert not {'onnx', 'onnxruntime', 'torch'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)

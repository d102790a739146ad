"""What is taken and what is left. Nothing here is compiled."""

import onnx
import pytest
from onnx import helper

from gemm.adapters.onnx.files import Source
from gemm.adapters.onnx.graph import Graph
from gemm.adapters.onnx.kernels import ops_of
from gemm.adapters.onnx.match import find_calls
from gemm.adapters.onnx.rewrite import DOMAIN, rewritten
from gemm.adapters.onnx.sample import Sampler
from gemm.adapters.onnx.stored import Store

from .models import NEAR_MISSES, PATTERNS, dynamic, inputs, model_of, nbits


def matched(model, folder, **options):
    onnx.save(model, folder / "model.onnx")
    source = Source(folder / "model.onnx")
    arrays = {each.name: inputs()[each.name] for each in model.graph.input if each.name in inputs()}
    (sampler := Sampler(source, folder)).run(arrays)
    graph = Graph(source.model.graph, source, sampler.forms(arrays))
    calls, left = find_calls(graph, **options)
    return calls, left, rewritten(graph, Store(ops_of(calls)).nodes)


@pytest.mark.parametrize("name", PATTERNS | NEAR_MISSES)
def test_each_case_becomes_its_calls(name, tmp_path):
    case = (PATTERNS | NEAR_MISSES)[name]
    calls, left, model = matched(case.model, tmp_path)
    assert "; ".join(" | ".join(each.fused or "none" for each in call.products) for call in calls) == case.calls
    if case.left:
        assert [case.left in each.reason for each in left] == [True], left
        assert model == case.model
    else:
        assert not left
        assert " ".join(node.op_type for node in model.graph.node if node.domain != DOMAIN) == case.remaining
        assert not any(tensor.name.startswith(("w", "codes")) for tensor in model.graph.initializer)


def test_weights_that_a_caller_may_replace_are_left(tmp_path):
    model = model_of(dynamic("y"))
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.INT8, None))
    calls, left, _ = matched(model, tmp_path)
    assert not calls and left[0].reason == "its weights are not constant"


def test_weights_that_another_node_reads_stay_in_the_model(tmp_path):
    calls, _, model = matched(model_of(dynamic("y") + "n = Identity(w)", "float y, int8 n"), tmp_path)
    assert len(calls) == 1 and [tensor.name for tensor in model.graph.initializer] == ["w"]


def test_calls_with_equal_weights_share_them(tmp_path):
    body = "p = ms.DynamicQuantizeMatMul(x, w_square, w_scale) y = ms.DynamicQuantizeMatMul(p, w_square, w_scale)"
    first, second = matched(model_of(body), tmp_path)[2].graph.node
    assert first.attribute == second.attribute


def test_a_float_accuracy_level_is_taken_when_asked(tmp_path):
    calls, left, _ = matched(model_of(nbits(level=0)), tmp_path, any_accuracy_level=True)
    assert len(calls) == 1 and not left


def test_the_standard_rope_is_fused(tmp_path):
    body = "p = ms.DynamicQuantizeMatMul(x, w, w_scales) y = RotaryEmbedding<num_heads=3>(p, cos, sin, positions)"
    (call,), _, _ = matched(model_of(body, opset=23), tmp_path)
    assert [(step.op, step.head_dim) for step in call.products[0].steps] == [("rope_with_weights", 16)]

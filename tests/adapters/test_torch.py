"""gemm.torch: a swapped model gives what the reference gives, and stays a PyTorch model."""

import copy
import importlib.util
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gemm
from gemm import reference
from tests.support import require

if not importlib.util.find_spec("torch"):
    try:
        require(None, "PyTorch")
    except pytest.skip.Exception as skipped:
        pytest.skip(skipped.msg, allow_module_level=True)

import torch
from torch import nn

from gemm.runtime.pool import pool
from gemm.torch import Linear, quantize

FORMS = [{"bits": 8}, {"bits": 4}]


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(64, 48), nn.LayerNorm(48), nn.ReLU(), nn.Linear(48, 16, bias=False))


def x_of(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(1))


def cosine(a, b):
    return float(torch.cosine_similarity(a.detach().flatten(), b.detach().flatten(), 0))


def test_an_int8_layer_gives_the_references_bits():
    layer, x = quantize(network()[0]), x_of(2, 5, 64)
    state = {name: tensor.numpy() for name, tensor in layer.state_dict().items()}
    expected = reference.matmul(x.numpy(), state["codes"].T, gemm.Dequantize(b_scale=state["scales"])) + state["bias"]
    np.testing.assert_array_equal(layer(x).numpy(), expected, strict=True)
    assert (layer.weight() - network()[0].weight).abs().max() <= state["scales"].max() * 0.501


@pytest.mark.parametrize(
    ("form", "least"), [({"bits": 8}, 0.9995), ({"bits": 8, "group": 32}, 0.9995), ({"bits": 4}, 0.99)]
)
def test_a_copy_is_swapped_and_stays_near_the_float_model(form, least):
    model, x = network(), x_of(9, 64)
    swapped = quantize(model, **form)
    assert [type(model[0]), type(swapped[0]), type(swapped[3])] == [nn.Linear, Linear, Linear]
    assert model.training and model[1].weight.requires_grad
    assert cosine(swapped(x), model(x)) > least


def test_a_filter_chooses_and_a_shared_layer_stays_shared():
    model = network()
    model.again = model[0]
    assert quantize(model, filter=lambda name, layer: layer.out_features > 16, inplace=True) is model
    assert isinstance(model[0], Linear) and model.again is model[0] and type(model[3]) is nn.Linear


def test_a_layer_with_hooks_stays_in_float():
    model = network()
    model[3].register_forward_hook(lambda layer, x, y: y * 0)
    with pytest.warns(UserWarning, match="3 stays in float"):
        assert not quantize(model)(x_of(2, 64)).any()


def test_pytorchs_own_encoder_runs_the_swapped_layers():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(48, 2, 64, batch_first=True), 1).eval()
    x, mask = x_of(2, 5, 48), torch.arange(5) > torch.tensor([[4], [2]])
    assert 0.999 < cosine(quantize(model)(x, src_key_padding_mask=mask), model(x, src_key_padding_mask=mask)) < 1


def test_any_shape_stride_and_float_type_runs():
    layer, x = quantize(network()[0]), x_of(6, 64)
    y = layer(x)
    assert torch.equal(layer(x[0]), y[0]) and torch.equal(layer(x[::2]), y[::2])
    assert torch.equal(layer(x.T.contiguous().T), y) and torch.equal(layer(x[:1].expand(3, 64)), y[:1].expand(3, 48))
    assert layer(x[:0]).shape == (0, 48)
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        assert torch.equal(layer(x.to(dtype)), layer(x.to(dtype).float()).to(dtype))
    with torch.inference_mode():
        assert torch.equal(layer(x + 0), y)


def test_tensors_are_read_and_written_in_place(monkeypatch):
    layer, x, seen = quantize(network()[0]), x_of(2, 3, 64), []
    monkeypatch.setattr(gemm.MatMul, "__call__", lambda op, a, out: seen.extend([a.ctypes.data, out.ctypes.data]))
    y = layer(x)
    assert seen == [x.data_ptr(), y.data_ptr()]


@pytest.mark.parametrize("form", FORMS)
def test_it_survives_state_dict_save_and_deepcopy(form):
    model, x = quantize(network(), **form), x_of(9, 64)
    y, files = model(x), [io.BytesIO(), io.BytesIO()]
    torch.save(model, files[0])
    torch.save(model.state_dict(), files[1])
    from_state, from_floats = quantize(network(1), **form), quantize(network(1), **form)
    from_state.load_state_dict(torch.load(io.BytesIO(files[1].getvalue()), weights_only=True))
    from_floats.load_state_dict(network().state_dict())
    whole = torch.load(io.BytesIO(files[0].getvalue()), weights_only=False)
    assert all(torch.equal(each(x), y) for each in (from_state, from_floats, whole, copy.deepcopy(model)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: quantize(network(), bits=4).state_dict(), "0.format is '1 nbits4-32z 48 64'|Missing.*0.scales"),
        (lambda state: state | {"0.format": torch.tensor(list(b"2 int8"), dtype=torch.uint8)}, "reads version 1"),
        (lambda state: state | {"0.codes": state["0.codes"][1:]}, r"0.codes must be int8 \[48, 64\]"),
        (lambda state: state | {"0.scales": state["0.scales"][1:]}, "b_scale"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(change, message):
    model, x = quantize(network()), x_of(2, 64)
    y = model(x)
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict(change(model.state_dict()))
    assert torch.equal(model(x), y)


def test_it_compiles_and_traces_as_one_graph():
    model = quantize(network())
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    with pytest.warns(DeprecationWarning, match="jit.trace"):
        traced = torch.jit.trace(model, x_of(2, 64))
    for x in (x_of(3, 64), x_of(7, 64)):
        assert torch.allclose(compiled(x), model(x), atol=1e-6) and torch.equal(traced(x), model(x))


def test_a_gradient_another_device_and_bad_options_get_a_clear_error():
    model, broken = quantize(network()), network()
    broken[3].weight.data[0, 0] = torch.nan
    for attempt, message in [
        (lambda: model(x_of(2, 64).requires_grad_()), "no_grad"),
        (lambda: model(torch.empty(2, 64, device="meta")), "is on meta"),
        (lambda: model(x_of(2, 63)), "axis of 64"),
        (lambda: quantize(network().to("meta")), "0: bias is on meta"),
        (lambda: quantize(broken), "3: weight holds a NaN"),
        (lambda: quantize(network(), bits=6), "4 or 8"),
        (lambda: quantize(network(), bits=4, group=33), "group"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
    with torch.no_grad():
        assert model(x_of(2, 64).requires_grad_()).shape == (2, 16)


def test_it_runs_on_pytorchs_threads_and_not_on_the_pool(monkeypatch):
    layer, x, before = quantize(nn.Linear(512, 528)), x_of(256, 512), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        y = layer(x)
        assert layer._op.plan.threads == 1
        torch.set_num_threads(2)
        layer(x)  # new code is checked on the pool
        monkeypatch.setattr(pool(), "launch", None)
        with ThreadPoolExecutor(3) as callers:
            assert all(torch.equal(each, y) for each in [layer(x), *callers.map(layer, [x] * 12)])
        assert layer._op.plan.threads == 2
    finally:
        torch.set_num_threads(before)


def test_import_gemm_needs_no_torch():
    subprocess.run([sys.executable, "-c", "import gemm, sys; assert 'torch' not in sys.modules"], check=True)

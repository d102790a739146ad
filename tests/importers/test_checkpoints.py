import json
from types import SimpleNamespace

import pytest

from gemm.spec import BadValueError
from gemmtune.cli import main
from gemmtune.importers import MissingDimensionsError, read_folder, read_hub
from tests.importers.files import LLAMA, calls, listed, package, rope_layers, safetensors_header, steps

ONE_TOKEN = {"tokens": [1]}
ATTENTION = {"q_proj": (64, 64), "k_proj": (32, 64), "v_proj": (32, 64), "o_proj": (64, 64)}
MLP = {"mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64), "mlp.down_proj": (64, 96)}
LAYER = {f"self_attn.{name}": shape for name, shape in ATTENTION.items()} | MLP | {"input_layernorm": (64,)}
WORDS = {"model.embed_tokens.weight": (200, 64)}


def tensors(layer=LAYER, suffix=".weight"):
    return {f"model.layers.{i}.{name}{suffix}": shape for i in range(3) for name, shape in layer.items()} | WORDS


def saved(folder, config, **files):
    (folder / "config.json").write_text(json.dumps(config))
    for name, each in files.items():
        (folder / f"{name}.safetensors").write_bytes(safetensors_header(each))
    return folder


def test_a_checkpoint_gives_what_its_config_does(tmp_path):
    listing = read_folder(saved(tmp_path, LLAMA, model=tensors()), ONE_TOKEN)
    assert listing["format"] == "safetensors"
    assert listing["shapes"] == listed(LLAMA, tokens=1)["shapes"]


def test_the_header_comes_before_the_config_and_a_fused_qkv_stays_fused(tmp_path):
    layer = {"self_attn.qkv_proj": (128, 64), "self_attn.o_proj": (64, 64), "mlp.up_proj": (8, 64, "F16")}
    listing = read_folder(saved(tmp_path, LLAMA, model=tensors(layer)), ONE_TOKEN)
    found = [(shape["n"], shape["types"]["b"]) for shape in listing["shapes"]]
    assert found == [(128, "bfloat16"), (64, "bfloat16"), (8, "float16"), (200, "bfloat16")]
    assert not rope_layers(listing)


def test_shards_are_those_of_the_index(tmp_path):
    items = list(tensors().items())
    saved(tmp_path, LLAMA, a=dict(items[:9]), b=dict(items[9:]), consolidated={"output.weight": (7, 64)})
    index = {"weight_map": {name: "ab"[place >= 9] + ".safetensors" for place, (name, _) in enumerate(items)}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert calls(read_folder(tmp_path, ONE_TOKEN)) == calls(listed(LLAMA, tokens=1))
    (tmp_path / "b.safetensors").unlink()
    listing = read_folder(tmp_path, ONE_TOKEN)
    assert listing["format"] == "Hugging Face config"
    assert "b.safetensors: it is missing" in listing["notes"][1]


def test_a_files_first_bytes_are_enough_and_the_rest_is_assumed():
    listing = listed(safetensors_header(tensors()), tokens=1)
    assert calls(listing) == calls(listed(LLAMA, tokens=1))
    assert all(shape["assumed"] and not shape["epilogue"] for shape in listing["shapes"])


def test_a_header_is_not_trusted():
    header = safetensors_header(tensors())
    with pytest.raises(BadValueError, match=f"first {len(header)} bytes"):
        listed(header[:100], tokens=1)
    with pytest.raises(BadValueError, match=r"damaged: w\.shape"):
        listed(safetensors_header({"w": (-1, 2)}), tokens=1)


def test_gpt2_stores_its_weights_transposed(tmp_path):
    layer = {"h.0.mlp.c_fc.weight": (8, 32), "h.0.mlp.c_fc.bias": (32,), "h.0.attn.bias": (1, 1, 4, 4)}
    model = layer | {"wte.weight": (9, 8), "wpe.weight": (4, 8)}
    listing = read_folder(saved(tmp_path, {"model_type": "gpt2"}, model=model), ONE_TOKEN)
    assert [(s["n"], s["k"], steps(s)) for s in listing["shapes"]] == [(32, 8, "addf+gelu_tanh"), (9, 8, "")]


@pytest.mark.parametrize(
    ("packed", "kind"),
    [
        ({"qweight": (8, 96, "I32"), "scales": (2, 96), "qzeros": (2, 12, "I32")}, "int4"),  # GPTQ
        ({"qweight": (64, 12, "I32"), "scales": (2, 96), "qzeros": (2, 12, "I32")}, "int4"),  # AWQ
        ({"weight": (96, 8, "U32"), "scales": (96, 2), "biases": (96, 2)}, "int4"),  # MLX
        ({"weight": (96, 64, "F8_E4M3"), "weight_scale_inv": (3, 2)}, "float8_e4m3"),
        ({"weight": (96, 64, "I8"), "weight_scale": (96, 1)}, "int8"),
    ],
)
def test_packed_weights_have_their_unpacked_sizes(tmp_path, packed, kind):
    model = tensors({f"mlp.up_proj.{name}": shape for name, shape in packed.items()}, "")
    config = LLAMA | {"quantization_config": {"bits": 4}}
    up, _ = read_folder(saved(tmp_path, config, model=model), ONE_TOKEN)["shapes"]
    assert (up["n"], up["k"], up["count"], up["types"]["b"]) == (96, 64, 3, kind)


def test_sizes_that_packing_hides_are_not_guessed(tmp_path):
    model = tensors(
        {"mlp.up_proj.weight": (3072, 1, "U8"), "mlp.up_proj.weight.quant_state.bitsandbytes__nf4": (9,)}, ""
    )
    assert calls(read_folder(saved(tmp_path, LLAMA, model=model), ONE_TOKEN)) == calls(listed(LLAMA, tokens=1))
    assert "packed" in listed(safetensors_header(model), tokens=1)["not_covered"][0]["reason"]


@pytest.mark.parametrize(
    "experts",
    [
        {f"mlp.experts.{index}.down_proj.weight": (64, 24) for index in range(5)},
        {"mlp.experts.down_proj": (5, 64, 24)},
        {"mlp.experts.down_proj": (5, 24, 64)},
    ],
)
def test_a_token_goes_through_some_of_the_experts(tmp_path, experts):
    config = LLAMA | {"model_type": "mixtral", "num_experts_per_tok": 2}
    assert calls(read_folder(saved(tmp_path, config, model=tensors(experts, "")), ONE_TOKEN))[64, 24] == 3 * 2
    alone = safetensors_header(tensors(experts, ""))
    with pytest.raises(MissingDimensionsError, match="experts_per_token"):
        listed(alone, tokens=1)
    assert calls(listed(alone, tokens=1, experts_per_token=4))[64, 24] == 3 * 4


def test_the_hub_gives_the_header(tmp_path, monkeypatch):
    hub = package("huggingface_hub")
    infos = {name: SimpleNamespace(dtype="F16", shape=list(shape)) for name, shape in tensors().items()}
    metadata = SimpleNamespace(files_metadata={"model.safetensors": SimpleNamespace(tensors=infos)})
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_: saved(tmp_path, LLAMA) / "config.json")
    monkeypatch.setattr(hub, "get_safetensors_metadata", lambda name: metadata)
    assert {shape["types"]["b"] for shape in read_hub("owner/model", ONE_TOKEN)["shapes"]} == {"float16"}


def test_a_gated_model_is_called_gated(monkeypatch, capsys):
    hub = package("huggingface_hub")

    def refuse(*_):
        raise hub.errors.GatedRepoError("401 Client Error.", response=SimpleNamespace(headers={}, request=None))

    monkeypatch.setattr(hub, "hf_hub_download", refuse)
    assert main(["tune", "owner/model", "--list"]) == 2
    assert "the model is gated" in capsys.readouterr().err

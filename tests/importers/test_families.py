"""The right values are those of the models that transformers builds, and of llama.cpp's source."""

import json
import math

import pytest

import gemm
from gemm.spec import BadValueError
from gemm.spec.families import FAMILIES
from gemm.spec.rope import Rotation
from gemm.spec.rope_config import read_hf_config
from gemm.steps import parse_epilogue
from gemmtune.cli import main
from gemmtune.cli.progress import run_with_bar
from tests.importers.files import LLAMA, calls, listed, rope_layers

FACTORS = {"short_factor": [1.5] * 8, "long_factor": [4.0] * 8, "original_max_position_embeddings": 64}


def of(model_type, **more):
    return LLAMA | {"model_type": model_type, "head_dim": 16} | more


def test_every_row_reads_its_familys_defaults():
    gaps = {"deepseek_v2": {"num_experts_per_tok": 6}, "dots1": {"n_routed_experts": 8, "num_experts_per_tok": 2}}
    gaps |= {"esm": {"vocab_size": 33}}
    for name, row in FAMILIES.items():
        if row.described:
            listing = listed({"model_type": name, "num_hidden_layers": 2} | gaps.get(name, {}), tokens=1)
            assert listing["shapes"], name
            assert not any(shape["assumed"] for shape in listing["shapes"]), name


@pytest.mark.parametrize(
    ("config", "rotation"),
    [
        (of("glm4"), Rotation(mode="normal", n_dims=8, freq_base=500)),
        (of("cohere"), Rotation(mode="normal", n_dims=16, freq_base=500)),
        (of("llama4_text"), Rotation(mode="normal", n_dims=16, freq_base=500)),
        (of("gpt_neox", rotary_pct=0.5, rotary_emb_base=20000), Rotation(n_dims=8, freq_base=20000)),
        (of("gptj", rotary_dim=4), Rotation(mode="normal", n_dims=4, freq_base=500)),
        (of("mixtral", rope_theta=None), Rotation(n_dims=16, freq_base=1e6)),
        ({"text_config": of("qwen2"), "model_type": "llava"}, Rotation(n_dims=16, freq_base=500)),
        (of("gemma3_text", rope_parameters={"rope_theta": 9}, num_hidden_layers=6), Rotation(n_dims=16, freq_base=9)),
        ({"head_dim": 16, "rope_theta": 500000}, Rotation(n_dims=16, freq_base=500000)),
    ],
)
def test_rope_follows_the_familys_row(config, rotation):
    assert read_hf_config(config) == (rotation, 16)


def test_scalings_of_one_family():
    hunyuan = of("hunyuan_v1_dense", rope_scaling={"type": "dynamic", "factor": 1.0, "alpha": 1000.0})
    assert math.isclose(read_hf_config(hunyuan)[0].freq_base, 500 * 1000 ** (16 / 14))
    scaling = FACTORS | {"type": "longrope", "short_mscale": 1.25, "long_mscale": 1.25}
    phimoe = of("phimoe", rope_scaling=scaling)
    assert read_hf_config(phimoe)[0].attn_factor == 1.25
    fused = parse_epilogue(listed(phimoe, tokens=1)["shapes"][0]["epilogue"]).steps[0]
    assert fused.rotation == read_hf_config(phimoe)[0]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (of("gemma3_text", num_hidden_layers=6, rope_local_base_freq=10), "turn differently"),
        (of("modernbert"), "turn differently"),
        (of("bert"), "has no RoPE"),
        (of("nanochat"), "RoPE is not known"),
        (of("brand_new"), "RoPE is not known"),
        ({"model_type": "brand_new", "text_config": {"head_dim": 16}}, "RoPE is not known"),
    ],
)
def test_no_rope_is_invented(config, cause):
    with pytest.raises(BadValueError, match=cause):
        gemm.Rope.from_hf_config(config)


@pytest.mark.parametrize(("family", "mode"), [("smollm3", "neox"), ("cohere2", "normal"), ("llama4_text", "normal")])
def test_every_fourth_layer_does_not_turn(family, mode):
    listing = listed(of(family, num_hidden_layers=5), tokens=1)
    assert rope_layers(listing) == dict.fromkeys((0, 1, 2, 4), (mode, 500))


def test_omitted_defaults_are_the_familys():
    text = {"model_type": "gemma3_text", "hidden_size": 96, "intermediate_size": 136, "num_hidden_layers": 2}
    listing = listed({"model_type": "gemma3", "text_config": text}, tokens=1)
    expected = {(2048, 96): 2, (1024, 96): 4, (96, 2048): 2, (136, 96): 4, (96, 136): 2, (262208, 96): 1}
    assert calls(listing) == expected
    assert "num_attention_heads = 8" in listing["notes"][-1]


def test_a_misspelt_key_is_not_taken_for_an_omitted_one():
    with pytest.raises(BadValueError, match="must be spelt hidden_size"):
        listed({"model_type": "llama", "Hidden_Size": 64}, tokens=1)


def test_dense_and_expert_layers():
    experts = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 24, "mlp_only_layers": [1]}
    found = calls(listed(of("qwen3_moe", **experts), tokens=1))
    assert (found[64, 96], found[64, 24], found[5, 64]) == (1, 2 * 2, 2)


def test_layers_without_attention():
    found = calls(listed(of("lfm2", full_attn_idxs=[2], block_multiple_of=48), tokens=1))
    assert found == {(192, 64): 2, (64, 64): 4, (32, 64): 2, (96, 64): 6, (64, 96): 3, (200, 64): 1}


def test_whisper():
    listing = listed(
        {"model_type": "whisper", "encoder_layers": 1, "decoder_layers": 2, "decoder_ffn_dim": 8}, tokens=9
    )
    assert calls(listing, "prompt 9") == {(384, 384): 4 + 2 * 2, (1536, 384): 1, (384, 1536): 1}
    assert calls(listing) == {(384, 384): 2 * 6, (8, 384): 2, (384, 8): 2, (51865, 384): 1}


@pytest.mark.parametrize("model_type", ["brand_new", None])
def test_an_unknown_family_is_listed_as_assumed_and_without_rope(model_type):
    listing = listed(of(model_type), tokens=1)
    assert calls(listing) == calls(listed(LLAMA, tokens=1))
    assert not rope_layers(listing)
    assert all("like Llama's" in shape["assumed"][0] for shape in listing["shapes"])
    assert listing["notes"][0].startswith("Assumed: ")
    assert listed(listing)["notes"][0] == listing["notes"][0]


def test_a_family_that_is_known_to_differ_is_not_taken_for_llama():
    with pytest.raises(BadValueError, match="Give its checkpoint"):
        listed(of("recurrent_gemma"), tokens=1)


def test_assumed_follows_a_model_into_its_result(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    shape = {"m": 1, "n": 16, "k": 16, "b_matrices": 1, "assumed": ["The family is not known."]}
    (path := tmp_path / "shapes.json").write_text(json.dumps([shape]))
    assert main(["tune", str(path), "--list"]) == 0
    assert "1x16x16 (assumed)" in capsys.readouterr().out
    result = run_with_bar("tune_model", {"shapes": [shape], "budget_s": 0.2, "threads": 1})
    assert result["notes"][0] == "Assumed: The family is not known."
    assert result["shapes"][0]["shape"]["assumed"] == shape["assumed"]

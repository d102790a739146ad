import struct
import sys

import pytest

from gemm.spec.rope_config import read_hf_config
from gemm.steps import parse_epilogue
from gemmtune.importers import MissingDimensionsError
from tests.importers.files import LLAMA, gguf_header, listed, sizes, steps


def layout(listing, phase="decode"):
    return [(s["n"], s["k"], s["count"], steps(s)) for s in listing["shapes"] if s["phase"] == phase]


def llama_layout(layers):
    per_layer = [(64, 64, "rope"), (32, 64, "rope"), (32, 64, ""), (64, 64, "addf"), (96, 64, "silu"), (96, 64, "mulf")]
    return [(n, k, layers, fused) for n, k, fused in [*per_layer, (64, 96, "addf")]] + [(200, 64, 1, "")]


def test_a_config_gives_a_pass_for_each_prompt_and_for_decoding():
    listing = listed(LLAMA, tokens=[16, 40])
    assert {(shape["phase"], shape["m"]) for shape in listing["shapes"]} == {
        ("prompt 16", 16),
        ("prompt 40", 40),
        ("decode", 1),
    }
    assert layout(listing) == layout(listing, "prompt 40") == llama_layout(3)
    q = listing["shapes"][0]
    assert q["epilogue"] == [{"op": "rope", "head_dim": 16, "mode": "neox", "freq_base": 500.0, "n_dims": 16}]
    assert (q["order"], q["names"]) == ([0, 7, 14], ["layers.0.q", "layers.1.q", "layers.2.q"])
    assert listing["not_covered"][0]["macs"] == 3 * 2 * 16 * 16 * 64
    assert "bfloat16 are timed as int8" in listing["notes"][0]


def test_tokens_are_asked_for():
    with pytest.raises(MissingDimensionsError) as raised:
        listed(LLAMA)
    assert raised.value.names == ["tokens"]


def test_logits_may_be_kept_to_the_last_token():
    assert sizes(listed(LLAMA, tokens=16, logits=1), "prompt 16")[-1] == (1, 1, 200, 64, 1)


def test_a_reply_can_be_read_again():
    listing = listed(LLAMA, tokens=16)
    assert listed(listing)["shapes"][0] | {"share": 0} == listing["shapes"][0] | {"share": 0}


@pytest.mark.parametrize(
    "scaling",
    [
        {"type": "linear", "factor": 2},
        {"rope_type": "dynamic", "factor": 2},
        {"rope_type": "yarn", "factor": 4},
        {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4},
    ],
)
def test_the_fused_rope_is_the_configs(scaling):
    config = LLAMA | {"rope_scaling": scaling, "max_position_embeddings": 128, "head_dim": 32}
    q = listed(config, tokens=1)["shapes"][0]
    assert q["n"] == 128
    assert parse_epilogue(q["epilogue"]).steps[0].rotation == read_hf_config(config)[0]


def test_gpt2_has_one_stacked_projection_and_no_gate():
    config = {"model_type": "gpt2", "n_embd": 8, "n_head": 2, "n_layer": 2, "vocab_size": 9, "n_inner": None}
    assert layout(listed(config | {"activation_function": "gelu_new"}, tokens=1)) == [
        (24, 8, 2, "addf"), (8, 8, 2, "addf+addf"), (32, 8, 2, "addf+gelu_tanh"), (8, 32, 2, "addf+addf"),
        (9, 8, 1, ""),
    ]  # fmt: skip


def test_an_encoder_does_not_decode():
    config = {"model_type": "distilbert", "dim": 8, "hidden_dim": 20, "n_heads": 2, "n_layers": 1, "activation": "gelu"}
    assert sizes(listed(config, tokens=5)) == [(1, 5, 8, 8, 3), (1, 5, 8, 8, 1), (1, 5, 20, 8, 1), (1, 5, 8, 20, 1)]


def test_an_encoder_decoder_projects_its_prompt_once():
    config = {"model_type": "t5", "is_encoder_decoder": True, "d_model": 8, "d_kv": 3, "num_heads": 2, "d_ff": 20}
    listing = listed(config | {"num_layers": 1, "num_decoder_layers": 2, "vocab_size": 9}, tokens=5)
    assert layout(listing, "prompt 5")[0] == (6, 8, 3 + 2 * 2, "")
    assert layout(listing) == [(6, 8, 8, ""), (8, 6, 4, "addf"), (20, 8, 2, "relu"), (8, 20, 2, "addf"), (9, 8, 1, "")]


def test_tokens_are_spread_over_experts():
    listing = listed(LLAMA | {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}, tokens=16)
    assert (1, 4, 64, 96, 3 * 8) in sizes(listing, "prompt 16")
    assert (1, 1, 64, 96, 3 * 2) in sizes(listing, "decode")


def test_a_norm_keeps_rope_from_being_fused():
    listing = listed({"text_config": LLAMA | {"model_type": "qwen3", "head_dim": 16}, "vision_config": {}}, tokens=1)
    assert layout(listing)[:2] == [(64, 64, 3, ""), (32, 64, 6, "")]
    assert listing["not_covered"][0]["where"] == "vision_config"


@pytest.mark.parametrize(
    "change", [{"hidden_size": "64"}, {"hidden_size": 6.5}, {"num_hidden_layers": 10**9}, {"intermediate_size": None}]
)
def test_a_bad_size_is_refused_by_key(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        listed(LLAMA | change, tokens=1)


@pytest.mark.parametrize("big_endian", [False, True])
def test_a_gguf_header_alone_gives_the_layers_in_order(big_endian):
    listing = listed(gguf_header(big_endian=big_endian), tokens=16)
    assert layout(listing) == llama_layout(2)
    q = listing["shapes"][0]
    assert (q["types"]["b"], q["order"], q["epilogue"][0]["mode"]) == ("q8_0", [0, 7], "normal")
    assert not any("timed as" in note for note in listing["notes"])


def test_gguf_experts_and_convolutions():
    listing = listed(gguf_header("qwen2", extra={"ffn_down_exps": (8, 64, 32), "ssm_conv1d": (64, 4)}), tokens=1)
    assert (64, 32, 2 * 2, "") in layout(listing)
    assert (listing["not_covered"][0]["what"], listing["not_covered"][0]["count"]) == ("blk.N.ssm_conv1d", 2)


def test_gguf_needs_its_package_only_for_type_names(monkeypatch):
    header = gguf_header()
    monkeypatch.setitem(sys.modules, "gguf", None)
    listing = listed(header, tokens=1)
    assert layout(listing) == llama_layout(2)
    assert "extra `models`" in listing["notes"][1]


def test_a_gguf_header_is_not_trusted():
    with pytest.raises(ValueError, match="cut short"):
        listed(gguf_header()[:5000], tokens=1)
    with pytest.raises(ValueError, match="claims"):
        listed(b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0))
    with pytest.raises(ValueError, match="cut short"):
        listed(b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 8, 2**60))

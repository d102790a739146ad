"""GGUF architectures and load logs. The right values are those of llama.cpp's source."""

import struct

import pytest

from gemm.spec import BadValueError
from tests.importers.files import calls, gguf_header, listed, load_log, rope_layers

ALL, NEOX, NORMAL = range(6), ("neox", 500), ("normal", 500)


@pytest.mark.parametrize(
    ("architecture", "keys", "expected"),
    [
        ("mistral3", {}, dict.fromkeys(ALL, NORMAL)),
        ("glm4", {}, dict.fromkeys(ALL, NORMAL)),
        ("glm4", {"rope.dimension_sections": [2, 3, 3, 0]}, dict.fromkeys(ALL, ("mrope", 500))),
        ("qwen2", {}, dict.fromkeys(ALL, NEOX)),
        ("smollm3", {}, dict.fromkeys((0, 1, 2, 4, 5), NORMAL)),
        ("cohere2", {}, dict.fromkeys((0, 1, 2, 4, 5), NORMAL)),
        ("llama4", {"attention.sliding_window": 0}, dict.fromkeys(ALL, NORMAL)),
        ("smallthinker", {"attention.sliding_window": 8}, dict.fromkeys((1, 2, 3, 5), NEOX)),
        ("gemma3", {}, dict.fromkeys(range(5), ("neox", 10000)) | {5: NEOX}),
        ("granitehybrid", {"rope.scaling.finetuned": False}, {}),
        ("nemotron_h", {}, {}),
    ],
)
def test_rope_in_each_layer(architecture, keys, expected):
    assert rope_layers(listed(gguf_header(architecture, layers=6, keys=keys, vocabulary=1), tokens=1)) == expected


def test_an_unknown_architecture_is_assumed_and_has_no_rope():
    listing = listed(gguf_header("brand-new"), tokens=1)
    assert calls(listing) == calls(listed(gguf_header(), tokens=1))
    assert not rope_layers(listing)
    assert all("'brand-new' is not a known one" in shape["assumed"][0] for shape in listing["shapes"])


def test_frequency_factors_are_read_or_said_to_be_missing():
    header = gguf_header(factors=8)
    q = listed(header, tokens=1)["shapes"][0]
    assert "frequency factors" in q["assumed"][0]
    q = listed(header + bytes(-len(header) % 32) + struct.pack("<8f", *range(1, 9)), tokens=1)["shapes"][0]
    assert (q["epilogue"][0]["freq_factors"], q["assumed"]) == (list(range(1, 9)), [])


def test_tensors_of_different_types_are_not_merged():
    listing = listed(gguf_header(types={"blk.0.ffn_down": "Q6_K", "blk.1.ffn_down": "Q4_K"}), tokens=1)
    assert [(s["types"]["b"], s["count"]) for s in listing["shapes"] if s["k"] == 96] == [("q6_k", 1), ("q4_k", 1)]


@pytest.mark.parametrize("printer", ["print_info", "llm_load_print_meta", "0.00.120.331 I print_info"])
def test_a_load_log_gives_the_layers(printer):
    listing = listed(load_log().replace("print_info", printer), tokens=1)
    assert calls(listing) == {(192, 192): 6, (64, 192): 6, (544, 192): 6, (192, 544): 3, (1000, 192): 1}
    assert rope_layers(listing) == dict.fromkeys(range(3), NORMAL)
    assert {shape["types"]["b"] for shape in listing["shapes"]} == {"q8_0"}


def test_a_load_log_follows_its_architecture():
    assert calls(listed(load_log(arch="phi3"), tokens=1)).keys() >= {(320, 192), (1088, 192)}
    assert not rope_layers(listed(load_log(arch="qwen3"), tokens=1))
    experts = calls(listed(load_log(arch="qwen3moe", n_expert=8, n_expert_used=2, n_ff_exp=40), tokens=1))
    assert (experts[8, 192], experts[192, 40]) == (3, 3 * 2)
    assert calls(listed(load_log(n_ff="[8, 16, 8]"), tokens=1))[192, 8] == 2
    assert listed(load_log(arch="brand-new"), tokens=1)["shapes"][0]["assumed"]


def test_a_log_that_names_its_tensors_is_read_by_them():
    line = "llama_model_loader: - tensor    1:   blk.0.ssm_in.weight q4_K     [   256,   24,     1,     1 ]\n"
    (shape,) = listed(line + load_log(arch="mamba"), tokens=1)["shapes"]
    assert (shape["n"], shape["k"], shape["types"]["b"]) == (24, 256, "q4_k")


def test_a_second_model_in_a_log_is_reported():
    listing = listed(load_log() + load_log(n_embd=384), tokens=1)
    assert calls(listing) == calls(listed(load_log(), tokens=1))
    assert listing["not_covered"][0]["what"] == "a further model"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (load_log(arch="deepseek2"), "give its GGUF file"),
        (load_log().replace("n_vocab", "other"), "no line for n_vocab"),
        (load_log().replace("n_head_kv", "other"), "no line for n_head_kv"),
        (load_log(n_embd="1,024"), "n_embd must be a whole number"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_log_that_does_not_tell_is_refused(log, cause):
    with pytest.raises(BadValueError, match=cause):
        listed(log, tokens=1)

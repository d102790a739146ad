"""examples/smollm2.py on a tiny random Llama."""

import importlib
import importlib.util
import json
import sys

import numpy as np
import pytest

from tests.support import require

CONFIG = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "eos_token_id": -1,
}
SHAPES = {"self_attn.q": (64, 64), "self_attn.k": (32, 64), "self_attn.v": (32, 64), "self_attn.o": (64, 64)}
SHAPES |= {"mlp.gate": (96, 64), "mlp.up": (96, 64), "mlp.down": (64, 96)}
WORDS = [f"w{index}" for index in range(50)]
TOKENS = [3, 14, 15, 9, 26, 5, 35, 8, 9]


@pytest.fixture(scope="module")
def example():
    for package in ("gguf", "huggingface_hub", "ml_dtypes", "safetensors", "tokenizers"):
        require(importlib.util.find_spec(package), package)
    return importlib.import_module("examples.smollm2")


@pytest.fixture(scope="module")
def folder(example, tmp_path_factory):
    from ml_dtypes import bfloat16
    from safetensors.numpy import save_file

    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("llama")
    weights = {"embed_tokens": rng.normal(0, 0.3, (len(WORDS), 64)), "norm": rng.uniform(0.5, 1.5, 64)}
    for layer in range(2):
        weights |= {f"layers.{layer}.{name}_proj": rng.normal(0, 0.12, shape) for name, shape in SHAPES.items()}
        weights |= {f"layers.{layer}.{at}_layernorm": rng.uniform(0.5, 1.5, 64) for at in ("input", "post_attention")}
    save_file({f"model.{name}.weight": w.astype(bfloat16) for name, w in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    words = {"type": "WordLevel", "vocab": {word: id for id, word in enumerate(WORDS)}, "unk_token": "w0"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)


def test_the_prompt_and_each_decoded_token_agree_with_float(example, folder):
    from bench.smollm2 import FloatLlama, relative_rms

    config, weights, _ = example.load(folder)
    floats, model = FloatLlama(config, weights, 9), example.Llama(config, weights, 9)
    expected = floats.head(floats.forward(TOKENS, 0))
    prompt, decode = model.bind(3), model.bind(1)
    logits = [*model.head(prompt(TOKENS[:3], 0)), *model.head(prompt(TOKENS[3:6], 3))]
    logits += (model.head(decode([TOKENS[at]], at))[0] for at in range(6, 9))
    assert max(map(relative_rms, logits, expected)) < 0.06
    log = model.layers[0].qkv.dry_run({"x": floats.first_layer["x"], "positions": np.arange(9, dtype=np.int32)})
    assert [line.name for line in log.lines] == ["MUL_MAT+ROPE+MUL_MAT+ROPE+MUL_MAT"]


def test_generation_ends_with_the_context_or_the_turn(example, folder):
    config, weights, _ = example.load(folder)
    tokens = list(example.Llama(config, weights, 14).generate(TOKENS))
    assert len(tokens) == 5
    ended = example.Llama(config | {"eos_token_id": tokens[-1]}, weights, 14).generate(TOKENS)
    assert list(ended) == tokens[: tokens.index(tokens[-1])]


def test_the_command_prints_what_it_generates(example, folder, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["smollm2.py", "w3 w14", "--model", folder, "--tokens", "4"])
    example.main()
    words = capsys.readouterr().out.split()
    assert len(words) == 4 and set(words) <= set(WORDS)


def test_a_gguf_file_runs_in_its_own_types_and_agrees_with_its_floats(example, folder, tmp_path):
    import gguf

    from bench.smollm2 import FloatLlama, relative_rms

    config, floats, _ = example.load(folder)
    out = gguf.GGUFWriter(path := tmp_path / "tiny.gguf", "llama")
    for name, key in example.GGUF_KEYS.items():
        value = (config | {"head_dim": 16})[name]
        (out.add_float32 if isinstance(value, float) else out.add_uint32)(f"llama.{key}", value)
    out.add_tokenizer_pre("smollm")
    out.add_token_list(["a", "b", "ab", "<end>", *WORDS[4:]])
    out.add_token_types([gguf.TokenType.CONTROL if id == 3 else gguf.TokenType.NORMAL for id in range(len(WORDS))])
    out.add_token_merges(["a b"])
    out.add_eos_token_id(3)
    names, stored = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2), {}
    for name, values in floats.items():
        kind = gguf.GGMLQuantizationType["F32" if values.ndim == 1 else "Q8_0" if "v_proj" in name else "Q4_0"]
        data = gguf.quantize(values, kind)
        stored[name] = gguf.dequantize(data, kind)
        if "q_proj" in name or "k_proj" in name:  # as llama.cpp's converter does
            data = data.reshape(-1, 2, 8, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        out.add_tensor(names.get_name(f"model.{name}", try_suffixes=(".weight",)), data, raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()

    own_config, weights, tokenizer = example.load(str(path))
    assert tokenizer.encode("aba<end>").ids == [2, 0, 3]
    assert [weights[f"layers.0.self_attn.{name}_proj.weight"].encoding.name for name in "kv"] == ["Q4_0", "Q8_0"]
    model, expected = example.Llama(own_config, weights, 9), FloatLlama(config, stored, 9)
    assert relative_rms(model.head(model.bind(9)(TOKENS, 0)), expected.head(expected.forward(TOKENS, 0))) < 0.04

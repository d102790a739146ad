"""What only a GGUF file's architecture tells: one row for each. The facts are llama.cpp's.

The pairings are those of `llama_model_rope_type`, except where the architecture's graph never turns anything.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

_ATTENTION = ("attn_q", "attn_k", "attn_v", "attn_output")
_FUSED = ("attn_qkv", "attn_output")
_GATED = ("ffn_gate", "ffn_up", "ffn_down")
_UNGATED = ("ffn_up", "ffn_down")
_STACKED = ("ffn_gate_up", "ffn_down")
_LLAMA = _ATTENTION + _GATED
_QK_NORMS = ("attn_q_norm", "attn_k_norm")
_QKV_BIASES = ("attn_q.bias", "attn_k.bias", "attn_v.bias")


def _biased(*names: str) -> tuple[str, ...]:
    return (*names, *(f"{name}.bias" for name in names))


@dataclass(frozen=True, kw_only=True)
class Architecture:
    rope: str | None = None  # the pairing
    sectioned: bool = False  # mrope takes over if the file has sections
    fusable: bool = True  # if not, its RoPE differs between layers in ways that this row does not give
    off_switch: str = ""  # a key that turns RoPE off by being false
    alibi_at: int = 0  # a number of layers at which the model has ALiBi and no RoPE

    # One layer in each period attends globally, and the others are local.
    period: int = 0
    global_first: bool = False
    needs_window: bool = False  # without a sliding window every layer is global, and turns
    global_turns: bool = True
    local_base: float | None = None  # unless the file gives one; None is the global layers'
    local_scaled: bool = True

    activation: str | None = "silu"  # None if it is no step of ours
    residual: bool = True  # is added to a block's result at once
    layer: tuple[str, ...] = ()  # its tensors, for a load log; empty if a log's sizes do not give them

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


_NONE, _NORMAL, _NEOX = Architecture(), Architecture(rope="normal"), Architecture(rope="neox")
_GELU = "gelu_tanh"  # which is ggml's GELU
_GEMMA = _NEOX.but(activation=_GELU)
_GEMMA3 = _GEMMA.but(period=6, local_base=10000.0, local_scaled=False, residual=False)
_FOURTH_IS_STILL = _NORMAL.but(period=4, global_turns=False)
_GRANITE = _NORMAL.but(off_switch="rope.scaling.finetuned", residual=False)
_QWEN2, _QWEN3 = _NEOX.but(layer=_LLAMA + _QKV_BIASES), _NEOX.but(layer=_LLAMA + _QK_NORMS)
UNKNOWN = _NONE.but(activation=None, layer=_LLAMA)

_ROWS = {
    "gpt2 bloom starcoder": _NONE.but(activation=_GELU, layer=_biased(*_FUSED, *_UNGATED)),
    "mpt": _NONE.but(activation=_GELU, layer=_FUSED + _UNGATED),
    "clip gptj bert jina-bert-v2 wavtokenizer-dec": _NONE.but(activation=_GELU),
    "t5 t5encoder": _NONE.but(activation="by gate"),
    "refact mamba mamba2 jamba jais rwkv6 rwkv6qwen2 rwkv7 arwkv7 kimi-linear": _NONE,
    "nemotron_h nemotron_h_moe": _NONE.but(activation=None),
    # Neighbouring channels make a pair.
    "llama mistral3 internlm2 xverse olmo ernie4_5 command-r": _NORMAL.but(layer=_LLAMA),
    "llada llama-embed deci arctic deepseek chatglm chameleon bailingmoe neo-bert ernie4_5-moe": _NORMAL,
    "deepseek2 deepseek2-ocr deepseek32 deepseek4 mistral4 glm-dsa": _NORMAL.but(fusable=False),
    "cohere2moe eagle3 maincoder": _NORMAL.but(fusable=False),
    "plm": _NORMAL.but(fusable=False, activation=None),
    "arcee": _NORMAL.but(activation=None, layer=_ATTENTION + _UNGATED),
    "baichuan": _NORMAL.but(alibi_at=40, layer=_LLAMA),
    "minicpm granite granitemoe": _GRANITE.but(layer=_LLAMA),
    "granitehybrid": _GRANITE,
    "smollm3 cohere2": _FOURTH_IS_STILL.but(layer=_LLAMA),
    "llama4": _FOURTH_IS_STILL,
    "glm4": _NORMAL.but(sectioned=True, residual=False, layer=_ATTENTION + _STACKED),
    # Channels half the rotated width apart make a pair.
    "qwen2 qwen2moe seed_oss": _QWEN2,
    "qwen3 qwen3moe olmoe": _QWEN3,
    "hunyuan-dense": _QWEN3,
    "exaone orion stablelm": _NEOX.but(layer=_LLAMA),
    "phi3": _NEOX.but(layer=_FUSED + _STACKED),
    "phimoe": _NEOX.but(layer=_biased(*_ATTENTION) + _GATED),
    "falcon": _NEOX.but(activation=_GELU, layer=_FUSED + _UNGATED),
    "gptneox": _NEOX.but(activation=_GELU, layer=_biased(*_FUSED, *_UNGATED)),
    "starcoder2 phi2": _NEOX.but(activation=_GELU, layer=_biased(*_ATTENTION, *_UNGATED)),
    "grok codeshell jina-bert-v3 nomic-bert-moe": _NEOX.but(activation=_GELU),
    "falcon-h1 dbrx nomic-bert eurobert bitnet qwen dream llada-moe rnd1 plamo plamo2 openelm bailingmoe2": _NEOX,
    "dots1 hunyuan-moe hy_v3 lfm2 lfm2moe grovemoe minimax-m2 cogvlm pangu-embedded qwen3next": _NEOX,
    "nemotron jais2 apertus": _NEOX.but(activation=None),
    "plamo3 minicpm3 laguna mimo2 step35 talkie mellum dflash": _NEOX.but(fusable=False),
    "gemma": _GEMMA.but(layer=_LLAMA),
    "gemma2": _GEMMA.but(period=2, residual=False, layer=_LLAMA),
    "gemma3": _GEMMA3.but(layer=_LLAMA + _QK_NORMS),
    "gemma-embedding": _GEMMA3,
    "gemma3n": _GEMMA3.but(period=5),
    "gemma4 gemma4-assistant": _GEMMA3.but(fusable=False),
    "modern-bert": _GEMMA.but(period=3, global_first=True, local_base=10000.0),
    "olmo2": _QWEN3.but(period=4, needs_window=True, local_scaled=False, residual=False),
    "exaone4": _QWEN3.but(period=4, needs_window=True, global_turns=False, residual=False),
    "exaone-moe afmoe": _NEOX.but(period=4, global_turns=False),
    "smallthinker": _NEOX.but(period=4, global_first=True, needs_window=True, global_turns=False, activation="relu"),
    "gpt-oss": _NEOX.but(period=2, activation=None, layer=_biased(*_ATTENTION) + _GATED),
    "glm4moe hunyuan_vl": _NEOX.but(sectioned=True),
    # Each section of a head has positions of its own.
    "qwen2vl": _QWEN2.but(rope="mrope"),
    "paddleocr": Architecture(rope="mrope"),
    "qwen3vl qwen3vlmoe": _QWEN3.but(rope="imrope"),
    "qwen35 qwen35moe": Architecture(rope="imrope"),
}
ARCHITECTURES = {name: row for names, row in _ROWS.items() for name in names.split()}

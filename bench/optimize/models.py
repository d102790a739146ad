"""The models that are raced, with their float originals and their inputs. Each is made once, in .cache/models."""

import json
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.numpy import load_file

from examples.smollm2 import MODEL as SMOLLM2
from examples.smollm2 import load, read_tokenizer

from ..smollm2 import PASSAGE
from . import graphs

MINILM, BERT = "Xenova/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
FOLDER = Path(os.environ.get("GEMMTUNE_BENCH_MODELS", Path(__file__).resolve().parents[2] / ".cache/models"))
PAST_TOKENS = 128  # before a decoded token

logging.getLogger().setLevel(logging.ERROR)  # the quantizers turn on the log of every node and request

Arrays = dict[str, np.ndarray]


def _made(name: str, make: Callable[[Path], object]) -> Path:
    if not (path := FOLDER / f"{name}.onnx").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        make(draft := FOLDER / f"draft-{name}.onnx")
        draft.replace(path)
    return path


def _float_minilm() -> Path:
    return Path(hf_hub_download(MINILM, "onnx/model.onnx"))


def _float_bert() -> Path:
    def make(path: Path) -> None:
        config = json.loads(Path(hf_hub_download(BERT, "config.json")).read_text())
        onnx.save(graphs.bert(config, load_file(hf_hub_download(BERT, "model.safetensors"))), path)

    return _made("bert", make)


def _float_smollm2() -> Path:
    return _made("smollm2", lambda path: onnx.save(graphs.llama(*load(SMOLLM2)[:2]), path))


def _dynamic(name: str, original: Callable[[], Path]) -> Path:
    return _made(name, lambda path: quantize_dynamic(original(), path, weight_type=QuantType.QInt8))


def _four_bits(name: str, original: Callable[[], Path]) -> Path:
    def make(path: Path) -> None:
        quantizer = MatMulNBitsQuantizer(onnx.load(original()), block_size=32, is_symmetric=True, accuracy_level=4)
        quantizer.process()
        onnx.save(quantizer.model.model, path)

    return _made(name, make)


@dataclass(frozen=True)
class Model:
    repository: str
    original: Callable[[], Path]
    quantized: Callable[[], Path]
    target: float | None = None  # None is that of int8, which depends on the CPU
    lengths: tuple[int, ...] = (16, 128, 384)
    is_decoder: bool = False

    def inputs(self, tokens: int, start: int = 0) -> Arrays:
        """Of a real text, from `start`. One token of a decoder follows others, whose cache is noise."""
        tokenizer = read_tokenizer(Path(hf_hub_download(self.repository, "tokenizer.json")))
        paragraphs = (tokenizer.encode(text).ids for text in PASSAGE.split("\n\n") * 2)
        ids = np.array([[id for paragraph in paragraphs for id in paragraph][start:][:tokens]], np.int64)
        assert ids.size == tokens
        if not self.is_decoder:
            return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        config = json.loads(Path(hf_hub_download(self.repository, "config.json")).read_text())
        past = PAST_TOKENS if tokens == 1 else 0
        shape = (1, config["num_key_value_heads"], past, config["hidden_size"] // config["num_attention_heads"])
        cache = np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)
        names = (f"past_key_values.{i}.{part}" for i in range(config["num_hidden_layers"]) for part in ("key", "value"))
        arrays = {"input_ids": ids, "attention_mask": np.ones((1, past + tokens), np.int64)}
        return arrays | {"position_ids": past + np.arange(tokens)[None]} | {name: cache.copy() for name in names}


MODELS = {
    "minilm-int8": Model(MINILM, _float_minilm, lambda: Path(hf_hub_download(MINILM, "onnx/model_quantized.onnx"))),
    "bert-int8": Model(BERT, _float_bert, lambda: _dynamic("bert-int8", _float_bert)),
    "minilm-nbits": Model(MINILM, _float_minilm, lambda: _four_bits("minilm-nbits", _float_minilm), 1.3),
    "smollm2-nbits": Model(
        SMOLLM2, _float_smollm2, lambda: _four_bits("smollm2-nbits", _float_smollm2), 1.3, (1, 16, 128), is_decoder=True
    ),
}

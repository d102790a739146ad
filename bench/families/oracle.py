"""What a model that transformers builds really does with one token: its products, and its turns of Q and K."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers as hf
from torch.utils._python_dispatch import TorchDispatchMode

from .cases import Case

POSITIONS = [0, 1, 2, 9, 40, 133, 250]
MOST_WEIGHTS = 150_000_000  # a multimodal config keeps the full sizes of its parts


@dataclass(frozen=True)
class Turn:
    before: np.ndarray  # one head at each of POSITIONS
    after: np.ndarray
    at_once: bool  # nothing came between the product and RoPE


@dataclass
class Truth:
    config: dict[str, Any]
    sparse_config: dict[str, Any]  # only what the config class was given
    header: bytes = b""  # of its checkpoint
    widths: Counter[int] = field(default_factory=Counter)  # the total N of each K
    biased: Counter[int] = field(default_factory=Counter)  # the same, of the products that have a bias
    turns: list[Turn] = field(default_factory=list)


class _Products(TorchDispatchMode):
    def __init__(self, model: Any, truth: Truth) -> None:
        super().__init__()
        self.truth = truth
        named = dict(model.named_parameters(remove_duplicate=False))
        self._has_bias = {
            weight.untyped_storage().data_ptr(): bool({f"{name[:-6]}bias", f"{name}_bias"} & named.keys())
            for name, weight in named.items()
        }

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket.__name__ in ("mm", "addmm", "bmm", "baddbmm"):
            a, b = args[-2:]
            if (has_bias := self._has_bias.get(b.untyped_storage().data_ptr())) is not None:
                used = int(a.flatten(1).any(1).sum()) if b.ndim == 3 else int(len(a) > 0)  # idle experts get zeros
                self.truth.widths[b.shape[-2]] += used * b.shape[-1]
                self.truth.biased[b.shape[-2]] += used * b.shape[-1] * has_bias
        return func(*args, **(kwargs or {}))


def _spy(turn: Callable[..., Any], truth: Truth, results: list[torch.Tensor]) -> Callable[..., Any]:
    """Gives the model's own rotary function a random head."""

    def spy(given: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        attention, width = sys._getframe(1).f_locals.get("self"), given.shape[-1]
        head_dim = max(width, getattr(attention, "head_dim", 0), getattr(attention, "head_size", 0))
        before = torch.randn(len(POSITIONS), head_dim, generator=torch.Generator().manual_seed(0))
        tokens_first = given.shape[1] == len(POSITIONS)
        x = before[:, None, :width] if tokens_first else before[:, :width]  # some pass only the part that turns
        result = turn(x.expand(given.shape).contiguous(), *args, **kwargs)
        turned = result if isinstance(result, tuple) else (result,)
        after = torch.cat([turned[0][0, :, 0] if tokens_first else turned[0][0, 0], before[:, width:]], 1)
        at_once = any(bool(torch.isin(given.flatten()[-8:], each).all()) for each in results[-6:])
        truth.turns += [Turn(before.numpy(), after.numpy(), at_once)] * len(turned)
        return result

    return spy


def _build(config: Any) -> Any:
    if config.is_encoder_decoder:
        auto: Any = hf.AutoModelForSpeechSeq2Seq if hasattr(config, "num_mel_bins") else hf.AutoModelForSeq2SeqLM
    else:
        decodes = type(config) in hf.MODEL_FOR_CAUSAL_LM_MAPPING and type(config) not in hf.MODEL_FOR_MASKED_LM_MAPPING
        auto = hf.AutoModelForCausalLM if decodes else hf.AutoModel
    torch.manual_seed(0)
    model = auto.from_config(config, attn_implementation="eager", experts_implementation="eager", dtype="float32")
    model.pooler = None
    return model.eval()


def _run(model: Any, truth: Truth) -> None:
    config, ids = model.config, torch.full((1, 1), 3)
    inputs = {"decoder_input_ids": ids} if config.is_encoder_decoder else {}
    if model.main_input_name == "pixel_values":
        ids = torch.randn(1, config.num_channels, config.image_size, config.image_size)
    elif model.main_input_name == "input_features":
        ids = torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)
    with _Products(model, truth):
        model(ids, **inputs)
    code, results = sys.modules[type(model).__module__], list[torch.Tensor]()
    spies: dict[str, Any] = {k: _spy(f, truth, results) for k, f in vars(code).items() if k.startswith("apply_rotary")}
    if spies:
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.register_forward_hook(
                    lambda _, __, result: results.append(result[0] if isinstance(result, tuple) else result)
                )
        with mock.patch.multiple(code, **spies):
            model(torch.full((1, len(POSITIONS)), 3), position_ids=torch.tensor([POSITIONS]))


def truth_of(case: Case) -> Truth:
    """Raises whatever transformers does if it cannot build or run the case."""
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        saved = json.loads(hf.CONFIG_MAPPING[case.family](**case.keywords()).to_json_string())
        sparse = case.keywords() | {"model_type": saved["model_type"]}
        if case.older:
            sparse = saved = {key: saved[key] for key in saved.keys() - {"rope_parameters", "layer_types"}} | case.older
        Path(folder, "config.json").write_text(json.dumps(saved))
        with torch.device("meta"):
            if _build(hf.AutoConfig.from_pretrained(folder)).num_parameters() > MOST_WEIGHTS:
                raise MemoryError("it is too large")
        truth, model = Truth(saved, sparse), _build(hf.AutoConfig.from_pretrained(folder))
        _run(model, truth)
        if not case.variant:
            model.save_pretrained(folder)
            with Path(folder, "model.safetensors").open("rb") as file:
                truth.header = (start := file.read(8)) + file.read(int.from_bytes(start, "little"))
        return truth

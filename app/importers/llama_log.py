"""What llama.cpp prints as it loads a model. It gives sizes, so the tensors follow from the architecture's row."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gemm.spec.families import MAX_LAYERS

from . import gguf_model
from .gguf_architectures import ARCHITECTURES, UNKNOWN
from .gguf_header import Tensor
from .gguf_rope import Keys
from .listing import Listing, type_name
from .refusals import unreadable
from .shapes import MAX_SIZE
from .text import MAX_LINE, lines, printable

_PRINTER = r"(?:print_info|llm_load_print_meta):"
SIGNATURE = re.compile(rf"{_PRINTER}\s{{1,9}}(arch|n_embd)\s{{0,40}}=|llama_model_loader:\s{{1,9}}- kv")
_INFO = re.compile(rf"{_PRINTER}\s+(\w[\w ]{{0,30}}?)\s{{0,40}}=(.*)")
_KEY = re.compile(r"llama_model_loader:\s+- kv\s+\d+:\s+(\S+)\s+\S+\s+=(.*)")
_TYPE = re.compile(r"llama_model_loader:\s+- type\s+(\w+):\s{0,9}(\d{0,9})")
_TENSOR = re.compile(r"llama_model_loader:\s+- tensor\s+\d+[^:]{0,20}:\s+(\S+)\s+(\w+)\s+\[([\d, ]{1,80})\]")
_GGUF_KEYS = {
    "n_embd": "embedding_length", "n_layer": "block_count", "n_head": "attention.head_count",
    "n_head_kv": "attention.head_count_kv", "n_rot": "rope.dimension_count", "n_embd_head_k": "attention.key_length",
    "n_embd_head_v": "attention.value_length", "n_ff": "feed_forward_length", "n_expert": "expert_count",
    "n_expert_used": "expert_used_count", "n_ff_exp": "expert_feed_forward_length", "n_vocab": "vocab_size",
    "n_ff_shexp": "expert_shared_feed_forward_length", "freq_base_train": "rope.freq_base",
    "freq_base_swa": "rope.freq_base_swa", "rope scaling": "rope.scaling.type", "n_ctx_train": "context_length",
    "n_ctx_orig_yarn": "rope.scaling.original_context_length",
}  # fmt: skip
_ONE_TYPE = "The log does not tell which weight has which of its types."


class _Log:
    """Of the first model that it loads."""

    def __init__(self, content: str, listing: Listing) -> None:
        self.keys: dict[str, Any] = {}
        self.info: dict[str, Any] = {}
        self.types: dict[str, int] = {}  # how many tensors have each
        self.tensors: dict[str, Tensor] = {}
        for where, line in lines(content):
            if len(line) <= MAX_LINE and not self._read(line):
                listing.skip(where, "a further model", "only the first model of a log is read")
                break

    def _read(self, line: str) -> bool:
        """False at the start of another model."""
        if "loaded meta data" in line and self.info:
            return False
        if found := _INFO.search(line):
            if found[1] == "arch" and "arch" in self.info:
                return False
            self.info[found[1]] = _value(found[2])
        elif found := _KEY.search(line):
            if found[1] == "general.architecture" and found[1] in self.keys:
                return False
            self.keys[found[1]] = _value(found[2])
        elif found := _TYPE.search(line):
            self.types[type_name(found[1])] = int(found[2] or 0)
        elif found := _TENSOR.search(line):
            dims = [int(size) for size in re.findall(r"\d+", found[3])]
            while len(dims) > 1 and dims[-1] == 1:
                dims.pop()
            self.tensors[printable(found[1])] = Tensor(tuple(dims), type_name(found[2]))
        return True

    def gguf_keys(self) -> dict[str, Any]:
        """The file's own keys, and what llama.cpp made of them. A long list is whole only in the latter."""
        name = str(self.info.get("arch") or self.keys.get("general.architecture", "")).lower()
        told = {f"{name}.{key}": self.info[short] for short, key in _GGUF_KEYS.items() if short in self.info}
        if isinstance(scale := self.info.get("freq_scale_train"), int | float) and 1e-9 < scale < 1e9:
            self.keys.setdefault(f"{name}.rope.scaling.factor", 1 / scale)
        return self.keys | told | {"general.architecture": name}


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text.strip()


def read(content: str, listing: Listing) -> None:
    log = _Log(content, listing)
    keys = log.gguf_keys()
    if log.tensors:  # older and verbose logs name them all
        gguf_model.add_model(keys, log.tensors, listing)
        return
    commonest = sorted(log.types, key=lambda name: -log.types[name])  # the first stands in for all
    types = [name for name in commonest if name != "float32"] or commonest or ["an untold type"]
    weight_type = printable(" or ".join(types), 100)
    if len(types) > 1:
        listing.note(_ONE_TYPE)
    tensors = {name: Tensor(dims, weight_type) for name, dims in _Sizes(Keys(keys)).tensors()}
    if keys["general.architecture"] == "llama" and Keys(keys).number("context_length") > 32768:
        tensors["rope_freqs.weight"] = Tensor((1,), "float32")  # it may have them, and the listing must say so
    gguf_model.add_model(keys, tensors, listing)


class _Sizes:
    def __init__(self, keys: Keys) -> None:
        self.keys, self.layer = keys, 0
        self.row = ARCHITECTURES.get(keys.architecture, UNKNOWN)

    def size(self, short: str, default: int | None = None, low: int = 1, high: int = MAX_SIZE) -> int:
        value = self.keys.get(_GGUF_KEYS[short])
        if value is None:
            if default is None:
                raise unreadable(f"the log has no line for {short}; send all of its print_info lines")
            return default
        if isinstance(value, list) and self.layer < len(value):
            value = value[self.layer]
        if type(value) is not int or not low <= value <= high:
            shown = printable(repr(value), 40)
            raise unreadable(f"{short} must be a whole number from {low} to {high}, not {shown}")
        return value

    def tensors(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        if not self.row.layer:
            raise unreadable(f"a log does not tell the weights of a {self.keys.architecture} model: give its GGUF file")
        for layer in range(self.size("n_layer", high=MAX_LAYERS)):
            self.layer = layer
            for name, dims in self._layer():
                yield f"blk.{self.layer}.{name}" + ".weight" * (not name.endswith(".bias")), dims
        yield "output.weight", (self.size("n_embd"), self.size("n_vocab"))

    def _layer(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        hidden, heads = self.size("n_embd"), self.size("n_head")
        kv_heads, key = self.size("n_head_kv"), self.size("n_embd_head_k", hidden // heads)
        value = self.size("n_embd_head_v", key)
        q, k, v = heads * key, kv_heads * key, kv_heads * value
        experts, inner = self.size("n_expert", 0, low=0), self.size("n_ff")
        shared = self.size("n_ff_shexp", 0, low=0)
        if experts:
            self.size("n_expert_used")
            inner = self.size("n_ff_exp", 0, low=0) or inner
            yield "ffn_gate_inp", (hidden, experts)
        matrices = {
            "attn_q": (hidden, q), "attn_k": (hidden, k), "attn_v": (hidden, v), "attn_qkv": (hidden, q + k + v),
            "attn_output": (heads * value, hidden), "ffn_gate": (hidden, inner), "ffn_up": (hidden, inner),
            "ffn_gate_up": (hidden, 2 * inner), "ffn_down": (inner, hidden),
        }  # fmt: skip
        for name in self.row.layer:
            if experts and name.startswith("ffn"):
                yield f"{name}_exps", (*matrices.get(name, (1, 1)), experts)
            else:
                yield name.replace("gate_up", "up"), matrices.get(name, (1,))
        if experts and shared:
            yield from (("ffn_gate_shexp", (hidden, shared)), ("ffn_up_shexp", (hidden, shared)))
            yield "ffn_down_shexp", (shared, hidden)

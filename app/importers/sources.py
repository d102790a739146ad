"""Models that are more than one file: a folder, and a name on the Hugging Face Hub. Only headers are read."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gemm.spec import BadValueError

from . import checkpoint, hf_config, safetensors_header, text
from .listing import Listing
from .refusals import unreadable
from .safetensors_header import Tensor

CONFIG, INDEX, WEIGHTS = "config.json", "model.safetensors.index.json", "model.safetensors"


def read_folder(folder: Path, dimensions: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    listing = Listing(dimensions)
    config = _document(folder / CONFIG) if (folder / CONFIG).exists() else None
    shards = _shards(folder)
    if config is None and not shards:
        raise unreadable(f"{folder} holds neither a {CONFIG} nor a .safetensors file")
    tensors: dict[str, Tensor] = {}
    for shard in shards:
        try:
            with shard.open("rb") as file:
                start = file.read(8)
                size = min(int.from_bytes(start, "little"), safetensors_header.MAX_HEADER_BYTES)
                tensors |= safetensors_header.tensors(start + file.read(size))
        except (FileNotFoundError, BadValueError) as error:  # not fetched yet, or a Git LFS pointer
            cause = f"{shard.name}: {'it is missing' if isinstance(error, OSError) else error}"
            if config is None:
                raise unreadable(cause) from None
            return _read(config, {}, listing, cause)
    return _read(config, tensors, listing, "")


def read_hub(name: str, dimensions: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    listing = Listing(dimensions)
    try:
        import huggingface_hub as hub
    except ImportError:
        raise unreadable("a model's name needs huggingface_hub: install gemmtune's extra `models`") from None
    try:
        path = Path(hub.hf_hub_download(name, CONFIG))
    except Exception as error:  # its HTTP client's errors have no common base with its own
        sentence = f"there is no file {name}, and the hub gave no config.json for it: {_cause(name, error)}"
        raise unreadable(sentence) from None
    try:
        files = hub.get_safetensors_metadata(name).files_metadata.values()
    except Exception as error:  # as when it has other formats only, or the config came from the cache
        return _read(_document(path), {}, listing, _cause(name, error))
    tensors = {key: Tensor(each.dtype, tuple(each.shape)) for file in files for key, each in file.tensors.items()}
    return _read(_document(path), tensors, listing, "")


def _cause(name: str, error: BaseException) -> str:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return f"the model is gated. Ask for access at https://huggingface.co/{name}, then log in or set HF_TOKEN"
    return str(error).strip().partition("\n")[0]


def _read(config: dict[str, Any] | None, tensors: dict[str, Tensor], listing: Listing, trouble: str) -> dict[str, Any]:
    if tensors or config is None:
        checkpoint.read(tensors, config, listing)
        return listing.to_dict("safetensors")
    if trouble:
        listing.note(f"Only {CONFIG} was read, and not the checkpoint's header ({trouble}).")
    hf_config.read(config, listing)
    return listing.to_dict("Hugging Face config")


def _shards(folder: Path) -> list[Path]:
    """A folder may hold the same weights twice, as Mistral's consolidated.safetensors does."""
    if (folder / WEIGHTS).exists():
        return [folder / WEIGHTS]
    if (folder / INDEX).exists():
        files = _document(folder / INDEX).get("weight_map")
        if not isinstance(files, dict):
            raise unreadable(f"{INDEX} has no weight_map")
        return [folder / name for name in sorted({Path(str(file)).name for file in files.values()})]
    found = sorted(folder.glob("model-*-of-*.safetensors"))
    if found and (total := found[0].stem.rpartition("-")[2]).isdecimal() and int(total) < 100_000:
        return [folder / f"model-{part + 1:0{len(total)}}-of-{total}.safetensors" for part in range(int(total))]
    return sorted(folder.glob("*.safetensors"))


def _document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(text.decode(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise unreadable(f"{path.name} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise unreadable(f"{path.name} must hold an object")
    return document

"""Compares what we read with the truth. Products agree if the total N of each K does."""

import contextlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gemm
from gemm.spec import InputError
from gemmtune import importers

from .oracle import POSITIONS, Truth, Turn

RIGHT, REFUSED, WRONG = VERDICTS = "right", "refused", "SILENTLY WRONG"
Faults = Iterator[tuple[str, str]]


def _alike(x: np.ndarray, y: np.ndarray) -> bool:
    return x.shape == y.shape and np.allclose(x @ x.T, y @ y.T, atol=0.01)


def _matches(rope: gemm.Rope, turns: list[Turn]) -> int:
    count = 0
    for turn in turns:
        with contextlib.suppress(InputError):  # another head_dim
            count += _alike(rope(turn.before[:, None], POSITIONS)[:, 0], turn.after)
    return count


def _difference(ours: Counter[int], true: Counter[int]) -> str:
    return ", ".join(f"K={k} has N={ours[k]}, not {true[k]}" for k in sorted(ours | true) if ours[k] != true[k])


def _listing(config: dict[str, Any], header: bytes, truth: Truth) -> Faults:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        if header:
            Path(folder, "model.safetensors").write_bytes(header)
        try:
            listing = importers.read_folder(Path(folder), {"tokens": [1]})
        except InputError as error:
            yield REFUSED, str(error)[:60]
            return
    widths, biased, ropes = Counter[int](), Counter[int](), Counter[str]()
    for shape in listing["shapes"]:
        widths[shape["k"]] += shape["count"] * shape["n"]
        biased[shape["k"]] += shape["count"] * shape["n"] * any(s.get("rhs") == "bias" for s in shape["epilogue"])
        ropes += Counter({json.dumps(step): shape["count"] for step in shape["epilogue"] if step["op"] == "rope"})
    if text := _difference(widths, truth.widths):
        declared = any(not re.match("attention in|convolutions", each["what"]) for each in listing["not_covered"])
        flagged = header and any(shape["assumed"] for shape in listing["shapes"])
        yield REFUSED if flagged or (declared and widths <= truth.widths) else WRONG, text
    elif not header and (text := _difference(biased, truth.biased)):
        yield WRONG, f"with a bias, {text}"
    for text, count in ropes.items():
        step = {key: value for key, value in json.loads(text).items() if key not in ("op", "head_dim")}
        rope = gemm.Rope.from_hf_config(step["hf_config"]) if "hf_config" in step else gemm.Rope(**step)
        if count > (turns := _matches(rope, [turn for turn in truth.turns if turn.at_once])):
            yield WRONG, f"{count} products have a RoPE that the model gives at once to {turns}"


def _rope(config: dict[str, Any], truth: Truth) -> Faults:
    if not truth.turns:
        return
    try:
        turns = _matches(gemm.Rope.from_hf_config(config), truth.turns)
    except InputError as error:
        if all(_alike(turn.after, truth.turns[0].after) for turn in truth.turns):
            yield REFUSED, f"from_hf_config: {str(error)[:60]}"
        return
    if turns < len(truth.turns):
        yield WRONG, f"from_hf_config equals {turns} of the model's {len(truth.turns)} turns"


def faults(truth: Truth) -> dict[str, list[tuple[str, str]]]:
    """By what was read."""
    found = {
        form: [*_listing(config, b"", truth), *_rope(config, truth)]
        for form, config in (("config", truth.config), ("sparse config", truth.sparse_config))
    }
    return found | ({"checkpoint": list(_listing(truth.config, truth.header, truth))} if truth.header else {})

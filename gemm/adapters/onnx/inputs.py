"""The inputs that a model is sampled, compared and timed on: the user's, or else made up."""

import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from onnx import GraphProto, ValueInfoProto

from gemm.spec.errors import BadValueError

from .graph import declared_form

MOST_MADE_UP_BYTES = 1 << 30
_VOCABULARY = 100  # made-up token ids stay below this

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Inputs:
    arrays: Arrays
    assumed: Mapping[str, int]  # the lengths that nobody gave
    made_up: bool


def read_inputs(file: Path | IO[bytes]) -> Arrays:
    try:
        with zipfile.ZipFile(file) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name)) for name in archive.namelist()
            }
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise BadValueError(
            "inputs", f"must be a file from numpy.savez, with an array for each input: {error}"
        ) from None


def _required(graph: GraphProto) -> list[ValueInfoProto]:
    defaults = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in defaults]


def given_inputs(graph: GraphProto, arrays: Arrays) -> Inputs:
    """A tokenizer's output often holds more than the model takes, so other arrays are ignored."""
    if missing := [value.name for value in _required(graph) if value.name not in arrays]:
        raise BadValueError(
            "inputs", f"has no array for {', '.join(missing[:8])}; it has {', '.join(list(arrays)[:8])}"
        )
    return Inputs({value.name: arrays[value.name] for value in graph.input if value.name in arrays}, {}, made_up=False)


def _terms(value: ValueInfoProto) -> list[list[str]]:
    """For each axis, the numbers and names that add up to its length."""
    return [
        [str(dim.dim_value)]
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else [term.strip() for term in (dim.dim_param or f"{value.name}.{axis}").split("+")]
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    ]


def made_up_inputs(graph: GraphProto, dims: Mapping[str, int], usual_length: int) -> Inputs:
    """An open length is 1 for a batch, 0 for a past, and otherwise `usual_length`."""
    values, usual = _required(graph), dict[str, int]()
    for axes in map(_terms, values):
        open_axes = [[term for term in terms if not term.isdecimal()] for terms in axes]
        for axis, terms in enumerate(open_axes):
            for term in terms:
                is_batch = "batch" in term.lower() or (axis == 0 and (len(axes) > 2 or any(open_axes[1:])))
                usual.setdefault(term, 0 if term.lower().startswith("past") else 1 if is_batch else usual_length)
    if unknown := dims.keys() - usual.keys():
        names = ", ".join(usual) or "none"
        raise BadValueError("dim", f"{min(unknown)} is not an open length of the model's inputs, which have: {names}")
    lengths = usual | dict(dims)
    arrays = {}
    for value in values:
        if not (form := declared_form(value)):
            raise BadValueError("inputs", f"are needed, since {value.name} is not a plain tensor")
        shape = tuple(sum(lengths[term] if term in lengths else int(term) for term in terms) for terms in _terms(value))
        arrays[value.name] = made_up_array(value.name, form.dtype, shape)
    return Inputs(arrays, {name: length for name, length in usual.items() if name not in dims}, made_up=True)


def made_up_array(name: str, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if np.prod(shape, dtype=float) * np.dtype(dtype).itemsize > MOST_MADE_UP_BYTES:
        raise BadValueError("dim", f"would make {name} {list(shape)}, which is over {MOST_MADE_UP_BYTES >> 30} GiB")
    rng = np.random.default_rng(0)
    if re.search("mask|scale", name):
        return np.ones(shape, dtype)
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.standard_normal(shape, np.float32) if np.prod(shape) > 1 else np.ones(shape), dtype)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1], dtype=dtype), shape).copy()
    if dtype in ("int8", "uint8") or name.endswith("input_ids"):
        return rng.integers(0, _VOCABULARY, shape, dtype)
    return np.zeros(shape, dtype)

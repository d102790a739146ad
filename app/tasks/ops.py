"""RoPE and elementwise ops, verified and timed."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from gemm.ops import LoneStep
from gemm.spec import ROPE_KEYWORDS
from gemm.steps import OPS, Step, parse_step, result_type, step_agrees
from gemm.tune import measure

from ..errors import refusal
from ..schemas.host import this_host
from ..schemas.ops import ElementwiseRequest, RopeRequest
from .control import Control


def rope(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request = RopeRequest.model_validate(payload)
    shape = request.out_shape()
    if len(shape) < 3:
        raise refusal("shape" if request.x is None else "x", "must be [batch, tokens, heads, head_dim]")
    x = _random(shape, request.dtype or "float32") if request.x is None else request.x
    options = {name: getattr(request, name) for name in (*ROPE_KEYWORDS, "hf_config")}
    if request.weights is not None:
        spec = {"op": "rope_with_weights", "weights": "weights", "positions": request.positions}
    else:
        spec = {"op": "rope", "positions": "positions"}
    step, _ = parse_step(spec | options, "x", "out")
    if step.head_dim not in (None, shape[-1]):
        raise refusal("hf_config", f"has head_dim {step.head_dim}, but x has {shape[-1]}")
    turns = request.positions if step.rotation else request.weights
    if turns is None:
        assert step.rotation is not None
        turns = step.rotation.counted_positions(shape[-3])
    step = dataclasses.replace(step, head_dim=None)  # x has an axis of heads
    return _timed(step, [x, turns], shape, request.threads, returns_out=request.x is not None)


def elementwise(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request = ElementwiseRequest.model_validate(payload)
    shape, wanted = request.out_shape(), OPS[request.op].operands
    operands = {"zero_point": np.array(0, np.int32)} | request.operands()
    if request.lhs is None:
        operands.setdefault("scale", np.array(0.02, np.float32))
        for name in wanted.keys() - operands.keys():
            operands[name] = _random(shape, wanted[name][0])
    for name in wanted.keys() - operands.keys():
        raise refusal(name, f"required for {request.op}")
    step, _ = parse_step({"op": request.op, "dtype": request.dtype} | {name: name for name in wanted}, None, "out")
    arrays = [operands[name] for name in wanted]
    return _timed(step, arrays, shape, request.threads, returns_out=request.lhs is not None)


def _random(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Positive, so that it is in every op's domain."""
    return np.random.default_rng().uniform(1, 31, shape).astype(dtype)


def _timed(
    step: Step, operands: Sequence[np.ndarray], shape: tuple[int, ...], threads: int | None, *, returns_out: bool
) -> dict[str, Any]:
    out = np.empty(shape, result_type(step, [operand.dtype.name for operand in operands]))
    start = time.perf_counter()
    run = LoneStep(step).bind(dict(zip(step.inputs, operands, strict=True)), out, threads)
    compile_s = time.perf_counter() - start
    timing = measure(run)
    return {
        "kernel": run.kernel,
        "shape": list(shape),
        "dtype": out.dtype.name,
        "threads": run.threads,
        "timings": {"compile_s": compile_s} | dataclasses.asdict(timing),
        "bytes_per_s": sum(array.nbytes for array in (*operands, out)) / timing.median_s,
        "verified": step_agrees(step, out, operands),
        "host": this_host().model_dump(),
        "out": out if returns_out else None,
    }

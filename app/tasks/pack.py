"""Pack weights, and store their file."""

import time
from typing import Any

from gemm import GroupedWeights, MatMul, PackedWeights
from gemm.pack import arm_gemm
from gemm.spec import GGUF_ENCODINGS, Encoding, Problem

from ..errors import blaming_named, refusal
from ..schemas.pack import PackRequest
from ..schemas.plan import TileSpec
from ..schemas.quant import Quant
from ..store.weights import weights_path
from .control import Control
from .workload import FIELDS, timed_pack

ARM_GEMM_DOT_TILE = TileSpec(out_height=4, out_width=16, k_unroll=4)
_GROUPED_FIELDS = dict.fromkeys(("data", "shape", "floats", "block_size", "n"), "b")
_GROUPED_FIELDS |= {name: name for name in ("scales", "zero_points", "k")}


def pack(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request = PackRequest.model_validate(payload["request"])
    problem, encoding = request.problem(), request.grouped_encoding
    with blaming_named(FIELDS | _GROUPED_FIELDS if encoding else FIELDS):
        weights, result = _pack_grouped(request, problem, encoding) if encoding else _pack_bytes(request, problem)
    weights.save(weights_path(payload["id"]))
    if isinstance(weights, GroupedWeights):
        form = {"dtype": weights.encoding.name, "layout": "grouped"}
    else:
        form = {"dtype": weights.dtype.name, "layout": str(weights.layout)}
    sizes = {"multi": problem.multi, "k": problem.k, "n": problem.n}
    return result | {"stored": sizes | form | {"packed_bytes": weights.nbytes}}


def _pack_bytes(request: PackRequest, problem: Problem) -> tuple[PackedWeights, dict[str, Any]]:
    stage = (request.quant or Quant()).stage_for(problem)
    weights, pack_s = timed_pack(request.b)
    MatMul(weights, stage, request.bias)  # refuses a bias or zero points that don't fit these weights
    result: dict[str, Any] = {"pack_s": pack_s}
    if request.layout == "arm_gemm":
        tile = request.tile or ARM_GEMM_DOT_TILE
        packed = arm_gemm.pack(request.b, request.bias, stage.a_zero_point, stage.b_zero_point, tile.tile())
        result |= {"tile": tile.model_dump(), "packed": packed}
    return weights, result


def _pack_grouped(request: PackRequest, problem: Problem, named: Encoding) -> tuple[GroupedWeights, dict[str, Any]]:
    GroupedWeights.random(named, named.group, 1)  # compiles the packer, which is no part of the packing's time
    b, start = request.b, time.perf_counter()
    if named.dtype in GGUF_ENCODINGS:
        weights = GroupedWeights.from_gguf(b, named.dtype, (problem.n, problem.k))
    elif request.scales is None:
        weights = GroupedWeights.quantize(b, named.bits, named.group)
    else:
        sizes = {"k": problem.k, "n": problem.n, "bits": named.bits, "block_size": b.shape[2] * 8 // named.bits}
        weights = GroupedWeights.from_matmul_nbits(b, request.scales, request.zero_points, **sizes)
    pack_s = time.perf_counter() - start
    if not weights.encoding.dtype.startswith(named.dtype):  # the letters at its end may be left to the tensors
        raise refusal("encoding", f"is {named.dtype}, but the tensors that were sent make {weights.encoding.dtype}")
    weights = weights.with_a_group(named.a_group)
    MatMul(weights, bias=request.bias)  # refuses a bias that doesn't fit these weights
    return weights, {"pack_s": pack_s}

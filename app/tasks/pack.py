"""Pack weights, and store their file."""

from typing import Any

from gemm import MatMul
from gemm.pack import arm_gemm
from gemm.spec import Problem

from ..errors import blaming_named
from ..schemas.pack import PackRequest
from ..schemas.plan import TileSpec
from ..schemas.quant import Quant
from ..schemas.run import b_sizes
from ..store.weights import weights_path
from .control import Control
from .workload import FIELDS, timed_pack

ARM_GEMM_DOT_TILE = TileSpec(out_height=4, out_width=16, k_unroll=4)


def pack(payload: dict[str, Any], control: Control) -> dict[str, Any]:
    request = PackRequest.model_validate(payload["request"])
    sizes = b_sizes(request.b)
    stage = (request.quant or Quant()).stage_for(Problem(m=1, **sizes))
    with blaming_named(FIELDS):
        weights, pack_s = timed_pack(request.b)
        MatMul(weights, stage, request.bias)  # refuses a bias or zero points that don't fit these weights
        result: dict[str, Any] = {"pack_s": pack_s}
        if request.layout == "arm_gemm":
            tile = request.tile or ARM_GEMM_DOT_TILE
            packed = arm_gemm.pack(request.b, request.bias, stage.a_zero_point, stage.b_zero_point, tile.tile())
            result |= {"tile": tile.model_dump(), "packed": packed}
    weights.save(weights_path(payload["id"]))
    stored = sizes | {"dtype": weights.dtype.name, "layout": str(weights.layout), "packed_bytes": weights.nbytes}
    return result | {"stored": stored}

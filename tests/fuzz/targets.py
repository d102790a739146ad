"""Every parser of outside input, as a function of bytes, with the inputs that the fuzzer starts from.

A target returns when the parser accepts the input or refuses it in its documented way. Any exception is a finding.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from gemm.spec import InputError
from gemmtune import importers
from tests.fuzz import service
from tests.importers import files

DIMENSIONS = {"tokens": [5], "batch": [2], "m": [3], "past": [4], "new": [1], "cached": [1]}


@dataclass(frozen=True)
class Target:
    run: Callable[[bytes], object]
    seeds: Callable[[], list]  # of bytes or text

    def seed_bytes(self):
        return [seed.encode() if isinstance(seed, str) else seed for seed in self.seeds()]


def read_shapes(data):
    try:
        listing = importers.read(data, DIMENSIONS)
    except (InputError, importers.MissingDimensionsError):
        return None
    for shape in json.loads(json.dumps(listing, allow_nan=False, ensure_ascii=False).encode())["shapes"]:
        importers.Shape.model_validate(shape)
    return listing


def _configs():
    changes = [
        {},
        {"rope_scaling": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 64}, "rotary_dim": 8},
        {"num_local_experts": 4, "num_experts_per_tok": 2, "layer_types": ["conv"], "quantization_config": {"bits": 4}},
        {"model_type": "t5", "is_encoder_decoder": True, "feed_forward_proj": "gated-gelu"},
        {"kv_lora_rank": 8, "qk_rope_head_dim": 2, "qk_nope_head_dim": 4, "v_head_dim": 4},
    ]
    saved = files.listed(files.LLAMA | {"num_hidden_layers": 1}, tokens=1)["shapes"][:1]
    return [json.dumps(files.LLAMA | change) for change in changes] + [json.dumps(saved)]


def _tables():
    return [files.TABLE, "2x3x4", "M=1 N=2 K=3", 'M;N;K\n"1.024";tokens;3,0', '[{"m":1,"n":2,"k":3}]']


def _onnx_models():
    return [files.dynamic_onnx(), files.convolution_onnx(), files.qdq_onnx(), files.branching_onnx()]


TARGETS = {
    "table": Target(read_shapes, _tables),
    "workbook": Target(read_shapes, lambda: [files.workbook(["M", "N", "K"], [1, 2, 3])]),
    "benchdnn": Target(read_shapes, lambda: [files.BENCHDNN]),
    "onednn_log": Target(read_shapes, lambda: [files.ONEDNN_LOG]),
    "tunableop": Target(read_shapes, lambda: [files.TUNABLEOP]),
    "ggml": Target(read_shapes, lambda: [files.BACKEND_OPS, files.HEXAGON_LOG]),
    "config": Target(read_shapes, _configs),
    "gguf": Target(read_shapes, lambda: [files.gguf_header(vocabulary=2, extra={"ffn_up_exps": (4, 8, 32)})]),
    "onnx": Target(read_shapes, _onnx_models),
    "size": Target(service.size, lambda: ["65536", "64 KiB", "1.25MB", "2g"]),
    "shape_text": Target(service.shape_text, lambda: ["128x768x768", "1×2×3"]),
    "tensor": Target(service.tensor, service.tensors),
    "arrays": Target(service.run_body, service.array_bodies),
    "packed_header": Target(service.packed_header, service.packed_headers),
    "records": Target(service.import_records, service.exports),
    "epilogue": Target(service.epilogue, service.epilogues),
    "rope_config": Target(service.rope_config, service.rope_configs),
    "graph": Target(service.graph, service.graphs),
    "linux_files": Target(service.linux_files, service.linux_trees),
}

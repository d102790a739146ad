"""The fuzz targets for what requests, flags and stored files hold. Each checks what it accepts, too."""

import argparse
import io
import json
import os
import struct
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
from pydantic import TypeAdapter, ValidationError

from gemm.cpu import host, linux, parse_size
from gemm.pack import file as packed_file
from gemm.pack import pack
from gemm.spec import InputError
from gemm.spec.rope_config import read_hf_config
from gemm.tune import exchange, records
from gemmtune.api.routing import _parse
from gemmtune.cli import options
from gemmtune.errors import ServiceError
from gemmtune.schemas.epilogue import Steps
from gemmtune.schemas.graph import GraphRequest
from gemmtune.schemas.run import RunRequest
from gemmtune.schemas.tensor import decode, encode
from gemmtune.schemas.tune import StoredRecord
from gemmtune.settings import Settings
from tests.tune.simulated import Machine, space_of

SETTINGS = Settings(max_body_bytes=1 << 24)
STEPS = TypeAdapter(Steps)
PACKED_START = struct.Struct("<8sIII")


def unless_refused(refusals, parse, *arguments):
    try:
        return parse(*arguments)
    except refusals:
        return None


def as_json(data):
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def as_argument(data):
    return data.decode(errors="surrogateescape")


def size(data):
    nbytes = unless_refused((InputError,), parse_size, as_argument(data))
    assert nbytes is None or parse_size(str(nbytes)) == nbytes
    return nbytes


def shape_text(data):
    return unless_refused((argparse.ArgumentTypeError,), options.shape, as_argument(data))


def tensor(data):
    array = unless_refused((InputError,), decode, as_json(data), "int8")
    assert array is None or encode(decode(encode(array), "int8")) == encode(array)
    return array


def tensors():
    listed = [{"dtype": dtype, "shape": [2, 1], "data": [1, 255]} for dtype in ("uint8", "int64", "float16")]
    return map(json.dumps, [[[1, -2], [3, 4]], encode(np.ones((2, 3), np.float32)), *listed])


def run_body(data):
    def read():
        request = RunRequest.model_validate(_parse(data, '{"b": [[1], [2]]}', "a", SETTINGS)[0])
        return request.problem()

    return unless_refused((ServiceError, ValidationError), read)


def array_bodies():
    a = np.ones((3, 2), np.int8)
    members = {"a": a, "quant.b_scale": np.ones(1, ">f4"), "quant.a_scale": 0.5}
    files = [io.BytesIO() for _ in range(4)]
    np.save(files[0], a)
    np.save(files[1], np.asfortranarray(a))
    np.savez(files[2], **members)
    np.savez_compressed(files[3], a=a, b=a.T, request='{"threads": 1}')
    return [file.getvalue() for file in files]


def packed_header(data):
    """The bytes as a file, and as the JSON in a sound frame: no mutation would get past the checksum by itself."""
    framed = PACKED_START.pack(packed_file.MAGIC, packed_file.FORMAT_VERSION, len(data), zlib.crc32(data)) + data
    for start in (data, framed):
        if found := unless_refused((InputError,), packed_file.parse_header, start):
            assert found[0].layout.packed_bytes(*(1, *found[0].shape)[-3:]) > 0
            return found
    return None


def packed_headers():
    with tempfile.TemporaryDirectory() as folder:
        pack(np.ones((2, 3, 4), np.uint8)).save(path := Path(folder, "weights"))
        saved = path.read_bytes()
    start = saved[: PACKED_START.size + PACKED_START.unpack_from(saved)[2]]
    return [start, start[PACKED_START.size :]]


def import_records(data):
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, GEMMTUNE_HOME=home):
        stored = unless_refused((InputError,), exchange.import_json, data)
        for record in stored or ():
            StoredRecord.model_validate(records.get(record["id"]) | {"mismatch": records.mismatch(record)})
            assert all(text.encode() for text in (exchange.to_csv([record]), exchange.to_t4(record)))
            unless_refused((InputError,), records.apply, record["id"])
        return stored


def exports():
    result = Machine(lambda plan: 0.001).tune(space_of(cpu=host()), 1).to_dict()
    result |= {"trials": result["trials"][:1], "ties": [], "baselines": {"model": result["baselines"]["model"]}}
    foreign = records.from_result(result | {"machine": result["machine"] | {"cpu": "other"}})
    return [json.dumps(json.loads(exchange.to_json([result]))), json.dumps(foreign)]


def epilogue(data):
    steps = unless_refused((ServiceError, ValidationError), STEPS.validate_python, as_json(data))
    if steps is not None:  # as a job stores them, and reads them back
        STEPS.validate_python(json.loads(json.dumps(STEPS.dump_python(steps, mode="json"), allow_nan=False)))
    return steps


def epilogues():
    rope = {"op": "rope", "head_dim": 4, "mode": "neox", "n_dims": 2, "freq_base": 1e4, "positions": [0, 1]}
    chains = [
        [rope, {"op": "mulf", "rhs": 0.5}],
        [{"op": "rope", "hf_config": {"head_dim": 4, "rope_theta": 500}}],
        [{"op": "addf", "rhs": [1, 2.5], "name": "x"}, {"op": "silu"}, {"op": "mulf", "lhs": "x"}],
        [{"op": "subf", "lhs": encode(np.ones((1, 2), np.float32))}, {"op": "cast", "dtype": "float16"}],
        [{"op": "quantize", "scale": 0.5, "zero_point": 3, "dtype": "int8"}],
    ]
    return map(json.dumps, chains)


def rope_config(data):
    found = unless_refused((ValueError, TypeError), read_hf_config, as_json(data))
    if found:
        unless_refused((InputError,), found[0].frequencies, found[0].n_dims)
    return found


def rope_configs():
    model = {"hidden_size": 8, "num_attention_heads": 2, "max_position_embeddings": 64, "rope_theta": 1e4}
    stretched = {"factor": 4, "original_max_position_embeddings": 16}
    scalings = [
        None,
        {"type": "linear", "factor": 2},
        {"type": "dynamic", "factor": 2},
        {"rope_type": "yarn", "beta_fast": 32, "beta_slow": 1, "mscale": 1, "mscale_all_dim": 0.7} | stretched,
        {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4} | stretched,
        {"rope_type": "longrope", "short_factor": [1, 1.5], "long_factor": [2, 3]} | stretched,
    ]
    return [json.dumps(model | {"partial_rotary_factor": 1.0, "rope_scaling": scaling}) for scaling in scalings]


def graph(data):
    request = unless_refused((ServiceError, ValidationError), GraphRequest.model_validate, as_json(data))
    return request and unless_refused((ServiceError,), request.forms)


def graphs():
    return map(json.dumps, GraphRequest.model_config["json_schema_extra"]["examples"])


def linux_files(data):
    """The bytes hold the files of /proc and /sys, parted by zeros. None is read from the disk."""
    texts = dict(zip(("cpuinfo", "cgroup", "mountinfo", "cpu.max"), data.split(b"\0"), strict=False))
    with mock.patch.object(linux, "_read", lambda path, limit=-1: texts.get(path.name, b"").decode(errors="replace")):
        root = Path("root")
        linux.model_name(root)
        linux.arm_parts(root, [0, 1])
        return linux.quota(root)


def linux_trees():
    cpuinfo = "processor\t: 0\nmodel name\t: a\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n"
    mounts = "1 2 0:3 /a /sys/x\\040y rw - cgroup2 none rw\n4 2 0:5 / /sys/cpu rw - cgroup none rw,cpu"
    return ["\0".join((cpuinfo, "0::/a/b\n1:cpu,cpuacct:/c", mounts, "200000 100000"))]

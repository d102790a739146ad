"""Saving, loading and reusing packed weights."""

import json
import struct
import zlib
from unittest import mock

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.isa import best
from gemm.isa.catalog import MODULES
from gemm.pack import pack, packer
from tests.engine.cases import full_range

RNG = np.random.default_rng(5)
A, B = full_range(RNG, (2, 1, 5, 37), np.int8), full_range(RNG, (2, 37, 21), np.uint8)
STAGE = gemm.Accumulate(b_zero_point=100)
EXPECTED = A.astype(np.int32) @ (B[:, None].astype(np.int32) - 100)


def version_1_file(data, version=1, **changes):
    fields = {"shape": [3, 2], "dtype": "int8", "bits": 8, "k_group": 0, "crc32": zlib.crc32(data)}
    fields["layout"] = {"width": 2, "depth": 2, "k_step": 4, "cross_sums": False}
    text = json.dumps(fields | changes).encode()
    return (b"GEMMPACK" + struct.pack("<III", version, len(text), zlib.crc32(text)) + text).ljust(4096, b"\0") + data


DATA = bytes([1, 3, 2, 4, 5, 0, 6, 0]) + struct.pack("<ii", 9, 12)


@pytest.mark.parametrize("mmap", [False, True])
def test_saved_weights_serve_without_repacking_and_take_a_new_bias(tmp_path, mmap):
    gemm.MatMul(B, STAGE).weights.save(tmp_path / "b")
    op = gemm.MatMul(gemm.PackedWeights.load(tmp_path / "b", mmap=mmap), STAGE)
    np.testing.assert_array_equal(op(A), EXPECTED)
    with mock.patch.object(packer, "_run", side_effect=AssertionError):
        biased = op.with_bias(np.arange(21))
        np.testing.assert_array_equal(biased(A), EXPECTED + np.arange(21))
    assert biased.weights is op.weights
    np.testing.assert_array_equal(op.weights.unpack(), B, strict=True)


@pytest.mark.parametrize("name", ["portable", "neon_dot"])
def test_weights_of_another_layout_are_repacked(tmp_path, name):
    pack(B, MODULES[name].describe(host()).lowered_for(host())).save(tmp_path / "b")
    op = gemm.MatMul(gemm.PackedWeights.load(tmp_path / "b"), STAGE)
    assert op.weights.layout == best(host()).layout
    np.testing.assert_array_equal(op(A), EXPECTED)


def test_format_version_1_keeps_opening(tmp_path):
    (tmp_path / "b").write_bytes(version_1_file(DATA))
    op = gemm.MatMul(gemm.PackedWeights.load(tmp_path / "b"), gemm.Accumulate())
    assert op(np.array([[1, 10, 100]], np.int8)).tolist() == [[531, 642]]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a file of packed weights"),
        (b"\x93NUMPY" + bytes(5000), "not a file of packed weights"),
        (version_1_file(DATA, version=2), "format version 2"),
        (version_1_file(DATA, k_group=32), "encoded as"),
        (version_1_file(DATA)[:-1], "should hold 16"),
        (version_1_file(DATA, shape=[3, 10**15]), "should hold"),
        (version_1_file(DATA, shape=[3, -2]), "impossible"),
        (version_1_file(DATA, dtype="int4"), "cannot be read"),
        (version_1_file(DATA).replace(b"[3, 2]", b"[4, 2]"), "header does not match"),
        (version_1_file(DATA)[:4096] + b"\7" + DATA[1:], "weights do not match"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(tmp_path, contents, message):
    (tmp_path / "b").write_bytes(contents)
    with pytest.raises(ValueError, match=message):
        gemm.PackedWeights.load(tmp_path / "b")

"""GroupedWeights: its formats, its size, its file and its refusals."""

import json
import mmap
import pickle
import struct
import zlib

import gguf
import numpy as np
import pytest

import gemm
from gemm import GroupedWeights
from gemm.runtime import buffers
from gemm.spec import BadTypeError, BadValueError, Encoding
from gemm.spec.encoding import GGUF_ENCODINGS
from tests.grouped.cases import NAMES, behind_guard_pages, source_of
from tests.support import guarded


@pytest.mark.parametrize("name", GGUF_ENCODINGS)
def test_gguf_values_are_kept_in_little_more_than_their_bytes(name):
    source = source_of(name, 512, 32, np.random.default_rng(0))
    data, kind = source.arrays["b"], gguf.GGMLQuantizationType[name]
    weights = GroupedWeights.from_gguf(data.tobytes(), kind, shape=(32, 512))
    np.testing.assert_array_equal(weights.dequantize(), gguf.dequantize(data, kind).T, strict=True)
    assert weights.nbytes == weights.encoding.nbytes(32 * 512) <= 1.03 * data.nbytes
    for at_end in (True, False):
        np.testing.assert_array_equal(behind_guard_pages(source, at_end).data, weights.data)


def unpacked(data, bits):
    return data if bits == 8 else np.stack([data & 15, data >> 4], -1).reshape(*data.shape[:-1], -1)


@pytest.mark.parametrize(
    ("bits", "block", "zero_points", "real"),
    [(4, 16, "bytes", "f2"), (4, 32, "bytes", "f4"), (4, 256, None, "f4"), (4, 1024, "bytes", "f4"),
     (4, 64, "floats", "f2"), (8, 32, None, "f4"), (8, 128, "bytes", "f4"), (8, 16, "floats", "f4")],
)  # fmt: skip
def test_matmul_nbits_values_are_kept(bits, block, zero_points, real):
    rng, n, k = np.random.default_rng(0), 32, 2 * block + 3
    b = rng.integers(0, 256, (n, 3, block * bits // 8), np.uint8)
    arrays, zero = [b, rng.standard_normal((n, 3)).astype(real)], np.full((n, 3), 2 ** (bits - 1))
    if zero_points == "bytes":
        arrays.append(rng.integers(0, 256, (n, -(-3 * bits // 8)), np.uint8))
        zero = unpacked(arrays[2], bits)[:, :3]
    elif zero_points == "floats":
        arrays.append(zero := rng.uniform(0, 2**bits, (n, 3)).astype(real))
    expected = (unpacked(b, bits).astype("f") - zero[..., None].astype("f")) * arrays[1][..., None]
    for given in (arrays, [guarded(array.ravel()) for array in arrays]):
        weights = GroupedWeights.from_matmul_nbits(*given, k=k, n=n, bits=bits, block_size=block)
        np.testing.assert_array_equal(weights.dequantize(), expected.reshape(n, -1)[:, :k].T, strict=True)
    assert weights.nbytes <= 1.1 * sum(array.nbytes for array in arrays)


@pytest.mark.parametrize(("bits", "group", "steps"), [(4, 32, 7.5), (8, 32, 127), (4, 1024, 7.5)])
def test_floats_are_rounded_to_the_nearest_step(bits, group, steps):
    floats = np.random.default_rng(0).standard_normal((70, 6)) * [1e-30, 1, 1e30, 0, 1, 1]
    floats[:, 4] = abs(floats[:, 4])
    errors = abs(GroupedWeights.quantize(floats, bits, group).dequantize() - floats)
    assert (errors <= 0.501 * abs(floats).max(axis=0) / steps).all()


@pytest.mark.parametrize("name", (*NAMES, "int8", "uint8"))
def test_an_encoding_is_rebuilt_from_its_name(name):
    assert Encoding.named(name).name == name
    assert Encoding.named(name.swapcase()) == Encoding.named(name)


WEIGHTS = (Encoding.named("Q4_K:a256"), 512, 300)


@pytest.mark.parametrize("way", ["load", "map", "pickle", "copy"])
def test_weights_come_back_whole_and_aligned(tmp_path, way):
    weights = GroupedWeights.random(*WEIGHTS)
    weights.save(tmp_path / "w")
    back = {
        "load": lambda: GroupedWeights.load(tmp_path / "w"),
        "map": lambda: GroupedWeights.load(tmp_path / "w", mmap=True),
        "pickle": lambda: pickle.loads(pickle.dumps(weights)),
        "copy": weights.copy,
    }[way]()
    assert (back.shape, back.encoding, buffers.address(back.data) % 128) == (weights.shape, weights.encoding, 0)
    np.testing.assert_array_equal(back.dequantize(), weights.dequantize())


# One panel of Q4_0: sixteen scales, and four lines that hold the codes 1 and 10 in every byte.
DATA = np.arange(16, dtype="<f2").tobytes() + b"\xa1" * 256


def version_1_file(data=DATA, version=1, **changes):
    text = json.dumps({"shape": [32, 3], "encoding": "Q4_0", "crc32": zlib.crc32(DATA)} | changes).encode()
    return (b"GEMMGRPD" + struct.pack("<III", version, len(text), zlib.crc32(text)) + text).ljust(4096, b"\0") + data


def test_format_version_1_keeps_opening(tmp_path):
    (tmp_path / "w").write_bytes(version_1_file())
    expected = np.outer(([-7] * 4 + [2] * 4) * 4, [0, 1, 2])
    np.testing.assert_array_equal(GroupedWeights.load(tmp_path / "w").dequantize(), expected)
    with pytest.raises(BadValueError, match=r"open it with GroupedWeights\.load"):
        gemm.PackedWeights.load(tmp_path / "w")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (version_1_file(version=2), "format version 2"),
        (version_1_file(DATA[:-1]), "should hold 288"),
        (version_1_file(DATA[::-1]), "weights do not match"),
        (version_1_file(encoding="Q3_K"), "cannot be read"),
        (version_1_file(encoding="int8"), "impossible"),
        (version_1_file(shape=[32, 0]), "impossible"),
        (version_1_file(shape=[32]), "cannot be read"),
        (version_1_file().replace(b"GEMMGRPD", b"GEMMPACK"), r"open it with PackedWeights\.load"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(tmp_path, contents, message):
    (tmp_path / "w").write_bytes(contents)
    with pytest.raises(BadValueError, match=message):
        GroupedWeights.load(tmp_path / "w")


def q4_1(**halves):
    data = np.zeros((20, 2, 10), np.float16)
    data[17, 1, :2] = halves.get("scale", 0), halves.get("offset", 0)
    return GroupedWeights.from_gguf(data.view(np.uint8), "Q4_1", shape=(20, 64))


def nbits(**changes):
    given = {"b": np.zeros((3, 2, 16), np.uint8), "scales": np.ones((3, 2), "f"), "k": 40, "n": 3}
    return GroupedWeights.from_matmul_nbits(**given | changes)


BYTES = np.zeros(36, np.uint8)


@pytest.mark.parametrize(
    ("make", "field", "message"),
    [
        (lambda: GroupedWeights.from_gguf(BYTES, "Q3_K", (2, 32)), "type", "one of Q4_0, Q4_1"),
        (lambda: GroupedWeights.from_gguf(BYTES[1:], "Q4_0", (2, 32)), "data", "hold 36 bytes .* not 35"),
        (lambda: GroupedWeights.from_gguf(BYTES, "Q4_0", (32, 2)), "shape", "K = 2, and Q4_0 needs a multiple of 32"),
        (lambda: GroupedWeights.from_gguf(BYTES, "Q4_0", (0, 32)), "shape", "from 1"),
        (lambda: GroupedWeights.from_gguf(BYTES, "Q4_0", 64), "shape", r"\(N, K\)"),
        (lambda: GroupedWeights.from_gguf(BYTES.view("f"), "Q4_0", (2, 32)), "data", "uint8 array, not float32"),
        (lambda: q4_1(scale=np.inf), "data", "not inf in row 17 of N, at k = 32"),
        (lambda: q4_1(offset=np.nan), "data", "not nan in row 17"),
        (lambda: nbits(scales=np.full(6, np.nan, "f")), "scales", "must be finite"),
        (lambda: nbits(zero_points=np.full(6, np.inf, "f")), "zero_points", "must be finite"),
        (lambda: nbits(scales=np.ones((2, 3), "f")), "scales", r"flat or \[3, 2\]"),
        (lambda: nbits(zero_points=np.zeros(6, np.uint8)), "zero_points", "hold 3 bytes"),
        (lambda: nbits(k=65), "b", "hold 144 bytes"),
        (lambda: nbits(bits=2), "bits", "4 or 8"),
        (lambda: nbits(block_size=24), "block_size", "power of two"),
        (lambda: nbits().with_a_group(48), "a_group", "power of two"),
        (lambda: GroupedWeights.quantize(np.full((4, 4), 1e60)), "floats", "finite"),
        (lambda: GroupedWeights.quantize(np.ones((4, 4), int)), "floats", "not int64"),
        (lambda: GroupedWeights.quantize(np.ones(4)), "floats", r"\[K, N\]"),
        (lambda: GroupedWeights((64, 3), Encoding.named("Q4_0"), BYTES), "data", "is not packed"),
        (lambda: Encoding.named("nbits4-24"), "encoding", "like nbits4-32z"),
    ],
)
def test_what_cannot_be_kept_exactly_is_refused(make, field, message):
    with pytest.raises((BadValueError, BadTypeError), match=message) as refusal:
        make()
    assert refusal.value.field == field


def test_small_weights_share_pages_and_outlive_their_neighbours():
    parts = [buffers.allocate_weights(16 * mmap.PAGESIZE + 1) for _ in range(3)]
    for part in parts:
        part[:] = 7
    views = [part[1:].view(np.int8) for part in parts[::2]]
    del parts, part
    assert all((view == 7).all() for view in views)

"""What --max-memory-bytes refuses. bench/memory.py measures the peaks of what it accepts."""

import io

import numpy as np
import pytest

from tests.live import serve

GELU = {"op": "gelu"}
FITS = {"m": 1000, "n": 1000, "k": 8, "budget_s": 0.01}
ALL_OF_A_EACH = {"m_block": 1024, "n_block": 32, "order": "columns", "threads": 64}


@pytest.fixture(scope="module")
def small():
    with serve(max_memory_bytes="128 MiB") as service:
        yield service


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/run", {"m": 3900, "n": 3900, "k": 8, "epilogue": [GELU]}),
        ("/v1/run", FITS | {"epilogue": [GELU] * 30}),
        ("/v1/run", FITS | {"epilogue": [{"op": "addf", "rhs": f"x{index}"} for index in range(12)]}),
        ("/v1/run", {"m": 1, "n": 1 << 20, "k": 1}),
        ("/v1/run", {"m": 1024, "n": 2048, "k": 1024, "threads": 64, "plan": ALL_OF_A_EACH}),
        ("/v1/run", {"a": [[1]] * 2000, "b": [[1] * 2000]}),
        ("/v1/tune", FITS | {"epilogue": [GELU] * 30}),
        ("/v1/tune", {"shapes": [{"m": 1, "n": 4096, "k": 4096}]}),
        ("/v1/run", {"m": 1, "n": 2048, "k": 3072, "encoding": "nbits8-16f"}),
        ("/v1/elementwise", {"op": "addf", "lhs": [[1]] * 2000, "rhs": [1] * 2000}),
        ("/v1/rope", {"shape": [1, 1, 1 << 20, 8]}),
        ("/v1/export", {"m": 1, "n": 8192, "k": 4096}),
    ],
)
def test_all_that_a_request_makes_is_counted(small, path, body):
    assert "GEMMTUNE_MAX_MEMORY_BYTES" in small.refused(path, body)


def test_a_body_counts_as_it_will_be_once_it_is_read(small):
    np.savez_compressed(file := io.BytesIO(), b=np.zeros((4096, 4096), np.int8))
    for content in (file.getvalue(), b'{"b": [[' + b"1," * 10**6 + b"1]]}"):
        reply = small.post("/v1/pack", content=content)
        assert reply.status_code == 413 and "GEMMTUNE_MAX_MEMORY_BYTES" in reply.text


def test_what_fits_is_run(small):
    assert small.ok("/v1/run", FITS | {"epilogue": [GELU]})["verified"]

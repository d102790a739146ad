import pytest

from gemm.export.names import identifier
from gemmtune.cli import main

TAIL = "layer_11_attention_output_dense_matmul_q8"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (f"/bert/encoder/{TAIL}", f"encoder_{TAIL}"),
        (f"/bert/decoder/{TAIL}", f"decoder_{TAIL}"),
        (f"bert.blocks.{TAIL}", f"blocks_{TAIL}"),  # the release gave these three whole
        (f"bert.block.{TAIL}", f"block_{TAIL}"),
        (f"bert.{TAIL}", f"bert_{TAIL}"),
        (f"{'x' * 60}.{TAIL}", TAIL),
        ("x" * 200, "x" * 80),
        ("*/", ""),
    ],
)
def test_a_long_name_keeps_whole_words(name, expected):
    assert identifier(name) == expected


@pytest.mark.parametrize(
    "words",
    [
        ["4x8x16", "--epilogue", '[{"op": "addf", "rhs": [1, 2, 3]}]'],
        ["4x8x16", "--epilogue", '[{"op": "addf", "rhs": [[1, 2, 3], [4, 5, 6]]}]'],
        ["--loop", '[{"op": "mulf", "rhs": [1, 2, 3, 4, 5, 6, 7, 8]}, {"op": "addf", "rhs": [1, 2, 3]}]'],
    ],
)
def test_an_array_of_another_length_is_refused(words, tmp_path, capsys):
    assert main(["export", *words, "-o", str(tmp_path)]) == 2
    assert ".rhs has rows of 3 values, but n is 8" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())

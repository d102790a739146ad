"""Each line that holds sizes is read or reported, and a column is used only under a heading that we know."""

import pytest

from gemm.spec import BadValueError
from tests.importers.files import listed, sizes, workbook

ONE, OTHER = (1, 16, 96, 40, 1), (1, 8, 200, 96, 1)
NINE_TIMES = (1, 16, 96, 40, 9)


def notes(listing):
    return " ".join(listing["notes"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Op name  M   N   K   calls\nup       16  96  40  9", [NINE_TIMES]),
        ("Kernel id  M   N   K   calls\n7          16  96  40  9", [NINE_TIMES]),
        ("Layer name M N K count\nup 16 96 40 9", [NINE_TIMES]),
        ("M   N   K   batch  calls\n16  96  40         9", [NINE_TIMES]),
        ("M   N   K   batch size  calls\n16  96  40  2           9", [(2, 16, 96, 40, 9)]),
        ("M (rows)  N (cols)  K (depth)  time (ms)\n16        96        40         3", [ONE]),
        ("name     M   N    K   remark\nblock 2  16  96   40  very slow\n         8   200  96", [ONE, OTHER]),
        ("name  M  N  K  remark\nblock 2  16  96  40  ok", [ONE]),
        ("name M N K\nself attention 16 96 40", [ONE]),
        ("name  M   N    K\nup    16  96   40\nmuch_longer 8   200  96", [ONE, OTHER]),
        ("    M    N   K\n0  16   96  40\n1   8  200  96\n\n[2 rows x 3 columns]", [ONE, OTHER]),
        ("    name   M    N   K\n0  up 1  16   96  40\n1  down   8  200  96", [ONE, OTHER]),
        ("name     M   N   K\n#2 attn  16  96  40  # the first", [ONE]),
        ("name,M,N,K\n#2 attn,16,96,40\ndown,8,200,96 # last, and largest", [ONE, OTHER]),
        ("┏━━━━┳━━━━┳━━━━┓\n┃ M  ┃ N  ┃ K  ┃\n┡━━━━╇━━━━╇━━━━┩\n│ 16 │ 96 │ 40 │\n└────┴────┴────┘", [ONE]),
        ("M,N,K\n16,96,40\n\nK,N,M\n96,200,8", [ONE, OTHER]),
        ("# K N M count\n40 96 16 9", [NINE_TIMES]),
        ("#  M   N    K\n1  16  96   40\n2  8   200  96", [ONE, OTHER]),
        ("# MxKxN\n16x40x96", [ONE]),
        ("MxKxN\n16x40x96", [ONE]),
        ("layer,shape,count\nup,16x96x40,9", [NINE_TIMES]),
        ('layer,"Shape (M, K, N)"\nup,"(16, 40, 96)"', [ONE]),
        ("layer  shape         count\nup     16 x 96 x 40  9", [NINE_TIMES]),
        ("M=16 N=96 K=40\n8x200x96", [ONE, OTHER]),
        ("8,200,96\nup: M=16, N=96, K=40", [OTHER, ONE]),
        ("loading 3x224x224\nstep 1 of 2, 5 ms\ngemm(m=16, n=96, k=40)", [ONE]),
        ("up 16x96x40\nblock 2: 8X200X96", [ONE, OTHER]),
        ("My shapes\n16X96X40  # up\n8*200*96 // down", [ONE, OTHER]),
        ("up 16x96x40 count=9", [NINE_TIMES]),
        ("(16, 96, 40),\n(8, 200, 96)", [ONE, OTHER]),
        ('{"M": 16, "N": 96, "K": 40}', [ONE]),
        ('{"m": 16, "n": 96, "k": 40, "name": "# a"}\n\n{"m": 8, "n": 200, "k": 96}\n', [ONE, OTHER]),
        ('{"model": "a", "layers": [{"name": "up", "shape": [16, 96, 40]}]}', [ONE]),
        ('{"up": {"m": 16, "n": 96, "k": 40}}', [ONE]),
        ('["16x96x40", "8x200x96"]', [ONE, OTHER]),
    ],
)
def test_a_table_gives_its_shapes(text, expected):
    assert sizes(listed(text)) == expected


@pytest.mark.parametrize("heading", ["Frequency (MHz)", "calls (%)", "% calls", "B (bytes)", "Batch [ms]", "K (KB)"])
def test_a_column_of_another_quantity_is_named_and_not_used(heading):
    listing = listed(f"M,N,K,{heading},time\n16,96,40,1800,2.5")
    assert sizes(listing) == [ONE]
    assert listing["notes"] == [f"These columns were not used: {heading}, time."]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("M,N,K\n#8,200,96\n16,96,40", 2),
        ("name,M,N,K\nup,16,96,40\n# down,8,200,96", 3),
        ("8,200,96\nM,N,K\n16,96,40", 1),
        ("M,N,K\n16,96,40\n8x200x96", 3),
        ("16x96x40\n# 8x200x96", 2),
        ("M=16 N=96 K=40\nthen 8 by 200 by 96", 2),
        ("M,N,K\n0,1,1\n16,96,40\n0,2,2", 4),
    ],
)
def test_sizes_that_are_not_read_are_reported_by_line(text, line):
    listing = listed(text)
    assert sizes(listing) == [ONE]
    assert f"line {line}," in notes(listing)


def test_every_skipped_line_is_reported_however_many():
    listing = listed("M,N,K\n16,96,40\n" + "# 1,2,3\n" * 300)
    assert all(f"line {line}" in notes(listing) for line in range(3, 303))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("#REF!,96,40,1\n16,96,40,1", "line 1, column M: '#REF!'"),
        ("M   N     K\n16  #N/A  40", "line 2, column N: '#N/A'"),
        ("M   N   K   count\n16      40  9", "line 2, column N: it is empty"),
        ("name M N K\nblock 2 16 96 40", "line 2 does not line up"),
        ("name  M  N  K  count\nblock 2  16  96  40", "line 2 does not line up"),
        ("name,M,N,K,remark\nblock,2,16,96,40,ok", "line 2 has 6 cells"),
        ("M,N,depth\n16,96,40", "no heading K"),
        ("M,16,8\nN,96,200\nK,40,96", "turn the table"),
        ("up,16,96,40", "add the headings"),
        ("name,shape\nup,16x96", "line 2: '16x96' is not 3 sizes"),
        ("16x96x40 8x200x96", "line 1"),
        ("M=1 N=2 K=3 M=4 N=5 K=6", "line 1 gives M twice"),
        ('{"m": 16, "n": 96}', "has no K"),
        ('{"m": 1, "n": 2, "k": 3}\n{"m": 1, "n": 2, "k": 3,}', "line 2 is not valid JSON"),
        ('{"m": 1.024, "n": 2, "k": 3}', "column M: '1.024"),
    ],
)
def test_a_refusal_gives_the_true_cause(content, cause):
    with pytest.raises(BadValueError, match=cause):
        listed(content)


def test_a_formula_that_was_never_computed_is_not_an_empty_cell():
    with pytest.raises(BadValueError, match=r"row 2, column count: '=3\*3'"):
        listed(workbook(["M", "N", "K", "count"], [16, 96, 40, "=3*3"]))


def test_a_kind_of_layer_is_not_a_type_of_number():
    assert listed("type,M,N,K\nattention,16,96,40")["shapes"][0]["types"] == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
def test_names_and_signs_survive_each_encoding(encoding):
    [shape] = listed("größe 16×96×40\n".encode(encoding))["shapes"]
    assert (shape["names"], shape["n"]) == (["größe"], 96)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x1c\0\0\0TFL3" + bytes(range(200)), "TensorFlow Lite model.*convert it to ONNX"),
        (b"PK\3\4" + bytes(26) + b"archive/data.pkl", "PyTorch checkpoint.*config.json"),
        (b"\x1f\x8b\x08" + bytes(range(200)), "unpack it"),
        (b"\xd0\xcf\x11\xe0" + bytes(200), "save the table as .xlsx"),
        (bytes(range(256)) * 40, "binary, and of no known format"),
        (bytes(5000), "binary, and of no known format"),
    ],
    ids=["tflite", "torch", "gzip", "xls", "weights", "zeros"],
)
def test_a_binary_file_is_named_with_what_to_do(content, cause):
    with pytest.raises(BadValueError, match=cause):
        listed(content)

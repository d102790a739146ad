import pytest

from gemmtune.importers import MissingDimensionsError
from tests.importers.files import TABLE, listed, sizes, workbook

EXPECTED = [(1, 128, 3072, 768, 12), (2, 1, 50257, 768, 1)]

SAVED_AS = {
    "plain": TABLE,
    "semicolons and CRLF": TABLE.replace(",", ";").replace("\n", "\r\n"),
    "tabs in UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": TABLE.encode("utf-16-le"),
    "a byte order mark": TABLE.encode("utf-8-sig"),
    "a Windows code page": TABLE.replace("up", "größe").encode("cp1252"),
    "aligned columns": TABLE.replace(",", "    "),
    "Markdown": "| M | **N** | K (depth) | Batch | calls |\n|--:|--|--|-|-|\n|128|3072|768||12|\n|1|50257|768|2|1|",
    "a title, units and a total": "Shapes\n\n"
    + TABLE.replace("count\n", "count\n,rows,cols,depth\n")
    + "Total,129,1,1",
    "another order": "count,K,N,M,batch\n12,768,3072,128,1\n1,768,50257,1,2",
    "thousands commas": TABLE.replace("3072", '"3,072"').replace("50257", '"50,257"'),
    "thousands points": TABLE.replace(",", ";").replace("3072", "3.072").replace("50257", "50 257,0"),
    "floats": TABLE.replace("128", "1.28E+02").replace("768", "768.0"),
    "a fence and a comment": f"```csv\n# from the profiler\n{TABLE}# the end\n```",
    "a name like a benchdnn problem": TABLE.replace("up", "2x3:3x4"),
    "keys": "M=128 N=3072 K=768 count=12\nm: 1, n: 50257, k: 768, batch: 2",
    "JSON": [{"m": 128, "n": 3072, "k": 768, "count": 12}, {"M": 1, "N": 50257, "K": 768, "batch": 2}],
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form):
    assert sizes(listed(SAVED_AS[form])) == EXPECTED


def test_a_workbook():
    book = workbook(["Model"], [], ["M", "N", "K", "Batch", "Count"], [128, 3072.0, 768, None, 12], [1, 50257, 768, 2])
    assert sizes(listed(book)) == EXPECTED


@pytest.mark.parametrize(
    "text", ["2,3,4\n5,6,7", "2 3 4\n5 6 7", "2x3x4\n5 × 6 × 7", "# M N K\n2;3;4\n5;6;7", "[[2,3,4],[5,6,7]]"]
)
def test_bare_rows_are_m_n_k_and_say_so(text):
    listing = listed(text)
    assert sizes(listing) == [(1, 2, 3, 4, 1), (1, 5, 6, 7, 1)]
    assert "no headings" in listing["notes"][0]


def test_compute_librarys_batch_comes_last_and_has_its_own_matrices():
    [shape] = listed("10,20,30,3")["shapes"]
    assert [shape[key] for key in ("m", "n", "k", "batch", "b_matrices")] == [10, 20, 30, 3, 3]


def test_equal_rows_are_merged_and_keep_their_names():
    listing = listed("layer,m,n,k,dtype\nq,1,2,3,s8\nk,1,2,3,int8\nq,1,2,3,int8\nv,1,2,3,fp16")
    assert [(s["count"], s["names"], s["share"]) for s in listing["shapes"]] == [
        (3, ["q", "k"], 0.75),
        (1, ["v"], 0.25),
    ]
    assert "float16 are timed as int8" in listing["notes"][0]


def test_symbolic_sizes_are_asked_for_together():
    table = "m,n,k\ntokens,width,8\ntokens,4,4"
    with pytest.raises(MissingDimensionsError) as raised:
        listed(table)
    assert raised.value.names == ["tokens", "width"]
    listing = listed(table, tokens=5, width=6, typo=1)
    assert sizes(listing) == [(1, 5, 6, 8, 1), (1, 5, 4, 4, 1)]
    assert listing["notes"] == ["The file has no use for typo."]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("NaN;2;3", "line 3, column M: 'NaN'"),
        ("#N/A;2;3", "line 3, column M: '#N/A'"),
        (";2;3", "line 3, column M: it is empty"),
        ("1;2.5;3", "line 3, column N: '2.5'"),
        ("1;2;-3", "line 3, column K: '-3'"),
        ("1.000;2;3", "could be 1 or 1000"),
        ("1;2;3;4", "line 3 has 4 cells"),
        ("1;2;1e30", "line 3: k"),
        ('"1;2;3\n4;5;6\n7;8;9\n', "line 3: a quote is not closed"),
    ],
)
def test_a_bad_row_is_refused_by_line(rows, message):
    with pytest.raises(ValueError, match=message):
        listed(f"M;N;K\n1;1;1\n{rows}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("M,N,K", "no matrix product"),
        ("rows,cols,depth\n1,2,3", "no known format"),
        ("M,N,K,m\n1,2,3,4", "two columns are headed m"),
        ("1,2,3\n1,024,2,3", "line 2 has 4 cells"),
        (b"PK\3\4 and no more", "not a workbook"),
        ("version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("[" * 2 + "1," + "[" * 100_000, "nested too deeply"),
    ],
)
def test_other_files_are_refused_with_the_cause(content, message):
    with pytest.raises(ValueError, match=message):
        listed(content)


def test_control_characters_leave_a_name():
    assert listed('name,m,n,k\n"\x1b[31ma\x07\nb",1,2,3')["shapes"][0]["names"] == ["a  b"]

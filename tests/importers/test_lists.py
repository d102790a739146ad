import pytest

from gemmtune.importers import MissingDimensionsError
from tests.importers import files
from tests.importers.files import listed, sizes, steps


def test_benchdnn_options_hold_until_reset():
    listing = listed(files.BENCHDNN)
    assert sizes(listing) == [(1, 16, 48, 32, 24), (5, 16, 8, 32, 1), (3, 6, 9, 7, 1), (1, 4, 10, 48, 1)]
    first, shared, broadcast, _ = listing["shapes"]
    assert first["names"] == ["first:layer #1"]
    assert first["quant"] == {"a_scale": 0.25, "b_scale": "per_column", "c_scale": 2, "a_zero_point": 3}
    assert (shared["types"], shared["b_matrices"], steps(shared)) == (
        {"a": "uint8", "b": "int8", "c": "int8"},
        1,
        "relu",
    )
    assert (broadcast["types"]["b"], broadcast["b_matrices"], broadcast["quant"]) == ("float32", 3, None)


def test_benchdnn_does_not_follow_an_include(tmp_path):
    (tmp_path / "more").write_text("7x7:7x7")
    listing = listed(f"2x3:3x4\n--batch={tmp_path}/more\n2x3:5x4\n0x3:3x4")
    assert sizes(listing) == [(1, 2, 4, 3, 1)]
    assert [entry["where"] for entry in listing["not_covered"]] == ["line 2", "line 3", "line 4"]


def test_a_onednn_log():
    listing = listed(files.ONEDNN_LOG)
    assert sizes(listing) == [(1, 4, 16, 8, 2), (1, 2, 6, 60, 1), (2, 16, 8, 27, 1)]
    first = listing["shapes"][0]
    assert (first["logged_s"], first["order"], steps(first)) == (0.002, [0, 1], "addf+gelu")
    assert first["quant"] == {"a_scale": "per_tensor", "b_scale": "per_column"}
    [depthwise] = listing["not_covered"]
    assert (depthwise["where"], depthwise["macs"]) == ("line 8", 16 * 8 * 9)
    assert depthwise["share"] + sum(shape["share"] for shape in listing["shapes"]) == pytest.approx(1)


def test_a_log_that_ends_in_mid_line_does_not_give_a_shorter_size():
    listing = listed(files.ONEDNN_LOG + "onednn_verbose,exec,cpu,matmul,ref,undef,,,,4x8:8x1")
    assert sizes(listing) == sizes(listed(files.ONEDNN_LOG))
    assert "cut short" in listing["not_covered"][-1]["reason"]


def test_onednns_run_time_size_is_asked_for():
    log = "dnnl_verbose,1690.5,exec,cpu,matmul,gemm:jit,undef,src_s8::blocked:ab:f0,,,m-9223372036854775808n3k4,0.1"
    with pytest.raises(MissingDimensionsError, match="value for m"):
        listed(log)
    assert sizes(listed(log, m=2)) == [(1, 2, 3, 4, 1)]


def test_a_long_log_keeps_its_counts_and_drops_its_order():
    [shape] = listed("onednn_verbose,exec,cpu,matmul,ref,undef,,,,4x8:8x2,1\n" * 20_001)["shapes"]
    assert (shape["count"], shape["order"]) == (20_001, None)


def test_tunableop_is_column_major():
    listing = listed(files.TUNABLEOP)
    assert sizes(listing) == [(1, 7, 40, 110, 1), (12, 50, 64, 30, 1), (1, 2, 8, 4, 1)]
    assert [(s["types"]["b"], s["logged_s"], steps(s)) for s in listing["shapes"]] == [
        ("float16", None, ""), ("float32", None, ""), ("bfloat16", 0.0025, "addf"),
    ]  # fmt: skip


def test_ggmls_first_operand_is_the_weight():
    listing = listed(files.BACKEND_OPS)
    assert sizes(listing) == [(12, 2, 16, 256, 1), (1, 1, 8, 4, 1)]
    assert (listing["shapes"][0]["b_matrices"], listing["shapes"][0]["types"]["b"]) == (6, "q4_0")
    assert [(entry["where"], entry["macs"]) for entry in listing["not_covered"]] == [("line 2", 2 * 512 * 256)]


def test_hexagon_logs_old_new_and_fused():
    listing = listed(files.HEXAGON_LOG)
    assert sizes(listing) == [(1, 3, 256, 64, 1), (1, 1, 32, 64, 2), (1, 1, 128, 64, 1), (4, 5, 6, 8, 1)]
    assert (listing["shapes"][1]["names"], steps(listing["shapes"][3])) == (["k", "v"], "addf")


def test_a_hexagon_profile_alone_gives_times():
    [shape] = listed(files.HEXAGON_LOG.splitlines()[-1])["shapes"]
    assert shape["logged_s"] == pytest.approx(7e-6)

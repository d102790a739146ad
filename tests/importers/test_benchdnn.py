"""What benchdnn prints, and the older forms of its options and of oneDNN's log."""

import pytest

from tests.importers.files import listed, sizes, steps

RUN = """\
run: --matmul --dt=s8:s8:s32 3x20:20x12_n"up"
0:PASSED (1 ms) __REPRO: --matmul --dt=s8:s8:s32 3x20:20x12_n"up"
[   7][DST][0:7] exp_f32: 1 exp: 1 got: 2 diff: 1 rdiff: 1
1:FAILED (errors:1 total:30) (2 ms) __REPRO: --matmul 5x9:9x6
2:PASSED __REPRO: --binary 4x4:4x4
===========================================================
= Failed cases summary (--summary=no-failures to disable) =
1:FAILED (errors:1 total:30) (2 ms) __REPRO: --matmul 5x9:9x6
tests:3 passed:2 skipped:0 mistrusted:0 unimplemented:0 invalid_arguments:0 failed:1 listed:0
total: 0.01s; fill: 0.00s (10%);
"""


def test_each_case_of_a_run_has_its_own_options_and_is_counted_once():
    listing = listed(RUN)
    assert sizes(listing) == [(1, 3, 12, 20, 1), (1, 5, 6, 9, 1)]
    assert [shape["types"]["b"] for shape in listing["shapes"]] == ["int8", "float32"]
    assert [(entry["where"], entry["what"]) for entry in listing["not_covered"]] == [("line 5", "--binary 4x4:4x4")]
    assert [shape["count"] for shape in listed(RUN + RUN)["shapes"]] == [2, 2]


@pytest.mark.parametrize(
    "text",
    [
        "Output template: perf,%engine%,%impl%,%name%,%prb%,%Gops%,%-time%,%0time%\n"
        '0:PASSED __REPRO: --mode=CP --ip --dt=u8:s8:f32 mb3ic20oc12n"up"\n'
        'perf,cpu,gemm:jit,"up",--mode=CP --ip --dt=u8:s8:f32 mb3ic20oc12n"up",0.1,1.5,2\n'
        "total perf: min(ms):1.5 avg(ms):2",
        "Template entries: perf,%engine%,%name%,%prb%,%0time%\nperf,engine,name,prb,avg_time\n"
        'perf,cpu,"""up""","--mode=P --matmul --dt=u8:s8:f32 3x20:20x12n""up""",2',
        "Output template: perf,%engine%,%name%,%desc%,%0time%\nperf,cpu,up,--ip --cfg=u8s8f32 mb3ic20oc12nup,2",
        "Output template: perf,%engine%,%sdt%,%DESC%,%0time%\nperf,cpu,u8:s8:f32,3x20:20x12_nup,2",
    ],
)
def test_the_performance_mode_gives_times(text):
    listing = listed(text)
    [shape] = listing["shapes"]
    assert (sizes(listing), shape["names"], shape["logged_s"]) == ([(1, 3, 12, 20, 1)], ["up"], 0.002)
    assert (shape["types"], listing["not_covered"]) == ({"a": "uint8", "b": "int8", "c": "float32"}, [])


def test_a_command_line_with_older_options():
    listing = listed(
        "$ ./benchdnn --ip --cfg=u8s8s32u8 --mb=7 --attr=\"post_ops='relu'\" mb2ic20oc12 --dir=BWD_D ic4oc4"
    )
    [shape] = listing["shapes"]
    assert (sizes(listing), shape["types"]["c"], steps(shape)) == ([(1, 7, 12, 20, 1)], "uint8", "relu")
    assert [entry["what"] for entry in listing["not_covered"]] == ["--ip BWD_D ic4oc4"]


def test_older_logs():
    listing = listed(
        "dnnl_verbose,exec,cpu,matmul,ref,undef,src_u8::blocked:ab:f0 wei_s8::blocked:ab:f0 dst_f32::blocked:ab:f0,"
        "oscale:2;zero_points:'src:0:3_wei:0:2';post_ops:'sum;eltwise_relu;';,,m3n12k20,0.5\n"
        "mkldnn_verbose,exec,inner_product,gemm:blas,forward_inference,fsrc:nc fwei:oi fbia:x fdst:nc,,mb5ic9oc6,0.5"
    )
    assert sizes(listing) == [(1, 3, 12, 20, 1), (1, 5, 6, 9, 1)]
    first = listing["shapes"][0]
    assert (steps(first), first["quant"]["b_scale"]) == ("addf+relu", "per_column")
    assert {"a_zero_point", "b_zero_point"} <= first["quant"].keys()

import numpy as np
import pytest

from gemm.spec import BadValueError
from gemmtune.exporting.sources import read_source
from gemmtune.importers import Shape
from gemmtune.importers.shapes import stand_in_notes
from gemmtune.schemas.export import ExportRequest
from gemmtune.schemas.shape_workload import ShapeWorkload, workload_of
from gemmtune.tasks import run_task
from gemmtune.tasks.control import Control
from gemmtune.tasks.model.layer import Layer

NBITS = {"bits": 4, "size": 32, "zero_points": True}


def shape(b, a="float32", c="float32", k=256, **fields):
    return Shape(m=2, n=32, k=k, types={"a": a, "b": b, "c": c}, **fields)


@pytest.mark.parametrize(
    ("given", "asked", "a_dtype", "encoding"),
    [
        (shape("q4_k", epilogue=[{"op": "silu"}]), {}, "float32", "Q4_K"),
        (shape("int4 in blocks of 32", "float16", blocks=NBITS, bias=True), {}, "float16", "nbits4-32zh"),
        (shape("float16 or q4_k or q5_0"), {}, "float32", "Q4_K"),
        (shape("q4_k or q5_0", k=96), {}, "float32", "Q5_0"),
        (shape("q3_k"), {}, "float32", "int8"),
        (shape("float16"), {}, "int8", "int8"),
        (shape("float16"), {"a_dtype": "float32"}, "float32", "int8"),
        (shape("float16"), {"b_dtype": "q4_0"}, "float32", "Q4_0"),
        (shape("q4_k"), {"quant": {"a_scale": 1, "b_scale": 1, "c_scale": 99}}, "int8", "int8"),
        (shape("uint8", "uint8", "uint8", quant={"b_zero_point": "per_column", "c_scale": 1}), {}, "uint8", "uint8"),
    ],
)
def test_the_workload_found_without_arrays_is_the_one_that_runs(given, asked, a_dtype, encoding):
    form = ShapeWorkload.of(given, **asked)
    workload, layer = form.workload(given.problem, threads=1, cold=True), Layer(given, form, 1)
    assert (workload.a_dtype, workload.encoding.name) == (a_dtype, encoding)
    assert workload == layer.op.workload(given.m, 1, layer.a.dtype, cold=True)
    assert layer.a.dtype == np.dtype(a_dtype)


def test_only_a_type_that_is_stood_in_for_is_noted():
    notes = stand_in_notes([shape(name) for name in ("q4_k", "int8", "float16", "q3_k", "q6_k or q4_k")])
    assert [note.partition(":")[0] for note in notes] == [
        "Weights in q6_k or q4_k are timed as Q6_K",
        "Weights in float16, q3_k are timed as int8",
    ]


def test_a_shape_that_cannot_run_is_refused():
    with pytest.raises(BadValueError, match="head_dim"):
        workload_of(shape("q4_0", epilogue=[{"op": "rope", "head_dim": 24}]))


def test_a_model_is_tuned_and_exported_in_its_own_types(monkeypatch):
    monkeypatch.setattr("gemmtune.tasks.model.allowance.LEAST_LIMIT_S", 120)  # time to compile on a busy machine
    shapes = [shape("q4_k", count=2), shape("q8_0"), shape("float16")]
    payload = {"shapes": [each.model_dump() for each in shapes], "budget_s": 0.5, "threads": 1}
    result = run_task("tune_model", payload, Control())
    assert [each["workload"]["b_dtype"] for each in result["shapes"]] == ["Q4_K", "Q8_0", "int8"]
    assert [note for note in result["notes"] if "timed as" in note] == stand_in_notes(shapes[2:])
    assert result["passes"][0]["weight_bytes"] == 32 * (2 * 148 + 8 * 34 + 256)
    entries = read_source(ExportRequest(tuning=result), None).entries
    assert [entry.wanted.workload for entry in entries] == [workload_of(each) for each in shapes]

import io
import json
import sys
import zipfile

import numpy as np
import onnx
import pytest

from gemm.adapters.onnx import LIBRARY, MODEL
from gemmtune.cli import main
from tests.live import serve

from .conftest import in_haste
from .models import PATTERNS, N, inputs, run, session_of

BODY = PATTERNS["residual"].model.SerializeToString()


def test_the_command_writes_both_files_and_reports(tmp_path, capsys):
    (tmp_path / "in.onnx").write_bytes(BODY)
    words = ["optimize", str(tmp_path / "in.onnx"), "-o", str(tmp_path / "out"), "--budget", "0", "--keep-slower"]
    with in_haste():
        assert main([*words, "--dim", "tokens=7"]) == 0
        text = capsys.readouterr().out
        np.savez(tmp_path / "real.npz", **inputs(3, 4))
        assert main([*words, "--inputs", str(tmp_path / "real.npz"), "--json"]) == 0  # into the same folder
        report = json.loads(capsys.readouterr().out)
    for part in ("Taken: 1 product", "addf+addf", "x [1, 7, 64]", "assuming batch=1", "95% intervals", LIBRARY):
        assert part in text
    assert (
        report["inputs"]["residual"] == [3, 4, N]
        and report["differences"][0]["relative"] < 1e-5
        and not report["notes"]
    )
    assert run(session_of(tmp_path / "out" / MODEL, tmp_path / "out" / LIBRARY), inputs())["y"].shape == (2, 5, N)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budget", "-1"], "budget_s"),
        (["--cpu", "graviton9"], "not a preset"),
        (["--dim", "tokens=1,2"], "takes one value"),
        (["--inputs", __file__], "numpy.savez"),
        ([], "cannot be read"),
    ],
)
def test_the_command_refuses(tmp_path, capsys, flags, message):
    assert main(["optimize", str(tmp_path / "absent.onnx"), "-o", str(tmp_path / "out"), *flags]) == 2
    assert message in capsys.readouterr().err


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_job_takes_a_zip_gives_its_files_and_deletes_them(service, tmp_path):
    onnx.save(PATTERNS["residual"].model, tmp_path / "m.onnx", save_as_external_data=True, location="m.bin")
    np.savez(tmp_path / "inputs.npz", **inputs())
    body = zipped({f"folder/{path.name}": path.read_bytes() for path in tmp_path.iterdir()})
    reply = service.post("/v1/optimize?budget_s=0&keep_slower=true&threads=1&filename=m.zip", content=body)
    assert reply.status_code == 202, reply.text
    job = service.wait(reply.json()["id"])
    assert (job["state"], job["kind"], job["model"]) == ("done", "optimize", "m.zip"), job["error"]
    assert job["result"]["taken"][0]["steps"] == ["addf+addf"] and job["result"]["inputs"]["x"][:2] == [2, 5]

    zipfile.ZipFile(io.BytesIO(service.get(f"/v1/jobs/{job['id']}/files").content)).extractall(tmp_path / "out")
    got = run(session_of(tmp_path / "out" / MODEL, tmp_path / "out" / LIBRARY), inputs())
    np.testing.assert_allclose(got["y"], run(session_of(BODY), inputs())["y"], atol=2e-5)
    folder = service.home / "models" / job["request"]["folder"]
    assert folder.exists()
    service.delete(f"/v1/jobs/{job['id']}")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"a text", "not an ONNX model"),
        (b"PK, and no more", "cannot be read"),
        (zipped({"a.txt": ""}), "0 .onnx files"),
    ],
    ids=["text", "damaged zip", "no model"],
)
def test_a_job_with_no_model_fails_and_has_no_files(service, body, message):
    job = service.wait(service.post("/v1/optimize", content=body).json()["id"])
    assert job["state"] == "failed" and message in job["error"]
    assert "failed" in service.refused(f"/v1/jobs/{job['id']}/files", status=409)


@pytest.mark.parametrize(
    ("query", "body", "field"),
    [
        ("cpu=graviton9", BODY, "cpu"),
        ("budget_s=80000", BODY, "budget_s"),
        ("dim=tokens=1,2", BODY, "dim"),
        ("", b"", "body"),
    ],
    ids=["cpu", "budget", "dim", "empty"],
)
def test_the_route_refuses_and_keeps_nothing(service, query, body, field):
    before = set(service.home.glob("models/*"))
    reply = service.post(f"/v1/optimize?{query}", content=body)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field), reply.text
    assert set(service.home.glob("models/*")) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_model_that_asks_for_more_memory_than_the_limit_is_not_run():
    hungry = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[1] x) => (float[1] y) '
        "<int64[1] size = {500000000}> { wide = Expand(x, size) y = ReduceSum(wide) }"
    )
    with serve(max_memory_bytes="512MiB") as service:
        job = service.wait(
            service.post("/v1/optimize?budget_s=0&threads=1", content=hungry.SerializeToString()).json()["id"]
        )
    assert any("Nothing was compared" in note and "alloc" in note for note in job["result"]["notes"])

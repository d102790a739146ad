"""Follows each page from top to bottom, in a folder of its own, as a reader would.

Budgets are cut, and a tiny config stands in for the model on the Hub. Commands that serve, and the race, are only
parsed. Other programs (pip, make, docker, cc) are left to .ci/run, and the C program to tests/export.
"""

import contextlib
import importlib.util
import io
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from gemmtune import cli
from tests.docs.manual import PAGES, examples, name_of
from tests.live import serve
from tests.support import require

HUB_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = {
    "model_type": "llama", "hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 1,
    "num_hidden_layers": 1, "vocab_size": 64,
}  # fmt: skip
MODEL = """
<ir_version: 9, opset_import: ["": 17]>
model (float[batch_size, sequence_length, 64] x) => (float[batch_size, sequence_length, 64] y)
<float w_scale = {0.01}> {
    a, a_scale, a_zero = DynamicQuantizeLinear(x)
    sums = MatMulInteger(a, w, a_zero)
    floats = Cast<to = 1>(sums)
    scale = Mul(a_scale, w_scale)
    y = Mul(floats, scale)
}
"""
ONLY_PARSED = ("serve", "worker", "race")
# A tuning must have time to be stored. The tiny model must be taken, and the gate must pass, whatever the noise.
ADDED_FLAGS = {
    "tune": ["--budget", "1"],
    "run": ["--budget", "0.02"],
    "optimize": ["--budget", "0", "--keep-slower"],
    "compare": ["--tolerance", "0.9"],
}


@pytest.fixture
def folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home = tmp_path_factory.getbasetemp() / "readers-home"  # pages share its code, and other tests miss its winners
    monkeypatch.setenv("GEMMTUNE_HOME", str(home))
    Path("config.json").write_text(json.dumps(CONFIG))
    model = onnx.parser.parse_model(MODEL)
    weights = np.random.default_rng(0).integers(-64, 64, (64, 64), np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, "model.onnx")


def run_gemmtune(line):
    words = shlex.split(line.replace(HUB_NAME, "config.json"), comments=True)[1:]
    words, (redirect, file) = (words[:-2], words[-2:]) if {">", ">>"} & set(words) else (words, ("", ""))
    cli._parser(words[0]).parse_args(words)
    if words[0] in ONLY_PARSED:
        return ""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert cli.main([*words, *ADDED_FLAGS.get(words[0], ())]) == 0, line
    if redirect:
        with Path(file).open("a" if redirect == ">>" else "w") as stream:
            stream.write(output.getvalue())
    return output.getvalue()


def run_curl(line, service):
    for program in {"curl", "jq"} & set(line.split()):
        require(shutil.which(program), program)
    needs_fleet = "/v1/tune" in line and '"cpu"' in line
    line = line.replace("localhost:8000", service.url).replace("curl ", "curl -sS --noproxy '*' --fail-with-body ")
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, check=False)
    if needs_fleet:
        assert [error["field"] for error in json.loads(done.stdout)["errors"]] == ["cpu"]
        return
    assert done.returncode == 0, (line, done.stdout, done.stderr)
    if "/v1/tune" in line:
        job = json.loads(done.stdout)["id"]
        service.post(f"/v1/jobs/{job}/cancel")
        assert service.wait(job)["state"] != "failed"


def assert_shown(shown, printed):
    rows = [row.split() for row in printed.splitlines()]
    for row in shown.splitlines():
        assert row.split() in rows, printed


@pytest.fixture(scope="module")
def own_service():
    with serve() as live:
        yield live


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name_of)
def test_the_examples_run(page, folder, request):
    names = {}
    for language, text, shown in examples(page):
        if language == "python":
            if "import torch" in text:
                require(importlib.util.find_spec("torch"), "PyTorch")
            exec(compile(text, name_of(page), "exec"), names)
        elif text.startswith("gemmtune "):
            printed = run_gemmtune(text)
            if text.startswith("gemmtune plan") and HUB_NAME not in text:  # the same on every machine
                assert_shown(shown, printed)
        elif "localhost:8000" in text:
            run_curl(text, request.getfixturevalue("own_service"))

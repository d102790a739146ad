"""Writes files/ with release 92cb94f, on an x86-64 machine with AVX2. Nothing there is edited by hand.

Copy this folder into the tests/ of a checkout of that release, install that checkout, and run there:

    python -m tests.released.record
"""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import gemm
from gemm.codegen import GENERATOR_VERSION
from tests import live
from tests.released import cases, surface

RELEASED_GENERATOR = "d97cc8c02855"
FILES = cases.FILES


def command(*words):
    return subprocess.run([sys.executable, "-m", "gemmtune", *words], check=True, stdout=subprocess.PIPE).stdout


def write_surface(name, owners):
    """A line for each owner."""
    plain = {owner: {kind: sorted(facts) for kind, facts in owners[owner].items()} for owner in sorted(owners)}
    lines = [f"{json.dumps(owner)}: {json.dumps(facts)}" for owner, facts in plain.items()]
    (FILES / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_bundles(scratch):
    for name in cases.BUNDLES:
        command(*cases.export_words(name, scratch / name), "--cpu", "graviton2")
        if name == "layer":
            shutil.copytree(scratch / name, FILES / "bundle")
        else:
            shutil.copy(scratch / name / f"{name}.h", FILES)


def write_weights():
    for name, (isa, b) in cases.PACKED.items():
        os.environ["GEMMTUNE_ISA"] = isa
        gemm.MatMul(b, gemm.Accumulate()).weights.save(FILES / name)


def write_records(home):
    (FILES / "records").mkdir()
    for name, (m, *_) in cases.TUNED.items():
        result = cases.tuned_op(name).tune(m, 1.5)
        shutil.copy(home / "records" / f"{result.record_id}.json", FILES / "records" / f"{name}.json")
    (FILES / "records-export.json").write_bytes(command("records", "export"))


def write_service(home):
    """A home with weights, a run and a job, and the replies that the release gave about them."""
    with live.serve(home=home) as service:
        weights = service.ok("/v1/pack", {"b": live.tensor(cases.B), "bias": cases.BIAS.tolist(), "label": "layer"})
        run = service.ok("/v1/run", {"m": 6, "n": 40, "k": 48, "threads": 1, "budget_s": 0.01, "label": "first"})
        job = service.ok("/v1/tune", {"m": 9, "n": 40, "k": 48, "threads": 1, "budget_s": 1, "label": "tuned"})
        assert service.wait(job["id"])["state"] == "done"
        paths = [f"/v1/weights/{weights['id']}", f"/v1/runs/{run['id']}", f"/v1/jobs/{job['id']}"]
        (FILES / "replies.json").write_text(json.dumps({path: service.ok(path) for path in paths}) + "\n")
        write_surface("routes", surface.routes(service.ok("/openapi.json")))
    kept = FILES / "home"
    shutil.copytree(home / "weights", kept / "weights")
    with contextlib.closing(sqlite3.connect(home / "service.sqlite3")) as database:
        database.execute("VACUUM INTO ?", [str(kept / "service.sqlite3")])
    code = min(home.glob("code/*/*.code"), key=lambda path: path.stat().st_size)
    (kept / code.parent.relative_to(home)).mkdir(parents=True)
    shutil.copy(code, kept / code.relative_to(home))


def hide_host_name(scratch):
    """From the processes that are started after this."""
    (scratch / "sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'released'\n")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(scratch), os.environ.get("PYTHONPATH", "")])


def main():
    assert GENERATOR_VERSION == RELEASED_GENERATOR, f"{gemm.__file__} is not the release's"
    shutil.rmtree(FILES, ignore_errors=True)
    FILES.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["GEMMTUNE_HOME"] = str(scratch / "library")
        hide_host_name(scratch)
        write_surface("library", surface.library())
        write_surface("commands", surface.commands())
        write_bundles(scratch)
        write_weights()
        os.environ["GEMMTUNE_ISA"] = "portable"  # every host has its kernels
        write_records(scratch / "library")
        write_service(scratch / "service")


if __name__ == "__main__":
    main()

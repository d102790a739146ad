"""A program that was written against the release works unchanged."""

import json
import shutil
import subprocess

import pytest

from tests.released import cases, surface
from tests.released.cases import FILES
from tests.support import require


def released(name):
    return json.loads((FILES / f"{name}.json").read_text())


def test_library():
    assert surface.breaks(released("library"), surface.library()) == []


def test_commands():
    assert surface.breaks(released("commands"), surface.commands()) == []


def test_routes(service):
    assert surface.breaks(released("routes"), surface.routes(service.ok("/openapi.json"))) == []


@pytest.mark.parametrize("name", ["sums", "fused"])
def test_header(name, command, tmp_path):
    command(*cases.export_words(name, tmp_path), "--cpu", "graviton2")
    then, now = (surface.header((folder / f"{name}.h").read_text()) for folder in (FILES, tmp_path))
    assert surface.breaks(then, now) == []


def test_the_releases_c_program_runs_on_todays_bundle(command, tmp_path):
    command(*cases.export_words("layer", tmp_path))
    folders = (FILES / "bundle", tmp_path)
    assert surface.breaks(*(surface.header((folder / "layer.h").read_text()) for folder in folders)) == []
    manifests = (json.loads((folder / "manifest.json").read_text()) for folder in folders)
    assert surface.breaks(*map(surface.document, manifests)) == []
    require(shutil.which("make") and shutil.which("cc"), "a C compiler")
    for name in ("example.c", "example.h"):
        shutil.copy(FILES / "bundle" / name, tmp_path)
    subprocess.run(["make", "check", "CFLAGS=-O0"], cwd=tmp_path, check=True)
    assert (tmp_path / "liblayer.a").exists()


def test_a_break_is_seen():
    today = released("library")
    today["MatMul"]["offers"].remove("bind")
    today["gemm.MatMul()"]["demands"].append("bias")
    lost = surface.breaks(released("library"), today)
    assert lost == ["MatMul no longer offers bind", "gemm.MatMul() now demands bias"]

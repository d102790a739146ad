"""A user with no HOME and no passwd entry, as in many containers."""

import json
import os
import pwd

import numpy as np
import pytest

import gemm
from gemm.files import NO_HOME, home
from gemmtune.cli import main


@pytest.fixture(autouse=True)
def _homeless(monkeypatch):
    for name in ("HOME", "GEMMTUNE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert home() == NO_HOME


def test_the_library_compiles_and_tunes_in_the_process():
    op = gemm.MatMul(np.ones((19, 23), np.int8), gemm.Accumulate(), threads=1, plan={"pack_a": True})
    assert (op(np.ones((3, 19), np.int8)) == 19).all()
    assert gemm.elementwise("floorf", np.full((3, 5), 1.5, np.float32)[:, ::2]).sum() == 9
    with pytest.warns(RuntimeWarning, match="could not be stored.*GEMMTUNE_HOME"):
        result = gemm.MatMul(op.weights, op.stage, threads=1).tune(3, 0.5)
    assert result.record_id is None


def test_a_command_goes_on_and_says_that_nothing_is_kept(capsys):
    assert main(["run", "3x23x19", "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["verified"] and "nothing is kept" in output.err
    assert "GEMMTUNE_HOME" not in os.environ

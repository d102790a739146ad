import pytest

from gemm.tune import Timing
from gemmtune.cli import main


@pytest.mark.parametrize(("samples", "said"), [(1, "1 sample, so no interval"), (5, "too few"), (6, "95%")])
def test_a_run_gives_an_interval_only_from_enough_samples(monkeypatch, capsys, samples, said):
    monkeypatch.setattr(Timing, "of", classmethod(lambda cls, seconds: cls(2e-3, 1e-3, 3e-3, samples)))
    assert main(["run", "1x16x8", "--threads", "1", "--budget", "0.01"]) == 0
    [median] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("median")]
    assert said in median and ("95%" in median) == (samples == 6)

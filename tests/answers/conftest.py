import pytest

from gemmtune.cli import main


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this test's folder, which is also its home."""
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        got = main([str(word) for word in words])
        output = capsys.readouterr()
        assert got == status, output
        return output.out + output.err

    return call

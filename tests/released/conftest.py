import pytest

from gemmtune.cli import main


@pytest.fixture
def command(capsys):
    def call(*words):
        status = main([str(word) for word in words])
        output = capsys.readouterr()
        assert status == 0, output.err
        return output.out

    return call

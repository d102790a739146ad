import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_every_seed_is_accepted(name):
    """A fuzzer that starts from refused inputs only tries the refusals."""
    assert all(TARGETS[name].run(seed) is not None for seed in TARGETS[name].seed_bytes())

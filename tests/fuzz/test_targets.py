import pytest

from tests.fuzz.targets import TARGETS, seed_bytes


@pytest.mark.parametrize("name", TARGETS)
def test_every_seed_is_accepted(name):
    """A fuzzer that starts from refused inputs only tries the refusals."""
    assert all(TARGETS[name].run(seed) is not None for seed in seed_bytes(name))

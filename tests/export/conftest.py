import pytest

from tests.export.targets import TARGETS
from tests.support import require


@pytest.fixture(scope="session")
def target_named():
    def find(name):
        require(not TARGETS[name].missing, f"{', '.join(TARGETS[name].missing)} (`.ci/bundles --install`)")
        return TARGETS[name]

    return find

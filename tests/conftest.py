import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """Keeps the user's stored code and winners out of the tests, and the tests' out of the user's."""
    os.environ["GEMMTUNE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def service():
    """A running `gemmtune serve`, shared by all tests that leave it in good order."""
    from tests.live import serve  # the engine's tests also run where httpx is not installed

    with serve() as live:
        yield live

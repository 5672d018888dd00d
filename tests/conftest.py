import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and without deadlines, since the first example compiles a kernel.
settings.register_profile(
    "ffas", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ffas")


@pytest.fixture(scope="session")
def data():
    """The directory of real transcripts and audio."""
    directory = os.environ.get("FFAS_TEST_DATA")
    if not directory:
        pytest.skip("FFAS_TEST_DATA does not name the directory of real transcripts and audio")
    return Path(directory).resolve()

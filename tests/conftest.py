import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import write_takes

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Data that belongs to others, and is not part of the project."""
    if not os.environ.get("OFFKEY_SHARED"):
        pytest.skip("OFFKEY_SHARED does not name the folder of reference data")
    return Path(os.environ["OFFKEY_SHARED"])


@pytest.fixture(scope="session")
def pump(tmp_path_factory):
    """A simulated pump in 2 s clips: `healthy/`, and `today/normal/` beside `today/faulty/`. Only read it."""
    root = tmp_path_factory.mktemp("pump")
    write_takes(root / "healthy", Machine("pump"), range(40))
    write_takes(root / "today" / "normal", Machine("pump"), range(100, 106))
    write_takes(root / "today" / "faulty", Machine("pump"), range(200, 203), Fault("tone", OBVIOUS))
    return root


@pytest.fixture(scope="session")
def pump_model(pump):
    """The path of a `profile` model of `pump`."""
    offkey.train(pump / "healthy").save(pump / "pump.offkey")
    return pump / "pump.offkey"

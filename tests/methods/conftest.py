import pytest
from support import takes

from offkey.datasets.simulator import OBVIOUS, Fault, Machine
from offkey.methods.registry import METHODS


@pytest.fixture(autouse=True)
def forget_own_methods():
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)


@pytest.fixture(scope="session")
def healthy():
    return takes(Machine("fan"), range(16), seconds=1)


@pytest.fixture(scope="session")
def today():
    """Four normal clips, and two with a fault."""
    fan = Machine("fan")
    return takes(fan, range(100, 104), seconds=1) + takes(fan, [200, 201], Fault("tone", OBVIOUS), seconds=1)

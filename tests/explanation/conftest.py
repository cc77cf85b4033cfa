import functools

import pytest
from support import RATE, takes

import offkey
from offkey.datasets.simulator import Machine


@pytest.fixture(scope="session")
def model_of():
    """A model of each kind of machine, from arrays of 4 s: there are no training recordings to go back to."""
    return functools.cache(lambda kind: offkey.train(takes(Machine(kind), range(24), seconds=4), sample_rate=RATE))

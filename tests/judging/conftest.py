from dataclasses import replace

import pytest

import offkey
from offkey.judging.rules import Rules, Settings


@pytest.fixture(scope="session")
def model(pump_model):
    return offkey.load(pump_model)


@pytest.fixture(scope="session")
def rules(model):
    return Rules.of(model, "machine", Settings())


@pytest.fixture(scope="session")
def cycling(rules):
    """For a machine whose stops in training lasted up to 2 minutes."""
    return replace(rules, longest_stop=120.0)

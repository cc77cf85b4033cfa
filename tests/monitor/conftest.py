import pytest
from monitor.rig import WEBHOOK, fleet_in, only


@pytest.fixture
def fleet(tmp_path, pump_model):
    """Of one pump and one output. It is not started."""
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet:
        yield fleet


@pytest.fixture
def watch(fleet):
    return only(fleet)

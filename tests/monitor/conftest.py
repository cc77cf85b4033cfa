import pytest
from browser import chromium, phone
from monitor.peers import node_opcua
from monitor.rig import WEBHOOK, fleet_in, only


@pytest.fixture
def fleet(tmp_path, pump_model):
    """Of one pump and one output. It is not started."""
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet:
        yield fleet


@pytest.fixture
def watch(fleet):
    return only(fleet)


@pytest.fixture(scope="module")
def browser():
    """Playwright cannot be started twice in a thread, so a module uses either this or `chromium` itself."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with phone(browser) as page:
        yield page


@pytest.fixture(scope="session")
def opcua_peer(tmp_path_factory):

    with node_opcua(tmp_path_factory.mktemp("node-opcua")) as ask:
        yield ask

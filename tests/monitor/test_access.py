"""Who may look, act and open sources."""

from contextlib import contextmanager

import httpx
import pytest
from monitor.rig import faulty, fleet_in, hear, only, write_config

from offkey.errors import OffkeyError
from offkey.monitor import changes
from offkey.monitor.config_file import read_config
from offkey.monitor.serve import serving

TOKEN, VIEW_TOKEN = "correct-horse-battery", "only-for-looking-at"
BOTH = f"token = '{TOKEN}'\nview_token = '{VIEW_TOKEN}'"


@contextmanager
def served(folder, model=None, **settings):
    with (
        fleet_in(folder, model, **settings) as fleet,
        serving(fleet) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        yield fleet, client


def test_on_loopback_only_what_opens_something_needs_the_token(tmp_path):
    opening = [
        ("POST", "/api/machines", {"name": "a", "source": "a"}),
        ("POST", "/api/try-source", {"name": "pump-1"}),
        *(("PATCH", "/api/machines/pump-1", {key: "a"}) for key in ("source", " SOURCE", "model", "ca-file")),
    ]
    with served(tmp_path) as (_, client):
        for headers in ({}, {"authorization": "Bearer"}, {"authorization": f"Bearer {TOKEN}"}):
            assert {client.request(*each[:2], json=each[2], headers=headers).status_code for each in opening} == {401}
        assert client.patch("/api/machines/pump-1", json={"paused": True, "channel": 1}).status_code == 200
        assert client.delete("/api/machines/pump-1").status_code == 204
        token = (tmp_path / "history" / "token").read_text().strip()
        assert client.get("/login", params={"token": token + "x"}).status_code == 401
        assert client.get("/login", params={"token": token}).headers["location"] == "/"
        assert client.request(*opening[0][:2], json=opening[0][2]).status_code == 201


def test_the_second_token_can_only_look(tmp_path, pump_model, page):
    with served(tmp_path, pump_model, web=BOTH) as (fleet, client):
        hear(only(fleet), faulty(6))
        client.headers["authorization"] = f"Bearer {VIEW_TOKEN}"
        for path in ("/", "/api/machines", "/api/events/1", "/metrics", "/settings/pump-1"):
            assert client.get(path).status_code == 200
        paths = client.get("/openapi.json").json()["paths"]
        actions = [(method, path) for path, methods in paths.items() for method in methods if method != "get"]
        assert len(actions) > 10
        for method, path in actions:
            assert client.request(method, path.replace("{name}", "pump-1").replace("{number}", "1")).status_code == 403

        page.goto(f"{client.base_url}/machines/pump-1?span=week")
        page.get_by_label("token").fill(VIEW_TOKEN)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/machines/pump-1?span=week")
        for path in ("/events/1", "/settings/pump-1"):
            page.goto(f"{client.base_url}{path}")
            assert page.locator("main button:is([data-url], [data-act], #save):visible").count() == 0
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("button", name="Sign in").wait_for()


def test_a_session_outlives_a_restart_but_not_signing_out_or_a_new_token(tmp_path):
    def status_with(cookie):
        return httpx.get(f"{client.base_url}/api/machines", cookies={"offkey": cookie}, trust_env=False).status_code

    with served(tmp_path, web=BOTH) as (_, client):
        phone, desk = (client.post("/login", data={"token": TOKEN}).cookies["offkey"] for _ in range(2))
        client.post("/logout")
        assert (status_with(phone), status_with(desk)) == (200, 401)
    with served(tmp_path, web=BOTH) as (fleet, client):
        assert (status_with(phone), status_with(desk)) == (200, 401)
        changes.reload(fleet, read_config(write_config(tmp_path, web=f"token = 'new-{TOKEN}'")))
        assert status_with(phone) == 401


@pytest.mark.parametrize("web", [f"view_token = '{TOKEN}'", f"token = '{TOKEN}'\nview_token = '{TOKEN}'"])
def test_a_token_for_looking_needs_another_for_acting(tmp_path, web):
    with pytest.raises(OffkeyError, match="a different token"):
        read_config(write_config(tmp_path, web=web))

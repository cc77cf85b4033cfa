"""Headless Firefox as Debian builds it. Playwright cannot drive that, so this speaks its own protocol, Marionette."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from monitor.rig import until

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for an element's id
_PREFERENCES = {
    "marionette.port": 0,  # it writes the one that it chose into the profile
    "media.autoplay.default": 0,
    "media.cubeb.backend": "alsa",
    "media.cubeb.sandbox": False,
    # Its own services go to a proxy that does not answer. Loopback never goes to a proxy.
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    # Fewer processes start sooner.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()  # its greeting
        self._ask("WebDriver:NewSession", timeouts={"implicit": 60_000, "script": 60_000})

    def _receive(self):
        """Each message is its length, a colon and JSON."""
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error["message"]
        return result.get("value")

    def _find(self, selector):
        """This waits for it."""
        return self._ask("WebDriver:FindElement", using="css selector", value=selector)[_ELEMENT]

    def go(self, address):
        self._ask("WebDriver:Navigate", url=address)

    def click(self, selector):
        self._ask("WebDriver:ElementClick", id=self._find(selector))

    def type(self, selector, text):
        self._ask("WebDriver:ElementSendKeys", id=self._find(selector), text=text)

    def text(self, selector):
        return self._ask("WebDriver:GetElementText", id=self._find(selector))

    def run(self, function, selector):
        """Give what a JavaScript function makes of the element."""
        script = f"return ({function})(arguments[0])"
        return self._ask("WebDriver:ExecuteScript", script=script, args=[{_ELEMENT: self._find(selector)}])


@contextmanager
def firefox(profile):
    """`profile` is a folder that does not exist yet. Where there is no Firefox, the test is skipped."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    profile.mkdir()
    (profile / ".asoundrc").write_text("pcm.!default { type null }")  # it plays nothing without a sound card
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", str(profile)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        (proxy := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
        preferences = _PREFERENCES | {"network.proxy.socks_port": proxy.getsockname()[1]}
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()]
        (profile / "user.js").write_text("".join(lines))
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, **quiet))
        stack.callback(process.kill)
        announced = profile / "MarionetteActivePort"
        port = until(lambda: announced.exists() and announced.read_text(), 180)
        yield Firefox(stack.enter_context(socket.create_connection(("127.0.0.1", int(port)), timeout=180)))

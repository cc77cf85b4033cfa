import errno
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import av
import numpy as np
import pytest
from certificates import certificate
from support import RATE, encode

from offkey.audio.ffmpeg import Decoder
from offkey.audio.streams import TLS_SCHEMES, open_stream
from offkey.errors import AudioError

SOUND = np.random.default_rng(0).normal(0, 0.1, RATE)
PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST"


@pytest.mark.parametrize("scheme", TLS_SCHEMES)
def test_nothing_is_sent_to_a_server_whose_certificate_is_not_trusted(tmp_path, scheme):
    def attempt(context, ca_file):
        def serve():
            with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as peer:
                received.extend(peer.recv(10))

        received = bytearray()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            (server := threading.Thread(target=serve, daemon=True)).start()
            with pytest.raises(AudioError) as failure:
                open_stream(f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/live/a", 10, ca_file=ca_file)
            server.join(10)
        return bool(received), "certificate" in str(failure.value)

    (own, camera), (other, elsewhere) = certificate(tmp_path, "own"), certificate(tmp_path, "other", "127.0.0.2")
    assert attempt(camera, own) == (True, False)
    assert attempt(camera, None) == attempt(camera, other) == attempt(elsewhere, other) == (False, True)


@contextmanager
def serving(folder, context=None):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/to/"):
                self.send_response(302)
                self.send_header("Location", self.path.removeprefix("/to/"))
                self.end_headers()
            else:
                super().do_GET()

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("way", ["direct", "redirect", "playlist"])
def test_https_sound_comes_only_from_a_trusted_server(tmp_path, monkeypatch, way):
    own, camera = certificate(tmp_path, "own")
    encode(tmp_path / "a.ts", SOUND, codec="aac")
    with serving(tmp_path, camera) as secure, serving(tmp_path) as plain:
        (tmp_path / "a.m3u8").write_text(PLAYLIST.format("a.ts"))
        address = {"direct": f"{secure}/a.ts", "redirect": f"{plain}/to/{secure}/a.ts", "playlist": f"{secure}/a.m3u8"}
        with pytest.raises(AudioError):
            open_stream(address[way], 10)
        monkeypatch.setenv("SSL_CERT_FILE", str(own))  # the system's certificates
        with open_stream(address[way], 10) as decoder:
            assert sum(block.shape[1] for block in decoder.blocks()) >= RATE


def test_the_parts_of_a_playlist_are_verified_too(tmp_path):
    (own, camera), (_, stranger) = certificate(tmp_path, "own"), certificate(tmp_path, "other")
    encode(tmp_path / "a.ts", SOUND, codec="aac")
    with serving(tmp_path, camera) as secure, serving(tmp_path) as plain, serving(tmp_path, stranger) as untrusted:
        (tmp_path / "a.m3u8").write_text(PLAYLIST.format(f"{untrusted}/a.ts"))
        for server in (secure, plain):
            with pytest.raises(AudioError):
                open_stream(f"{server}/a.m3u8", 10, ca_file=own)
        (tmp_path / "a.m3u8").write_text(PLAYLIST.format("a.ts"))
        for server in (secure, plain):
            with open_stream(f"{server}/a.m3u8", 10, ca_file=own) as decoder:
                assert sum(block.shape[1] for block in decoder.blocks()) >= RATE


class Hesitant:
    """A container that answers "try again" `times` times before each packet, as macOS's devices do."""

    def __init__(self, container, times):
        self._container, self._times, self._asked = container, times, 0

    def __getattr__(self, name):
        return getattr(self._container, name)

    def demux(self, stream):
        packets = self._container.demux(stream)
        while True:
            self._asked += 1
            if self._asked % (self._times + 1):
                raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")
            yield (packet := next(packets))
            if not packet.size:
                return


def test_a_device_with_nothing_ready_is_asked_again_until_the_timeout(tmp_path):
    path = str(encode(tmp_path / "a.wav", SOUND))
    with Decoder(Hesitant(av.open(path), 2), timeout=1) as decoder:
        np.testing.assert_allclose(np.hstack(list(decoder.blocks()))[0], SOUND, atol=1e-4)
    with Decoder(Hesitant(av.open(path), 10**9), timeout=0.05) as decoder, pytest.raises(AudioError, match="no sound"):
        list(decoder.blocks())


LISTEN = """
import itertools, json, os, sys, numpy
from offkey.audio.streams import open_stream
with open_stream("alsa:card", 5, **json.loads(sys.argv[2])) as decoder:
    numpy.save(sys.argv[1], numpy.hstack([*itertools.islice(decoder.blocks(), 5)]))
print(decoder.sample_rate, os.environ["ALSA_PLUGIN_DIR"], os.environ["ALSA_CONFIG_DIR"])
"""
MISSING_HOOK = """
hook_func.absent { lib "libasound_module_conf_absent.so" func "absent" }
@hooks [ { func absent errors false } ]
"""


def listen(tmp_path, samples, settings, **options):
    """ALSA's `file` device stands in for the hardware. In a process of its own, as ALSA reads its settings once."""
    (tmp_path / "raw").write_bytes(samples.tobytes())
    device = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{tmp_path / "raw"}"'
    (tmp_path / "alsa.conf").write_text(f"pcm.inputs {{ {device} }}\n{settings}")
    command = [sys.executable, "-c", LISTEN, tmp_path / "heard.npy", json.dumps(options)]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ALSA_")}
    environment["ALSA_CONFIG_PATH"] = str(tmp_path / "alsa.conf")
    rate, *folders = subprocess.check_output(command, env=environment, text=True, timeout=120).split()
    assert all(folder.startswith("/usr/") for folder in folders)
    return np.load(tmp_path / "heard.npy"), int(rate)


@pytest.mark.skipif("alsa" not in av.formats_available, reason="PyAV has no ALSA input here")
class TestCards:
    samples = np.random.default_rng(0).integers(-9000, 9000, (400_000, 2)).astype("<i2")

    def test_a_failing_hook_does_not_make_a_stereo_card_mono(self, tmp_path):
        card = "pcm.card { type plug slave { pcm inputs channels 2 } }"
        (tmp_path / "pulse.conf").write_text(MISSING_HOOK)
        load = f'@hooks [ {{ func load files [ "{tmp_path / "pulse.conf"}" ] errors false }} ]'
        heard, _ = listen(tmp_path, self.samples, f"{card}\n{load}")
        np.testing.assert_array_equal(heard * 32768, self.samples[: heard.shape[1]].T)

    def test_a_mono_card_is_opened_in_mono(self, tmp_path):
        card = "pcm.card { type multi slaves.a { pcm inputs channels 1 } bindings.0 { slave a channel 0 } }"
        assert len(listen(tmp_path, self.samples, card)[0]) == 1

    def test_rate_and_format_can_be_set(self, tmp_path):
        wide = self.samples.astype("<i4") * 999
        heard, rate = listen(tmp_path, wide, "pcm.card inputs", sample_rate=96_000, sample_format="s32")
        assert rate == 96_000
        np.testing.assert_array_equal(heard * 2**31, wide[: heard.shape[1]].T)

import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import av
import numpy as np
import pytest
from monitor.rig import RATE, faulty, fleet_in, free_port, healthy, only, rtsp_server, until
from scipy.io import wavfile

import offkey
from offkey.audio.ffmpeg import Decoder
from offkey.audio.streams import open_stream
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import write_wav
from offkey.errors import AudioError
from offkey.monitor.history import events
from offkey.monitor.sources import gulps, stream
from offkey.monitor.sources.pieces import Piece


def write_stereo(path, left, right):
    wavfile.write(path, RATE, (np.stack([np.concatenate(left), np.concatenate(right)], axis=1) * 32767).astype("<i2"))


def stored(fleet, name):
    query = "SELECT score FROM scores WHERE machine = ? ORDER BY id"
    return [row[0] for row in fleet.database.rows(query, fleet.watches[name].id)]


def others(model, source, **channels):
    return "".join(
        f"\n[[machines]]\nname = '{name}'\nmodel = '{model}'\nsource = '{source}'\nchannel = {channel}"
        for name, channel in channels.items()
    )


def test_each_channel_of_a_stream_gets_the_scores_of_its_file(tmp_path, pump_model):
    write_stereo(wav := tmp_path / "sound.wav", healthy(2), faulty(2))
    source = f"rtsp://127.0.0.1:{(port := free_port())}/sound"
    dead = others(pump_model, f"rtsp://127.0.0.1:{free_port()}/sound", dead=0)
    machines = others(pump_model, source, right=1, missing=5) + dead
    with rtsp_server(port, wav), fleet_in(tmp_path, pump_model, source=source, machine=machines) as fleet:
        fleet.start()
        until(lambda: min(len(stored(fleet, name)) for name in ("pump-1", "right")) >= 2)
        for channel, name in enumerate(["pump-1", "right"]):
            assert stored(fleet, name)[:2] == [row.score for row in offkey.load(pump_model).score(wav, channel=channel)]
        assert "no channel 5" in fleet.overview("missing").note
        assert (fleet.overview("dead").state, fleet.overview("dead").segments_scored) == ("no_data", 0)


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="a server cannot be frozen here")
def test_a_stream_that_stalls_is_no_data_and_comes_back(tmp_path, pump_model, caplog):
    write_wav(wav := tmp_path / "sound.wav", np.concatenate(healthy(6) * 10))
    source = f"rtsp://admin:hunter2@127.0.0.1:{(port := free_port())}/sound"
    with fleet_in(tmp_path, pump_model, source=source, machine="no_data_after = '1s'") as fleet:
        watch = only(fleet)
        with rtsp_server(port, wav) as server:
            fleet.start()
            until(lambda: watch.status.state == "healthy")
            server.send_signal(signal.SIGSTOP)
            until(lambda: watch.status.state == "no_data")
            until(lambda: watch.source.problem)  # the read has timed out, though the connection is open
        with rtsp_server(port, wav):
            until(lambda: watch.status.state == "healthy")
        event = events.latest(fleet.database)[-1]
        assert event.kind == "no_data" and event.ended and f"rtsp://127.0.0.1:{port}" in event.text
        assert f"127.0.0.1:{port}" in caplog.text
        assert "hunter2" not in caplog.text + event.text + fleet.overview("pump-1").model_dump_json()


@pytest.mark.skipif("alsa" not in av.formats_available, reason="PyAV has no ALSA input here")
def test_a_sound_card(tmp_path, monkeypatch):
    """ALSA's `file` device stands in for the hardware. In a process of its own, as ALSA reads its settings once."""
    samples = np.random.default_rng(0).integers(-9000, 9000, (200_000, 2)).astype("<i2")
    (tmp_path / "raw").write_bytes(samples.tobytes())
    device = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{tmp_path / "raw"}"'
    (tmp_path / "alsa.conf").write_text(f"pcm.microphone {{ {device} }}")
    script = (
        "import itertools, sys, numpy; from offkey.audio.streams import open_stream\n"
        "numpy.save(sys.argv[1], numpy.hstack([*itertools.islice(open_stream('alsa:microphone', 5).blocks(), 20)]))"
    )
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    subprocess.run([sys.executable, "-c", script, tmp_path / "heard.npy"], check=True, timeout=120)
    heard = np.load(tmp_path / "heard.npy")
    assert heard.size and np.array_equal(heard * 32768, samples[: heard.shape[1]].T)


def test_overload_is_counted_and_reported(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model, source="rtsp://127.0.0.1:9/never-opened") as fleet:
        feed = fleet.feeds["pump-1"]
        for _ in range(18):  # while nothing scores
            feed.offer(Piece(Stretch(Recording("live sound"), healthy(1)[0], RATE, 0.0), 0.01, 2.0))
        assert (fleet.overview("pump-1").segments_waiting, fleet.overview("pump-1").segments_dropped) == (15, 3)
        assert "overload" in fleet.troubles()
        feed.pass_on()
        assert only(fleet).status.segments_dropped == fleet.overview("pump-1").segments_dropped == 3


def test_a_stream_that_stalls_in_its_turn_holds_up_no_other():
    turns = gulps._Turns()
    stalled = turns.take()
    other = threading.Thread(target=turns.take, daemon=True)
    other.start()
    until(lambda: not other.is_alive())
    assert not stalled.is_set()


def test_a_camera_that_sends_only_pictures_times_out():
    def serve(listener):
        with suppress(OSError, av.FFmpegError), listener.accept()[0] as peer, peer.makefile("wb", 0) as wire:
            camera = av.open(wire, "w", "mpegts", options={"max_interleave_delta": "1000"})
            video, audio = camera.add_stream("mpeg2video", 25), camera.add_stream("mp2", RATE, layout="mono")
            video.width = video.height = 64
            sound = av.AudioFrame.from_ndarray((healthy(1)[0][None] * 32767).astype("<i2"), "s16", "mono")
            sound.sample_rate = RATE
            camera.mux(audio.encode(sound))
            while not done.wait(0.002):
                camera.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))))

    def listen(port):
        with open_stream(f"tcp://127.0.0.1:{port}", 3) as decoder:
            heard.append(sum(block.shape[1] for block in decoder.blocks()))

    done, heard = threading.Event(), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (sender := threading.Thread(target=serve, args=(listener,), daemon=True)).start()
        threading.Thread(target=listen, args=(listener.getsockname()[1],), daemon=True).start()
        try:
            assert until(lambda: heard, 30)[0] > RATE
        finally:
            done.set()
            sender.join(10)


def test_a_card_is_opened_as_its_machines_ask(tmp_path, pump_model, monkeypatch):
    def refuse(address, timeout, channels, **options):
        asked.append((address, channels, options))
        raise AudioError("cannot open it: no such device")

    asked, settings = [], "channel = 1\nroom_channel = 3\nsample_rate = 96000\nsample_format = 's24'"
    monkeypatch.setattr(stream, "open_stream", refuse)
    monkeypatch.setattr(stream, "time_to_connect", lambda _: 0.0)
    with fleet_in(tmp_path, pump_model, source="hw:1", machine=f"{settings}\nno_data_after = '1d'") as fleet:
        stream.Stream("hw:1", [fleet.feeds["pump-1"]], fleet.workers).listen()
        only(fleet).check_source()
        assert asked == [("hw:1", 4, {"ca_file": None, "sample_rate": 96_000, "sample_format": "s24"})]
        assert events.latest(fleet.database)[0].text == "No sound can come from hw:1: cannot open it: no such device."


@pytest.mark.parametrize(("codec", "form"), [("pcm_s16be", "au"), ("pcm_mulaw", "au"), ("mp2", "mp2")])
def test_packets_decoded_in_batches_give_the_same_samples(tmp_path, codec, form):
    def batching(packets):
        listed = [packet for packet, _ in packets]
        return (listed[first : first + 7] for first in range(0, len(listed), 7))

    with av.open(path := tmp_path / f"a.{form}", "w") as file:
        track = file.add_stream(codec, RATE, layout="stereo")
        sound = av.AudioFrame.from_ndarray(np.stack(healthy(2)), "fltp", "stereo")
        sound.sample_rate = RATE
        file.mux([*track.encode(sound), *track.encode(None)])
    with Decoder(av.open(path), 1) as singly, Decoder(av.open(path), 1) as batched:
        expected = np.hstack(list(singly.blocks()))
        assert expected.shape[1] >= 2 * RATE
        assert np.array_equal(np.hstack(list(batched.blocks_in_batches(batching))), expected)

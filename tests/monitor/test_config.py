import os
from pathlib import Path

import pytest

from offkey.audio.streams import without_secrets
from offkey.errors import OffkeyError
from offkey.monitor import extra
from offkey.monitor.config_file import read_config

SMALLEST = """data_dir = "history"
[web]
port = 8750
[[machines]]
name = "pump-1"
model = "pump.offkey"
source = "incoming/"      # a folder, a URL such as rtsp://..., or a sound card
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.delenv("OFFKEY_TOKEN", raising=False)

    def read(text, encoding="utf-8"):
        (tmp_path / "plant.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "plant.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_smallest_as_editors_save_it(read, tmp_path, encoding):
    config = read(SMALLEST.replace("pump-1", "Kühler").replace("\n", "\r\n"), encoding)
    (machine,) = config.machines
    assert (machine.name, machine.model, machine.source) == ("Kühler", tmp_path / "pump.offkey", tmp_path / "incoming")
    assert (config.data_dir, config.web.host, config.web.port) == (tmp_path / "history", "127.0.0.1", 8750)


def test_spellings_durations_and_sizes(read, tmp_path):
    config = read(
        "[History]\nKeep = '2 Weeks'\nmax-size = '1.5 GiB'\n"
        "[[MACHINES]]\nName = 7\nsource = 'in\\pump'\nlearn_for = '1h 30min'\nchannel = 'Mean'"
    )
    (machine,) = config.machines
    assert (config.history.keep, config.history.max_size) == (14 * 86_400, 3 * 2**29)
    assert (machine.name, machine.learn_for, machine.channel) == ("7", 5400, "mean")
    assert machine.source == tmp_path / "in" / "pump"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("source", "sorce", "unknown key 'sorce' in [[machines]] number 1; did you mean 'source'?"),
        ("[web]", "[webb]", "unknown key 'webb'; did you mean 'web'?"),
        ("[web]\n", "", "unknown key 'port'; it belongs under [web]"),
        ("[[machines]]", "[machines]", "starts with [[machines]]"),
        ('name = "pump-1"', "", "[[machines]] number 1 needs name"),
        ("8750", "87500", "port in [web]"),
        ("8750", "8750\nhost = '0.0.0.0'", "needs a token"),
        ("8750", "8750\ntoken = 'secret'", "at least 16 characters"),
        ("[web]", "[history]\nkeep = 30\n[web]", "keep in [history]: 30 needs a number and a unit"),
        ("[web]", "[history]\nkeep = '1,5d'\n[web]", "needs a number and a unit"),
        ("[web]", "[history]\nkeep = 30d\n[web]", "need quotes"),
        ("[web]", "[mqtt]\nurl = 'mqtt://me:secret/1@broker'\n[web]", "url in [mqtt]"),
        ("[web]", "[mqtt]\nurl = 'mqtt://broker'\ntopic = 'a/#'\n[web]", "topic in [mqtt]"),
        ("[web]", "[[notify]]\nurl = 'json://me:secret@host'\nevents = ['alarms']\n[web]", "events in [[notify]]"),
        (
            "[web]",
            "[[notify]]\nname = 'A'\nurl = 'a'\n[[notify]]\nname = 'a'\nurl = 'b'\n[web]",
            "two outputs are",
        ),
        ("source", "sample_rate = 48000\nsource", "are for a sound card"),
        ("source", "room_channel = -1\nsource", "room_channel in [[machines]] number 1"),
        ("source", "ca_file = 'plant.toml'\nsource", "ca_file is for a source that starts with one of https"),
        ('"incoming/"', "'rtsps://camera'\nca_file = 'gone.pem'", "ca_file does not exist"),
        ('"incoming/"', "'hw:1'\nsample_format = 's8'", "'s16', 's24', 's32' or 'f32'"),
        ('"incoming/"', "'hw:1'\nsample_rate = 8000\n[[machines]]\nname = 'b'\nsource = 'hw:1'", "same sample_rate"),
        ("incoming/", "C:\\Users\\me", "single quotes"),
        ("incoming/", "D:\\new\\rec", "single quotes"),
        ("incoming/", "rtsp:/me:secret@camera", "needs the form rtsp://"),
        ("incoming/", "rstp://me:secret@camera", "starts with one of rtsp"),
        ("incoming/", ".", "data_dir lies in the folder"),
        ('"pump-1"', "\u201cpump-1\u201d", "straight quotes"),
        ("[[machines]]", "[[machines]]\nname = 'PUMP-1'\nsource = 'a'\n[[machines]]", "two machines are named"),
        ("[web]", f"#{'x' * 1_000_000}\n[web]", "larger than the limit"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_each_mistake_is_one_line_that_names_it(read, old, new, message):
    with pytest.raises(OffkeyError) as error:
        read(SMALLEST.replace(old, new, 1))
    text = str(error.value).partition("plant.toml")[2]
    assert message in text
    assert "\n" not in text and "secret" not in text


@pytest.mark.skipif(os.name == "nt", reason="the path is right on Windows")
def test_a_windows_path_elsewhere(read):
    with pytest.raises(OffkeyError, match="is a Windows path"):
        read(SMALLEST.replace('"incoming/"', "'D:\\sound'"))


def test_the_token_may_come_from_the_environment(read, monkeypatch):
    monkeypatch.setenv("OFFKEY_TOKEN", "t" * 20)
    assert read(SMALLEST.replace("8750", "8750\nhost = '0.0.0.0'")).web.token == "t" * 20


def test_the_example_is_valid():
    assert len(read_config(Path(__file__).parents[2] / "examples" / "monitor.toml").machines) > 1


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:secret@cam:554/live", "rtsp://cam:554"),
        ("RTSP://admin:se@cret@cam/live", "rtsp://cam"),
        ("rtsp://cam/user=admin&password=secret", "rtsp://cam"),
        ("http://[::1]:80?key=secret", "http://[::1]:80"),
        ("rtsp://admin:123/secret@cam/live", "rtsp://..."),
        ("rtsp://admin:secret", "rtsp://..."),
        ("alsa:plughw:1,0", "alsa:plughw:1,0"),
    ],
)
def test_addresses_are_shown_without_secrets(address, shown):
    assert without_secrets(address) == shown


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(extra.util, "find_spec", lambda name: name != "fastapi")
    with pytest.raises(OffkeyError, match=r'pip install "\.\[monitor\]"'):
        extra.check_installed()

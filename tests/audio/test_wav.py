"""Files whose headers cannot be taken at their word."""

import io
import struct
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import RATE

import offkey
from offkey.audio.decode import open_file
from offkey.datasets.reading import read_stretches
from offkey.datasets.recording import Recording

SOUND = np.random.default_rng(0).integers(-32768, 32768, 2 * RATE).astype("<i2")  # any four bytes can be in it


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav(samples=SOUND, *, stated=None, before=b"", after=b"", rate=RATE):
    size = samples.nbytes if stated is None else stated
    header = b"WAVE" + chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16)) + before
    riff = len(header) + 8 + size + (len(after) if stated is None else 0)
    return (
        b"RIFF" + struct.pack("<I", riff % 2**32) + header + b"data" + struct.pack("<I", size) + bytes(samples) + after
    )


def saved(form, subtype):
    soundfile.write(file := io.BytesIO(), SOUND, RATE, subtype, format=form)
    return file.getvalue()


def heard(path, content):
    path.write_bytes(content)
    with open_file(path) as decoder:
        return np.concatenate(list(decoder.blocks()), axis=1)[0] * 32768, decoder.note


INFO = chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"a comment " * 99))
ENDINGS = {
    "nothing": b"",
    "list": INFO,
    "several": chunk(b"guan", b"GUANO|Version: 1.0\n") + INFO + chunk(b"id3 ", bytes(SOUND[:9000])),
    "unknown chunk": chunk(b"Xyz1", bytes(SOUND[:3000])),
    "id3v1": b"TAG" + b"title".ljust(125, b"\0"),
    "id3v2": b"ID3\3\0\0\0\0\x08\0" + bytes(SOUND[:512]),
    "zeros": bytes(100_000),
    "erased flash": b"\xff" * 100_000,
    "list and zeros": INFO + bytes(100_000),
    "zeros and list": bytes(4000) + INFO,
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("stated", [None, 0, 2, RATE, 2**32 - 1, 2**31 - 37])
def test_all_the_sound_is_read_and_nothing_else(tmp_path, stated, ending):
    samples, note = heard(tmp_path / "a.wav", wav(stated=stated, after=ENDINGS[ending]))
    np.testing.assert_array_equal(samples, SOUND)
    assert bool(note) == (stated is not None)


@pytest.mark.parametrize("after", [INFO[:500], b"\n", b"<notes>" + b"text " * 200 + b"</notes>"], ids=len)
def test_scraps_after_a_whole_file_are_not_sound(tmp_path, after):
    np.testing.assert_array_equal(heard(tmp_path / "a.wav", wav() + after)[0], SOUND)


def test_zeros_within_the_stated_sound_are_a_dead_microphone(tmp_path):
    sound = np.r_[SOUND, np.zeros(RATE, "<i2")]
    np.testing.assert_array_equal(heard(tmp_path / "a.wav", wav(sound) + bytes(9000))[0], sound)
    assert len(heard(tmp_path / "a.wav", wav(0 * SOUND, stated=0))[0]) == len(SOUND)


@pytest.mark.parametrize(
    "first",
    [wav(), wav(after=INFO), wav(stated=RATE), wav(stated=3 * RATE * 2), wav() + bytes(5000), saved("WAV", "PCM_24")],
    ids=["plain", "metadata", "stale", "cut off", "padded", "24 bits"],
)
def test_files_that_were_joined_are_read_without_their_headers(tmp_path, first):
    samples, note = heard(tmp_path / "a.wav", first + wav(SOUND[::-1].copy(), before=INFO) + wav(after=INFO))
    np.testing.assert_array_equal(samples, np.r_[SOUND, SOUND[::-1], SOUND])
    assert "3 files joined" in note


def test_a_joined_file_of_another_rate_is_an_error_after_the_first_ones_sound(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav() + wav(rate=8000))
    *sound, failure = read_stretches(Recording(str(tmp_path / "a.wav")), 1.5)
    assert ([each.end for each in sound], "changes part way" in failure.cause) == ([1.5, 2], True)


@pytest.mark.parametrize(
    ("form", "subtype", "marker", "size"),
    [
        ("WAV", "PCM_24", b"data", struct.pack("<I", 6000)),
        ("WAVEX", "FLOAT", b"data", struct.pack("<I", 6000)),
        ("WAV", "ULAW", b"data", struct.pack("<I", 6000)),
        ("WAV", "IMA_ADPCM", b"data", struct.pack("<I", 2048)),
        ("RF64", "PCM_16", b"ds64", struct.pack("<IQQ", 28, 6100, 6000)),
        ("W64", "PCM_16", b"data\xf3\xac\xd3\x11\x8c\xd1\x00\xc0\x4f\x8e\xdb\x8a", struct.pack("<Q", 6024)),
        ("AIFF", "PCM_16", b"SSND", struct.pack(">I", 6008)),
        ("CAF", "PCM_16", b"data", struct.pack(">Q", 6004)),
    ],
)
def test_a_stale_size_in_any_encoding_or_container(tmp_path, form, subtype, marker, size):
    whole = saved(form, subtype)
    expected, place = heard(tmp_path / "whole", whole)[0], whole.index(marker) + len(marker)
    samples, note = heard(tmp_path / "stale", whole[:place] + size + whole[place + len(size) :])
    np.testing.assert_array_equal(samples, expected)
    assert len(samples) >= len(SOUND) and "too little" in note
    if subtype != "IMA_ADPCM":
        np.testing.assert_array_equal(heard(tmp_path / "joined", 2 * whole)[0], np.tile(expected, 2))


def test_a_size_that_wrapped_past_4_gb(tmp_path):
    with (tmp_path / "long.wav").open("wb") as file:  # a sparse file
        file.write(wav(SOUND[:0], stated=SOUND.nbytes))
        file.seek(2**32, io.SEEK_CUR)
        file.write(bytes(SOUND) + INFO)
    (last,) = read_stretches(Recording(str(tmp_path / "long.wav"), start=2**31 / RATE), 10)
    (tmp_path / "long.wav").unlink()
    np.testing.assert_array_equal(last.samples * 32768, SOUND)


@given(st.integers(0, 90), st.binary(min_size=1, max_size=8), st.sampled_from(["WAV", "RF64", "W64", "AIFF", "CAF"]))
def test_any_damage_to_a_header_gives_sound_or_a_cause(tmp_path_factory, place, damage, form):
    content = saved(form, "PCM_16")
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(
        content[:place] + damage + content[place + len(damage) :]
    )
    (found,) = offkey.inspect(path)
    assert found.error or found.seconds


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("2012-03-29T03:58:01+04:00", "2012-03-29T03:58:01+04:00"),
        ("2012-03-29T03:58:01.123456Z", "2012-03-29T03:58:01+00:00"),
        ("2012-03-29 03:58:01-5:00", "2012-03-29T03:58:01-05:00"),
        ("2012-03-29T03:58:01", "2012-03-29T03:58:01"),
    ],
)
def test_guano_gives_the_time(tmp_path, stamp, time):
    guano = chunk(b"guan", f"GUANO|Version: 1.0\nWA|Timestamp: 2000-01-01T00:00:00\nTimestamp:  {stamp}\n".encode())
    (tmp_path / "a.wav").write_bytes(wav(before=guano))
    (tmp_path / "b_20200101_000000.wav").write_bytes(wav(after=guano))
    assert [each.time.isoformat() for each in offkey.inspect(tmp_path)] == [time, time]


def test_a_triggered_audiomoth_files_sound_keeps_its_place_in_time(tmp_path):
    def gap(blocks):
        return np.r_[[1 if blocks >> bit & 1 else -1 for bit in range(32)], np.zeros(224)]

    comment = b"Recorded at 03:00:00 02/01/2027 (UTC) by AudioMoth 24E144085F256163."
    info = chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment.ljust(384, b"\0")) + chunk(b"IART", bytes(32)))
    quiet_start, burst = np.zeros(16_384 - 244), np.resize(SOUND, 49_152)
    samples = np.r_[quiet_start, gap(640), burst, gap(64_000), burst[:16_384], np.zeros(5000)].astype("<i2")
    (path := tmp_path / "20270102_030000T.WAV").write_bytes(wav(samples, before=info))
    first = len(quiet_start) + 640 * 256
    second = first + len(burst) + 64_000 * 256

    found = list(read_stretches(Recording(str(path)), 2))
    assert [round(each.start * RATE) for each in found] == [first, first + len(burst) - 2 * RATE, second]
    for each, expected in zip(found, [burst[: 2 * RATE], burst[-2 * RATE :], burst[:16_384]], strict=True):
        np.testing.assert_array_equal(each.samples * 32768, expected)
    assert found[2].time == datetime(2027, 1, 2, 3, tzinfo=UTC) + timedelta(seconds=second / RATE)
    (chosen,) = read_stretches(Recording(str(path), start=100), 2)
    assert chosen.start == found[2].start

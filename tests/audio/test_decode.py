import csv
import struct

import av
import numpy as np
import pytest
import soundfile
from support import RATE, encode

import offkey
from offkey.audio.decode import open_file
from offkey.audio.pcm import PlainWav
from offkey.errors import AudioError

TONE = (0.3 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)).astype(np.float32)


def decoded(path):
    with open_file(path) as decoder:
        return np.concatenate(list(decoder.blocks()), axis=1), decoder.note


def wav_bytes(tmp_path):
    soundfile.write(tmp_path / "whole.wav", TONE, RATE, "PCM_16")
    return bytearray((tmp_path / "whole.wav").read_bytes())


def test_real_recorders_files_get_their_expected_outcomes(shared):
    with (shared / "formats" / "expected.csv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    found = offkey.inspect([shared / "formats" / row["file"] for row in expected])
    for row, inspection in zip(expected, found, strict=True):
        assert ("refuse" if inspection.error else "read") in row["outcome"], row["file"]
        if not inspection.error:
            assert inspection.seconds == pytest.approx(float(row["seconds"]), abs=0.15), row["file"]
            assert (inspection.sample_rate, inspection.channels) == (int(row["sample_rate"]), int(row["channels"]))


@pytest.mark.parametrize(
    ("form", "subtype", "channels", "rate"),
    [
        *(
            ("WAV", kind, 1, RATE)
            for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
        ),
        *((form, "PCM_24", 2, 48_000) for form in ("FLAC", "AIFF", "CAF", "W64", "RF64")),
        ("WAVEX", "PCM_16", 8, RATE),
        ("WAV", "PCM_16", 16, 384_000),
        ("WAV", "PCM_16", 3, 1234),
    ],
)
def test_lossless_files_decode_as_libsndfile_decodes_them(tmp_path, form, subtype, channels, rate):
    path = tmp_path / "pump é 泵 #1.WAV"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.9, 0.9, (30_000, channels)), rate, subtype, format=form)
    samples, note = decoded(path)
    np.testing.assert_allclose(samples.T, soundfile.read(path, always_2d=True)[0], atol=1e-6)
    assert not note


@pytest.mark.parametrize(
    ("name", "codec", "form"),
    [
        ("a.mp3", "libmp3lame", None),
        ("a.m4a", "aac", None),
        ("a.aac", "aac", None),
        ("lossless.m4a", "alac", None),
        ("a.opus", "libopus", None),
        ("a.webm", "libopus", None),
        ("a.mkv", "aac", None),
        ("a.mov", "pcm_alaw", None),
        ("a.avi", "pcm_mulaw", None),
        ("a.ts", "aac", None),
        ("adpcm.wav", "adpcm_ima_wav", None),
        ("misnamed.wav", "aac", "ipod"),
    ],
)
def test_compressed_files_keep_their_length_and_level(tmp_path, name, codec, form):
    (found,) = offkey.inspect(encode(tmp_path / name, TONE, codec=codec, new_rate=48_000, form=form))
    assert (found.error, found.note, found.sample_rate) == ("", "", 48_000)
    assert found.seconds == pytest.approx(2, abs=0.15)
    assert found.level_db == pytest.approx(20 * np.log10(0.3 / 2**0.5), abs=0.5)


@pytest.mark.parametrize(("riff", "data"), [(0, 0), (36, 0), (8, 0), (2**32 - 1, 2**32 - 1), (2**31 - 1, 2**31 - 37)])
def test_a_header_that_was_never_finished_loses_no_sound(tmp_path, riff, data):
    content = wav_bytes(tmp_path)
    content[4:8], content[40:44] = struct.pack("<I", riff), struct.pack("<I", data)
    (tmp_path / "power-loss.wav").write_bytes(content)
    np.testing.assert_allclose(decoded(tmp_path / "power-loss.wav")[0][0], TONE, atol=1e-4)


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame")])
def test_a_cut_off_file_gives_what_it_has_with_a_note(tmp_path, suffix, codec):
    path = encode(tmp_path / f"cut.{suffix}", np.tile(TONE, 10), codec=codec, new_rate=44_100)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    (found,) = offkey.inspect(path)
    assert found.seconds == pytest.approx(10, abs=0.6)
    assert "cut off" in found.note


def test_floats_may_pass_full_scale_but_must_be_numbers(tmp_path):
    soundfile.write(tmp_path / "loud.wav", 10 * TONE, RATE, "FLOAT")
    assert decoded(tmp_path / "loud.wav")[0].max() == pytest.approx(3, rel=1e-3)
    soundfile.write(tmp_path / "nan.wav", np.append(TONE, np.nan), RATE, "FLOAT")
    with pytest.raises(AudioError, match="not numbers"):
        decoded(tmp_path / "nan.wav")


def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "zeroed.wav").write_bytes(bytes(44) + wav_bytes(tmp_path)[44:])
    (tmp_path / "playlist.wav").write_text("ffconcat version 1.0\nfile whole.wav\n")
    soundfile.write(tmp_path / "big-endian.wav", TONE, RATE, "PCM_24", endian="BIG")
    soundfile.write(tmp_path / "no-samples.wav", np.zeros(0), RATE)
    soundfile.write(tmp_path / "wide.wav", np.zeros((10, 65)), RATE)
    soundfile.write(tmp_path / "fast.wav", TONE, 1_000_000)
    cut = encode(tmp_path / "cut.m4a", TONE, codec="aac")
    cut.write_bytes(cut.read_bytes()[:2000])
    with av.open(str(tmp_path / "film.mp4"), "w") as film:
        stream = film.add_stream("mpeg4", rate=1, width=16, height=16)
        film.mux([*stream.encode(av.VideoFrame(16, 16)), *stream.encode(None)])
    causes = {
        "empty.wav": "empty",
        "zeroed.wav": "not a known audio format",
        "playlist.wav": "not a known audio format",
        "big-endian.wav": "big-endian",
        "no-samples.wav": "no sound",
        "wide.wav": "the limit is 64",
        "fast.wav": "the limit is 768000 Hz",
        "cut.m4a": "damaged",
        "film.mp4": "no sound track",
        "missing.wav": "cannot open",
    }
    for cause, found in zip(causes.values(), offkey.inspect([tmp_path / name for name in causes]), strict=True):
        assert cause in found.error, found


def test_inspect_measures_clipping_silence_and_bandwidth(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 25 * RATE).astype(np.float32)
    gap, clipped = np.where(np.arange(len(noise)) < 5 * RATE, 0, noise), (10 * noise).clip(-1, 1)
    assert offkey.inspect(gap, sample_rate=RATE)[0].silent_percent == pytest.approx(20, abs=0.5)
    assert offkey.inspect(clipped, sample_rate=RATE)[0].clipped_percent == pytest.approx(32, abs=1.5)
    (found,) = offkey.inspect(encode(tmp_path / "upsampled.wav", noise, new_rate=48_000))
    assert (found.seconds, found.bandwidth_hz) == (pytest.approx(25), pytest.approx(8000, rel=0.08))


@pytest.mark.parametrize("channels", [1, 3])
def test_the_short_cut_for_plain_wav_reads_what_ffmpeg_reads(tmp_path, channels):
    path = tmp_path / "plain.wav"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (300_001, channels)), RATE, "PCM_16")
    np.testing.assert_array_equal(np.concatenate(list(PlainWav.open(path).blocks()), axis=1), decoded(path)[0])
    path.write_bytes(path.read_bytes()[:-1000])
    assert PlainWav.open(path) is None

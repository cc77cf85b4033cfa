import csv

import av
import numpy as np
import pytest
import soundfile
from support import RATE, encode

import offkey
from offkey.audio.decode import open_file
from offkey.datasets.reading import read_stretches
from offkey.datasets.recording import Recording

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
    salvaged = {  # the list still has these as losing sound
        "made/float_with_nan.wav": {"outcome": "read", "seconds": 1, "sample_rate": 16_000, "channels": 1},
        "made/size_stale_half.wav": {"seconds": 2},
    }
    expected = [row | salvaged.get(row["file"], {}) for row in expected]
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
        *((form, kind, 2, RATE) for form in ("AIFF", "CAF", "AU") for kind in ("PCM_S8", "PCM_16", "FLOAT", "ULAW")),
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
        *(("a.m2ts", codec, None) for codec in ("aac", "mp2", "ac3", "eac3")),
        ("a.eac3", "eac3", None),
        ("a.latm", "aac", None),
        ("a.mpg", "mp2", None),
        ("adpcm.wav", "adpcm_ima_wav", None),
        ("misnamed.wav", "aac", "ipod"),
    ],
)
def test_compressed_files_keep_their_length_and_level(tmp_path, name, codec, form):
    (found,) = offkey.inspect(encode(tmp_path / name, TONE, codec=codec, new_rate=48_000, form=form))
    assert (found.error, found.note, found.sample_rate) == ("", "", 48_000)
    assert found.seconds == pytest.approx(2, abs=0.15)
    assert found.level_db == pytest.approx(20 * np.log10(0.3 / 2**0.5), abs=0.5)


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame")])
def test_a_cut_off_file_gives_what_it_has_with_a_note(tmp_path, suffix, codec):
    path = encode(tmp_path / f"cut.{suffix}", np.tile(TONE, 10), codec=codec, new_rate=44_100)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    (found,) = offkey.inspect(path)
    assert found.seconds == pytest.approx(10, abs=0.6)
    assert "cut off" in found.note


def test_floats_may_pass_full_scale(tmp_path):
    soundfile.write(tmp_path / "loud.wav", 10 * TONE, RATE, "FLOAT")
    assert decoded(tmp_path / "loud.wav")[0].max() == pytest.approx(3, rel=1e-3)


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


def noise(seconds, level=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def stretches(path, seconds=2):
    return list(read_stretches(Recording(str(path)), seconds))


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_samples_that_are_no_numbers_cost_only_themselves(tmp_path, value):
    sound = np.column_stack([np.tile(TONE, 4) + 1, np.tile(TONE, 4)])
    damaged = sound.copy()
    damaged[100, 0] = damaged[40_000, 1] = damaged[70_000:78_000, 0] = value
    soundfile.write(tmp_path / "a.wav", damaged, RATE, "FLOAT")
    found = stretches(tmp_path / "a.wav")
    sound[70_000:78_000] = 0
    np.testing.assert_allclose(np.concatenate([each.samples for each in found]), sound[:, 0], atol=0.01)
    assert [each.note.partition(" lost")[0] for each in found[:3]] == ["one sample", "", "0.50 s"]
    assert "first from 0 to 2 s" in found[3].note


@pytest.mark.parametrize("filler", [bytes(20_000), np.random.default_rng(0).bytes(20_000), b"x"], ids=["0", "?", "x"])
@pytest.mark.parametrize("place", [0.001, 0.4, 0.9])
def test_damage_in_a_flac_file_is_noted_where_it_is_and_moves_nothing(tmp_path, filler, place):
    soundfile.write(path := tmp_path / "a.flac", noise(20), RATE)
    sound, content = soundfile.read(path, dtype="float32")[0], bytearray(path.read_bytes())
    content[int(place * len(content)) : int(place * len(content)) + len(filler)] = filler
    path.write_bytes(content)
    found = stretches(path)
    heard = np.concatenate([each.samples for each in found])
    assert np.array_equal(heard[heard != 0], sound[heard != 0])
    assert 0 < np.count_nonzero(heard != sound) < 1.5 * RATE
    damaged = [not np.array_equal(each.samples, own) for each, own in zip(found, np.split(sound, 10), strict=True)]
    assert ["lost here" in each.note for each in found] == damaged


@pytest.mark.parametrize(
    ("name", "codec"), [("a.ts", "aac"), ("a.m4a", "aac"), ("a.mka", "flac"), ("a.opus", "libopus")]
)
def test_damage_in_other_containers_keeps_later_times_right(tmp_path, name, codec):
    path = encode(tmp_path / name, noise(20), codec=codec, bit_rate=64_000)
    (whole,), content = offkey.inspect(path), bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 12_000] = bytes(12_000)
    path.write_bytes(content)
    (found,) = offkey.inspect(path)
    assert (found.seconds, "damage" in found.note) == (pytest.approx(whole.seconds, abs=0.1), True)


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.ts", "aac")])
def test_compressed_files_that_were_joined_are_read_whole(tmp_path, name, codec):
    path = encode(tmp_path / name, noise(5), codec=codec, bit_rate=64_000)
    path.write_bytes(3 * path.read_bytes())
    assert offkey.inspect(path)[0].seconds == pytest.approx(15, abs=0.6)


def test_wide_integers_that_hold_16_bit_samples_are_read_as_those():
    samples = (noise(1) * 32768).astype(np.int16)
    levels = [offkey.inspect(samples.astype(kind), sample_rate=RATE)[0].level_db for kind in ("i2", "i4", "i8")]
    assert levels == [pytest.approx(-20, abs=0.1)] * 3
    assert offkey.inspect(samples.astype("i4") << 16, sample_rate=RATE)[0].level_db == levels[0]
    assert "full scale" in offkey.inspect(samples.astype("i8") << 8, sample_rate=RATE)[0].error


@pytest.mark.parametrize(
    "sound",
    [
        *(peak * TONE / 0.3 + noise(2, hiss) for peak in (0.99, 1.0, 1.05, 1.1, 1.3) for hiss in (0, 0.003, 0.05)),
        *(offset + noise(2, 0.02) for offset in (1, -1, 9.81)),
        noise(2, 0.33),
        noise(2, 0.6),
        np.sin(2 * np.pi * np.arange(RATE) / 16),
        np.round(TONE * 128) / 128,
    ],
)
def test_loud_sound_without_a_flat_top_is_not_clipped(sound):
    assert offkey.inspect(sound, sample_rate=RATE)[0].clipped_percent < 1


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_f32le"), ("a.mp3", "libmp3lame"), ("a.m4a", "aac")])
def test_a_flat_top_is_clipping_after_any_gain_or_coding(tmp_path, name, codec):
    loud = 5 * TONE + noise(2, 0.05)
    share = 100 * np.mean(np.abs(loud) >= 1)
    (coded,) = offkey.inspect(encode(tmp_path / name, loud.clip(-1, 1), codec=codec, new_rate=44_100, bit_rate=128_000))
    assert coded.clipped_percent == pytest.approx(share, rel=0.2)
    (scaled,) = offkey.inspect(0.2 * loud.clip(-1, 1) + 1, sample_rate=RATE)
    assert scaled.clipped_percent == pytest.approx(share, abs=0.1)

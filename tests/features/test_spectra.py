import librosa
import numpy as np
import pytest
from scipy import fft
from support import RATE

from offkey.audio.decode import open_file
from offkey.datasets.simulator import KINDS, Machine, record
from offkey.features import views
from offkey.features.segment import Segment
from offkey.features.spectra import fast_length, log_mel


def assert_matches_librosa(samples):
    power = librosa.feature.melspectrogram(y=samples.astype(float), sr=RATE, n_fft=1024, hop_length=512, n_mels=128)
    ours = log_mel(samples)
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, 10 * np.log10(np.maximum(power.T, 2.2e-16)), atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_log_mel_matches_librosa(kind):
    assert_matches_librosa(record(Machine(kind), 0, seconds=3))


def test_log_mel_matches_librosa_on_real_clips(shared):
    for name in ("opensoundscape/metadata.wav", "opensoundscape/audiomoth_gps.wav"):
        with open_file(shared / "formats" / name) as decoder:
            samples = np.concatenate([block[0] for block in decoder.blocks()])
        assert_matches_librosa(librosa.resample(samples, orig_sr=decoder.sample_rate, target_sr=RATE))


@pytest.mark.parametrize("rate", [1000, 8000, 22_050, 48_000, 384_000])
def test_views_are_finite_and_of_one_length_for_any_duration(rate):
    noise = np.random.default_rng(0).normal(0, 0.1, 2 * rate).astype(np.float32)
    sounds = [noise, noise[: rate // 4], np.zeros(rate, np.float32)]
    found = [views.hand_made(Segment(sound, rate, 0.4375 * rate), views.VIEWS) for sound in sounds]
    for name in views.VIEWS:
        assert np.isfinite(np.stack([each[name] for each in found])).all(), name


def test_gain_moves_the_level_views_and_no_others():
    sound = record(Machine("pump"), 0, seconds=2)
    quiet, loud = (views.hand_made(Segment(gain * sound, RATE, 7000), views.VIEWS) for gain in (1, 10))
    for name in ("spectrum", "lines", "floor", "peaks", "level", "flux", "rhythm"):
        np.testing.assert_allclose(loud[name] - quiet[name], 20 if name in views.LEVEL_VIEWS else 0, atol=0.01)


def test_level_and_lines_find_a_tone():
    segment = Segment((0.1 * np.sin(2 * np.pi * 1500 * np.arange(RATE) / RATE)).astype(np.float32), RATE, 7000)
    assert segment.level == pytest.approx(20 * np.log10(0.1 / 2**0.5), abs=0.01)
    assert views.line_frequencies(segment)[views.lines(segment).argmax()] == 1500


def test_rhythm_finds_the_rate_of_a_pulse():
    time = np.arange(5 * RATE) / RATE
    sound = np.random.default_rng(0).normal(0, 0.1, len(time)) * (1 + 0.5 * np.sin(2 * np.pi * 12 * time))
    band = views.rhythm(Segment(sound.astype(np.float32), RATE, 7000)).reshape(views.RHYTHM_BANDS, -1)[1].argmax()
    assert views.RHYTHM_EDGES[band] <= 12 <= views.RHYTHM_EDGES[band + 1]


def test_fast_lengths_are_those_of_scipy():
    lengths = [*range(1, 2000), 15_626, 60_001]
    assert [fast_length(each) for each in lengths] == [fft.next_fast_len(each, real=True) for each in lengths]

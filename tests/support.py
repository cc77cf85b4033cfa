"""What several test files need."""

import csv
import io
import subprocess
import sys

import av
import numpy as np
from scipy import signal

from offkey.datasets.simulator import record, write_wav

RATE = 16_000


def takes(machine, seeds, fault=None, seconds=2.0):
    return [record(machine, seed, seconds=seconds, fault=fault) for seed in seeds]


def write_takes(folder, machine, seeds, fault=None, seconds=2.0):
    for seed in seeds:
        write_wav(folder / f"take_{seed:04}.wav", record(machine, seed, seconds=seconds, fault=fault))
    return folder


def run(*arguments, **options):
    """`offkey` in a process of its own. No input may ever cause a traceback."""
    command = [sys.executable, "-m", "offkey", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def encode(path, samples, rate=RATE, codec="pcm_s16le", *, new_rate=None, bit_rate=None, form=None, metadata=None):
    """Save (samples,) or (channels, samples) through FFmpeg, whose resampler is not the one that offkey uses."""
    samples = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout = {1: "mono", 2: "stereo"}[len(samples)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=form) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate=new_rate or rate, layout=layout)
        stream.bit_rate = bit_rate or 192_000
        frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def room(seed, seconds=2.0, level=-62.0):
    """A quiet room, whose sound falls with frequency."""
    rumble = signal.lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=round(seconds * RATE)))
    return at_level(rumble, level)


def at_level(sound, decibels):
    return sound * 10 ** (decibels / 20) / sound.std()


def tone(hertz, seconds=2.0):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def voice(seed, seconds):
    """Syllables of a gliding pitch through two formants, with pauses between them. Its RMS is 1."""
    rng, sound = np.random.default_rng(seed), np.zeros(round(seconds * RATE))
    length, usual = round(0.22 * RATE), rng.uniform(100, 220)
    for first in range(0, len(sound) - length, round(0.3 * RATE)):
        pitch = usual * np.linspace(*rng.uniform(1, 1.15) ** np.array([1, -1]), length)
        syllable = signal.lfilter([1], [1, -0.9], np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0))
        for formant in rng.uniform(400, 800), rng.uniform(1100, 2200):
            syllable += 3 * signal.lfilter(*signal.iirpeak(formant, 6, RATE), syllable)
        sound[first : first + length] = (syllable - syllable.mean()) * np.hanning(length) ** 0.5
    return sound / sound.std()


def states(model, clips, **options):
    return [row.state for row in model.score(clips, sample_rate=RATE, **options)]

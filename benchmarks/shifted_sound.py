"""What a plant does to a recording while the machine stays as it is. Each function makes a fresh random draw."""

from functools import cache

import numpy as np
import pyroomacoustics
import soxr
from scipy import signal

ROOM = (7.0, 5.0, 3.2)  # metres
REVERBERATION = 0.35  # seconds to die away by 60 dB
MACHINE, NEIGHBOUR = np.array([2.0, 2.1, 1.0]), np.array([5.6, 3.6, 1.1])
NEAR, FAR = MACHINE + np.array([0.85, 0.5, 0.15]), np.array([4.7, 2.6, 1.9])  # the microphones, 1 m and 2.9 m away
CLOSE = MACHINE + np.array([0.26, 0.14, 0.05])  # where the machine's microphone is, if the room has one too
POSITIONS = 24


def either_way(rng, low, high):
    return rng.uniform(low, high) * rng.choice([-1, 1])


def at_level(sound, reference, decibels):
    return sound * (reference.std() / sound.std() * 10 ** (decibels / 20))


def gain(sound, rate, rng):
    """2 to 6 dB, up or down."""
    return sound * 10 ** (either_way(rng, 2, 6) / 20)


def tone(sound, rate, rng):
    """A tilt of 2 to 3 dB at each end of a logarithmic frequency axis, and a bow of about 1 dB."""
    hertz = np.fft.rfftfreq(len(sound), 1 / rate).clip(40)
    place = np.log(hertz / 40) / np.log(hertz[-1] / 40)
    curve = either_way(rng, 2, 3) * (2 * place - 1) + either_way(rng, 0.7, 1.3) * np.cos(2 * np.pi * place)
    return np.fft.irfft(np.fft.rfft(sound) * 10 ** (curve / 20), len(sound))


def speed(sound, rate, rng):
    """1 to 5% faster or slower, by resampling."""
    return soxr.resample(sound, rate * (1 + either_way(rng, 0.01, 0.05)), rate)[: len(sound)]


def talk(sound, rate, rng, voices):
    """One of `voices` (samples at `rate`) for 40% of the time, as loud as the machine."""
    voice, length = voices[rng.integers(len(voices))], round(0.4 * len(sound))
    first, onset = rng.integers(len(voice) - length), rng.integers(len(sound) - length)
    mixed = sound.copy()
    mixed[onset : onset + length] += at_level(voice[first : first + length], sound, 0)
    return mixed


@cache
def response(source, microphone, rate):
    absorption, order = pyroomacoustics.inverse_sabine(REVERBERATION, ROOM)
    room = pyroomacoustics.ShoeBox(ROOM, fs=rate, materials=pyroomacoustics.Material(absorption), max_order=order)
    room.add_source(source)
    room.add_microphone(microphone)
    room.compute_rir()
    return room.rir[0][0]


def heard(sound, rate, source, microphone):
    """The sound is taken to repeat, so that the room rings from the first sample."""
    ringing = response(tuple(source), tuple(microphone), rate)
    return 0.3 * signal.fftconvolve(np.r_[sound[1 - len(ringing) :], sound], ringing, "valid")


def in_room(sound, rate):
    return heard(sound, rate, MACHINE, NEAR)


def moved_microphone(sound, rate, rng):
    """As `in_room`, with the microphone 10 to 50 cm from where it was."""
    place = np.random.default_rng(rng.integers(POSITIONS))
    direction = place.normal(size=3)
    return heard(sound, rate, MACHINE, NEAR + place.uniform(0.1, 0.5) * direction / np.linalg.norm(direction))


def with_room_channel(sound, rate, source=MACHINE):
    """(samples, 2): from the machine's microphone, and from the room's."""
    return np.column_stack([heard(sound, rate, source, microphone) for microphone in (CLOSE, FAR)])


def neighbour(sound, rate, rng, others):
    """As `with_room_channel`, and one of `others` runs 6 dB below this machine at the machine's microphone."""
    own = with_room_channel(sound, rate)
    other = with_room_channel(np.resize(others[rng.integers(len(others))], len(sound)), rate, NEIGHBOUR)
    return own + other * (own[:, 0].std() / other[:, 0].std() * 10 ** (-6 / 20))


def knocks(sound, rate, rng, decibels=-30):
    """A fault: 3 to 12 broad impacts a second, whose mean level is `decibels` against the machine's."""
    times = (np.arange(len(sound)) / rate + rng.random()) % (1 / rng.uniform(3, 12))
    return sound + at_level(rng.normal(size=len(sound)) * np.exp(-times / 0.003), sound, decibels)


def hiss(sound, rate, rng, decibels=-30):
    """A fault: a steady leak above 2 kHz."""
    leak = signal.sosfilt(signal.butter(2, 2000, "high", fs=rate, output="sos"), rng.normal(size=len(sound)))
    return sound + at_level(leak, sound, decibels)

"""Finding speech beside a machine.

The spectrogram is divided by each bin's usual level, which removes whatever is steady. A voice then shows as a comb
of harmonics whose pitch holds for a syllable and glides. A buzz that comes and goes keeps its pitch, and is no talk.
"""

from functools import lru_cache

import numpy as np

from offkey.arrays import Flags, Floats
from offkey.audio.segments import resample
from offkey.features.bandwidth import USABLE_SHARE
from offkey.features.edits import widened
from offkey.features.segment import FLOOR, Segment
from offkey.features.spectra import PAPER_RATE, decibels, detail, smoothed

_PITCHES = np.geomspace(70, 380, 170)  # Hz, in steps of 1%
_COMB_HZ = 1600.0  # higher harmonics smear as the pitch glides
_SPEECH_HZ = 7000.0
_USUAL = 0.3  # the quantile of each bin that is taken for the machine's own level

_VOICED = 5.0  # the comb's response, in standard deviations of its response to noise
_FAINTLY_VOICED = 3.0
_LARGEST_STEP = 12  # of `_PITCHES`, from one frame to the next
_FEWEST_VOICED = 2  # steps from frame to frame
_LEAST_GLIDE = 0.5  # steps for each frame
_TWINS = 0.95  # the correlation of two frames with the same harmonics
_SYLLABLE_SECONDS = 0.35
_MOST_VOICED = 0.75  # of the frames: nobody talks without a pause

_FORMANT_EDGES = np.array([90, 300, 530, 850, 1300, 1900, 2700, 3800, _SPEECH_HZ])  # Hz
_RAISED = 4.0  # standard deviations of a band's level above the usual
_PAUSE_SECONDS = 0.6  # fainter signs of speech count within this of a voice,
_FARTHEST_SECONDS = 2.0  # and whole syllables within this
_MARGIN_SECONDS = 0.19
_LEAST_LEFT = 0.3  # of the frames are kept in any case, so that talk cannot hide a fault


def has_talk(samples: Floats, sample_rate: int) -> bool:
    """Whether somebody speaks in these samples."""
    rate = min(sample_rate, PAPER_RATE)
    if len(samples) < sample_rate / 4:
        return False
    return talk_frames(Segment(resample(samples, sample_rate, rate), rate, USABLE_SHARE * rate / 2)) is not None


def talk_frames(segment: Segment) -> Flags | None:
    """The frames of `segment.power` that hold speech, or None if it has none."""
    length = segment.framing.length
    if segment.band < _COMB_HZ or not segment.framing.is_usual or len(segment.power) < 8:
        return None
    bin_width = segment.sample_rate / length
    levels = decibels(segment.power[:, : int(min(_SPEECH_HZ, segment.band) / bin_width)], FLOOR)
    excess = _above_usual(levels)
    combs = _combs(bin_width)
    responses = excess[:, : len(combs)] @ combs
    strength, pitch = responses.max(axis=1), responses.argmax(axis=1)
    if strength.max() <= _VOICED:
        return None
    buzzing = _buzzing(excess[:, : len(combs)], strength > _FAINTLY_VOICED, frame_rate=2 * bin_width)
    strength[buzzing] = 0
    steps = np.abs(np.diff(pitch))
    held = np.minimum(strength[1:], strength[:-1]) * (steps <= _LARGEST_STEP)  # from each frame to the next
    voiced = held > _VOICED
    if not _FEWEST_VOICED <= voiced.sum() <= _MOST_VOICED * len(voiced) or steps[voiced].mean() < _LEAST_GLIDE:
        return None
    raised = (_rise(excess, bin_width) > _RAISED) & ~buzzing
    return _words(np.r_[held, 0], raised, frame_rate=2 * bin_width)


def _buzzing(excess: Floats, candidates: Flags, frame_rate: float) -> Flags:
    """The frames whose very harmonics come again later or came before. A voice never repeats itself so exactly."""
    rows = np.flatnonzero(candidates)
    peaks = (detail(excess[rows], 9) - 1).clip(0) ** 2  # those that stand out of the noise
    peaks /= np.linalg.norm(peaks, axis=1, keepdims=True) + FLOOR
    sample = slice(None, None, len(rows) // 256 + 1)
    twins = (peaks @ peaks[sample].T > _TWINS) & (np.abs(rows[:, None] - rows[sample]) > _SYLLABLE_SECONDS * frame_rate)
    buzzing = np.zeros(len(candidates), bool)
    buzzing[rows] = twins.sum(axis=1) >= 2
    return widened(buzzing, 2)


def _rise(excess: Floats, bin_width: float) -> Floats:
    """For each frame, how far its most raised band stands above the usual, in standard deviations."""
    edges = np.unique(np.minimum(_FORMANT_EDGES / bin_width, excess.shape[1]).astype(int))
    bands = np.add.reduceat(excess, edges[:-1], axis=1) / np.diff(edges)
    lower, usual = np.quantile(bands, [0.07, _USUAL], axis=0)  # one standard deviation apart, where there is no talk
    return ((bands - usual) / (usual - lower + 0.01)).max(axis=1)


def _words(voicing: Floats, raised: Flags, frame_rate: float) -> Flags:
    """From the clearly voiced frames, all the talk around them: consonants, mumbled words and short pauses."""
    pause, farthest, margin = (
        round(frame_rate * each) for each in (_PAUSE_SECONDS, _FARTHEST_SECONDS, _MARGIN_SECONDS)
    )

    def with_pauses(frames: Flags) -> Flags:
        return widened(~widened(~widened(frames, pause // 2), pause // 2), margin)

    voice = _reaching(voicing > _VOICED, voicing > _FAINTLY_VOICED, pause)
    syllables = ~widened(~raised, 1) | (raised & (voicing > _FAINTLY_VOICED))  # a knock fills under three frames
    talk = with_pauses(voice | (syllables & widened(voice, farthest)))
    if talk.mean() <= 1 - _LEAST_LEFT:
        return talk
    # Either the talk never pauses, or the machine's own bursts were taken for syllables.
    nearby_voicing = smoothed(voicing, 2 * margin + 1)
    return talk & (nearby_voicing > np.quantile(nearby_voicing, _LEAST_LEFT))


def _reaching(frames: Flags, candidates: Flags, step: int) -> Flags:
    """`frames`, and the `candidates` that can be reached from them in steps no longer than `step`."""
    while (more := frames | (candidates & widened(frames, step))).sum() > frames.sum():
        frames = more
    return frames


def _above_usual(levels: Floats) -> Floats:
    """Scaled so that noise has a standard deviation of about 1."""
    ordered = levels.T.copy()
    ordered.sort(axis=1)
    return np.maximum(levels - ordered[:, int(_USUAL * len(levels))], 0) / 3.5


@lru_cache(maxsize=8)
def _combs(bin_width: float) -> Floats:
    """(bins, pitches): up at each harmonic and down between them, with a mean of 0 and a length of 1."""
    harmonics = np.arange(int(_COMB_HZ / bin_width))[:, None] * bin_width / _PITCHES
    weights = (harmonics > 0.5) / np.sqrt(np.maximum(harmonics, 3))
    combs = np.cos(2 * np.pi * harmonics) * weights
    combs -= weights * combs.sum(axis=0) / weights.sum(axis=0)
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)

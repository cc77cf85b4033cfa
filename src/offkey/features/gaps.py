"""Lost packets: short stretches in which a signal stands still, between sound on both sides."""

import numpy as np

from offkey.arrays import Flags, Floats, Integers
from offkey.features.segment import Segment

_SHORTEST = 0.004  # seconds; the smallest packets of a live stream hold 5 ms
_FEWEST_SAMPLES = 24  # quiet 16-bit sound repeats a value by chance, but not so often
_STILL = 1e-4  # against the signal's RMS
_QUIETEST_RMS = 2e-4  # below this, sound has so few steps that it stands still by chance
_CODEC_PADDING = 0.15  # seconds of silence that an encoder may add at either end
_PADDING_LEVEL = 0.02  # against the RMS: a codec leaves a faint echo in its padding


def find_gaps(samples: Floats, sample_rate: int, rms: float) -> Floats:
    """(gaps, 2): when each begins and ends, in seconds."""
    shortest = max(round(_SHORTEST * sample_rate), _FEWEST_SAMPLES)
    probes = np.abs(np.diff(samples[:: shortest // 4])) <= _STILL * rms
    if rms < _QUIETEST_RMS or not np.any(probes[2:] & probes[1:-1] & probes[:-2]):  # nearly all sound ends here
        return np.empty((0, 2))
    runs = _runs(np.abs(np.diff(samples)) <= _STILL * rms)
    runs = runs[runs[:, 1] - runs[:, 0] >= shortest]
    values = samples[runs[:, 0]]
    runs = runs[np.abs(values - samples.mean()) < rms] if len(runs) else runs  # a flat top is clipping
    at_an_end = (runs[:, 0] == 0) | (runs[:, 1] == len(samples) - 1)
    is_padding = at_an_end & (runs[:, 1] - runs[:, 0] < _CODEC_PADDING * sample_rate)
    return runs[~is_padding] / sample_rate


def _runs(flags: Flags) -> Integers:
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def frames_between(gaps: Floats, segment: Segment, seconds: float) -> Flags:
    """The frames of `segment.power` that touch no gap. `segment` is the middle of the `seconds` that `gaps` lie in."""
    length = segment.framing.length / segment.sample_rate
    starts = (seconds - segment.seconds) / 2 + np.arange(len(segment.power)) * length / 2
    return np.searchsorted(gaps[:, 0], starts + length) == np.searchsorted(gaps[:, 1], starts)


def frames_within_padding(segment: Segment) -> Flags | None:
    """The frames clear of the near silence that an encoder has put at either end. None if it has put none."""
    ends = round(_SHORTEST * 2 * segment.sample_rate)
    samples, seconds = segment.samples, segment.seconds
    if ends < _FEWEST_SAMPLES:
        return None
    padded = np.array([samples[:ends].std(), samples[-ends:].std()]) < _PADDING_LEVEL * samples.std()
    if not padded.any():
        return None
    gaps = np.array([[0, _CODEC_PADDING], [seconds - _CODEC_PADDING, seconds]])
    return frames_between(gaps[padded], segment, seconds)

"""How a segment is cut into frames, so that short segments have enough frames and slow signals enough bins."""

from functools import lru_cache
from typing import NamedTuple

from offkey.features.spectra import frame_length

USUAL_SECONDS, USUAL_RATE = 0.5, 1000  # from these on, every model frames its segments alike

_FRAME_SECONDS, _ENVELOPE_SECONDS = 0.064, 0.008
LOWEST_HZ = 20.0  # below this lie a recorder's DC offset and its choice of high-pass filter
_SLOW_FRAME = 128  # samples, below the usual rate: a machine's shaft and its harmonics get a bin each
_SHORT_FRAME = 32  # samples that a frame keeps, if two such fit in a segment
_SHORTEST_FRAME, _SHORTEST_ENVELOPE = 8, 4


class Framing(NamedTuple):
    length: int  # of a frame of the spectrum, in samples
    envelope_length: int
    time_scale: float = 1.0  # how many times longer than the usual 64 ms a frame is meant to last
    is_usual: bool = True

    @property
    def is_short(self) -> bool:
        """Whether segments last under `USUAL_SECONDS`."""
        return self.time_scale < 1

    @property
    def lowest_hz(self) -> float:
        return LOWEST_HZ / max(self.time_scale, 1.0)


@lru_cache(maxsize=64)
def framing(sample_rate: int, seconds: float) -> Framing:
    """For whole segments of this length.

    >>> framing(16_000, 10.0).length, framing(25_600, 0.1).length, framing(200, 10.0).length
    (1024, 256, 128)
    """
    if sample_rate >= USUAL_RATE and seconds >= USUAL_SECONDS:
        return Framing(frame_length(sample_rate, _FRAME_SECONDS), frame_length(sample_rate, _ENVELOPE_SECONDS))
    wanted = 1.0 if sample_rate >= USUAL_RATE else _SLOW_FRAME / (sample_rate * _FRAME_SECONDS)
    time_scale = min(wanted, seconds / USUAL_SECONDS)
    length = max(frame_length(sample_rate, _FRAME_SECONDS * time_scale), _SHORTEST_FRAME)
    while length < _SHORT_FRAME and 4 * length <= sample_rate * seconds:
        length *= 2
    return Framing(length, max(length // 8, _SHORTEST_ENVELOPE), time_scale, is_usual=False)

"""Sound for a page: short, loud enough to hear, and in a form that every browser plays."""

import io
from collections.abc import Sequence
from math import ceil

import av
import numpy as np

from offkey.arrays import Floats
from offkey.audio.segments import resample
from offkey.features.segment import Segment

_LONGEST = 15.0  # seconds of playing
_AUDIBLE_HZ = 16_000


def slowdown(segment: Segment) -> int:
    """How many times slower ultrasound must play to be heard."""
    return ceil(segment.band / _AUDIBLE_HZ) if segment.band > 22_050 else 1


def mp3s(segments: Sequence[Segment], start: float = 0.0) -> list[bytes]:
    """All at one gain, so that a louder one sounds louder. Of long segments, the part from `start` seconds."""
    rate = segments[0].sample_rate // slowdown(segments[0])
    length = round(_LONGEST * rate)
    firsts = [max(0, min(round(start * each.sample_rate), len(each.samples) - length)) for each in segments]
    parts = [each.centred[first : first + length] for each, first in zip(segments, firsts, strict=True)]
    gain = min(0.7 / max(*(float(np.abs(part).max()) for part in parts), 1e-9), 100.0)
    return [_mp3(part * gain, rate) for part in parts]


def _mp3(samples: Floats, rate: int) -> bytes:
    new_rate = 22_050 if rate <= 16_000 else 44_100
    file = io.BytesIO()
    with av.open(file, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=new_rate, layout="mono", options={"compression_level": "7"})
        stream.bit_rate = 64_000 if rate <= 16_000 else 96_000
        frame = av.AudioFrame.from_ndarray(resample(samples, rate, new_rate).astype(np.float32)[None], "fltp", "mono")
        frame.sample_rate = new_rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()

"""The rate, the segment length and the band of a new model: as wide as most of its recordings can fill."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from offkey.audio.samples import LOWEST_RATE
from offkey.audio.segments import usual_length
from offkey.audio.tables.signals import TableFile
from offkey.datasets.reading import open_recording
from offkey.datasets.recording import Recording
from offkey.errors import AudioError, OffkeyError, UsageError
from offkey.features.bandwidth import USABLE_SHARE
from offkey.features.filters import EDGE_HZ, Range
from offkey.model.learning import FEWEST_SEGMENTS
from offkey.model.manifest import SHORTEST_SEGMENT, FrontEnd
from offkey.model.summary import Summary
from offkey.model.survey import Heard
from offkey.text import count

HIGHEST_DEFAULT_RATE = 32_000

_MOST_LEFT_OUT = 0.25  # of a machine's files, or else one, are left out rather than let them narrow the model
_NARROWEST_HZ = 300.0  # of what is left to listen to
_FEWEST_BINS = 3  # where frames are not the usual ones, or the recordings reach less high than that


class _Header(NamedTuple):
    recording: Recording
    rate: int
    seconds: float


def parse_range(given: str | Range, option: str) -> Range:
    """From "100-4000" or (100, 4000)."""
    try:
        low, high = map(_hertz, re.split("[-\N{EN DASH}]", given) if isinstance(given, str) else given)
    except (TypeError, ValueError):
        raise UsageError(f"{option} takes LOW-HIGH in Hz, such as 100-4000, not {given!r}") from None
    if not 0 <= low < high < np.inf:
        raise UsageError(f"in {option}, LOW must be at least 0 and below HIGH, not {given!r}")
    return low, high


def _hertz(given: str | float) -> float:
    number = str(given).strip().lower().removesuffix("hz")
    return 1000 * float(number[:-1]) if number.endswith("k") else float(number)


def from_headers(
    recordings: Sequence[Recording], seconds: float | None, sample_rate: int | None, summary: Summary
) -> FrontEnd:
    """Its band may still be too wide: a header does not say whether the sound was resampled."""
    outcomes = [_header(each) for each in recordings]
    if not (headers := [each for each in outcomes if isinstance(each, _Header)]):
        raise OffkeyError(f"no recording could be read; {outcomes[0]}")
    seconds = seconds or max(usual_length([each.seconds for each in headers]), SHORTEST_SEGMENT)
    headers = [each for each in headers if each.seconds >= seconds / 2] or headers[:1]
    by_machine: dict[str | None, list[tuple[float, float]]] = {}
    for each in headers:
        by_machine.setdefault(each.recording.machine, []).append((each.rate, max(each.seconds / seconds, 1)))
    common = round(min(map(_widest_common, by_machine.values())))
    limiting = [each.recording.file for each in headers if each.rate == common]
    if common < LOWEST_RATE:
        raise OffkeyError(
            f"{limiting[0]} has a sample rate of {common} Hz; the lowest for training is {LOWEST_RATE} Hz"
        )
    if common < min(max(each.rate for each in headers), sample_rate or HIGHEST_DEFAULT_RATE):
        summary.notes.append(
            f"A sample rate of {common} Hz in {count(len(limiting), 'recording')}, such as {limiting[0]}, keeps the "
            f"model from hearing above {USABLE_SHARE * common / 2:.0f} Hz. The others would let it hear higher."
        )
    sample_rate = sample_rate or min(common, HIGHEST_DEFAULT_RATE)
    return FrontEnd(sample_rate=sample_rate, seconds=seconds, band=USABLE_SHARE * min(sample_rate, common) / 2)


def _header(recording: Recording) -> _Header | str:
    try:
        with open_recording(recording) as decoder:
            if recording.room_channel is not None and recording.room_channel >= decoder.channels:
                raise UsageError(f"{recording.file} has no channel {recording.room_channel} for the room's microphone")
            if isinstance(decoder, TableFile):
                decoder.choose(recording.channel, recording.room_channel)
            end = min(decoder.seconds or np.inf, recording.end or np.inf)
            return _Header(recording, decoder.sample_rate, end - recording.start)
    except AudioError as error:
        return f"{recording.file}: {error}"


def restricted(front_end: FrontEnd, band: Range | None, ignore: Iterable[Range]) -> FrontEnd:
    """To the `band` that the user chose, without what is to be ignored."""
    low, high = band or (0, np.inf)
    high = min(high, front_end.band)
    ignored = sorted((start, end) for start, end in {(0.0, low), *ignore} if start < min(end, high))
    heard = np.ones(int(high), bool)  # each hertz
    for start, end in ignored:
        heard[int(start) : int(end)] = False
    if front_end.framing.is_usual and heard.sum() < _NARROWEST_HZ <= front_end.band:
        raise UsageError(
            f"--band and --ignore leave less than {_NARROWEST_HZ:.0f} Hz to listen to: "
            f"these recordings can be heard up to {front_end.band:.0f} Hz"
        )
    framing = front_end.framing
    bins, edge = np.fft.rfftfreq(framing.length, 1 / front_end.sample_rate), EDGE_HZ / framing.time_scale
    left = (bins >= framing.lowest_hz) & (bins <= high)
    for start, end in ignored:
        left &= (bins < start - edge) | (bins > end + edge)
    if left.sum() < _FEWEST_BINS:
        raise UsageError(
            f"too little is left to listen to below {high:.0f} Hz in segments of {front_end.seconds:g} s: "
            "choose a longer --segment, a lower --sample-rate, or a wider band"
        )
    return front_end.model_copy(update={"band": high, "ignored": tuple(ignored)})


def real_bandwidth(heard: Mapping[str, Sequence[Heard]]) -> float:
    """Of the machine whose sound reaches least high."""

    def files(segments: Sequence[Heard]) -> list[tuple[float, float]]:
        each_file = ([each.bandwidth for each in own] for _, own in groupby(segments, key=lambda each: each.recording))
        return [(float(np.median(bandwidths)), len(bandwidths)) for bandwidths in each_file]

    return min((_widest_common(files(segments)) for segments in heard.values() if segments), default=np.inf)


def _widest_common(files: list[tuple[float, float]]) -> float:
    """Of (width, segments) for each file: the width that all reach but a few that can be spared."""
    ordered = sorted(files)
    spared = max(1, int(_MOST_LEFT_OUT * len(ordered)))
    while spared and sum(segments for _, segments in ordered[spared:]) < FEWEST_SEGMENTS:
        spared -= 1
    # Those that are only a little narrower cost little to keep.
    return min(width for width, _ in ordered if width > 0.9 * ordered[spared][0])

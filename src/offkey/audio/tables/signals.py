"""A table, read as a sound file is. Its values are in physical units, and have no full scale."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from offkey.arrays import Floats
from offkey.audio.pcm import Pcm
from offkey.audio.samples import LONGEST_BRIDGE, MAX_SAMPLE_RATE, without_offset
from offkey.audio.tables.table import Column, read_columns
from offkey.audio.tables.timing import counts, find_timing, is_time, words
from offkey.errors import AudioError

_BLOCK = 2**18
_BOOKKEEPING = {"id", "serial", "index", "date", "year", "month", "day", "hour", "minute", "status", "flag", "label"}


class TableFile(Pcm):
    """Call `choose` before `blocks`. `channels` counts all of the file's columns, as their numbers do."""

    def __init__(self, path: Path, stated_rate: float | None, *, has_channel: bool = True) -> None:
        """Without `has_channel`, a message that asks for the rate asks for a column too, if that will be needed."""
        self._columns = read_columns(path)
        try:
            self._timing = timing = find_timing(self._columns, stated_rate)
        except AudioError as error:
            if has_channel or len(signals := _signals(self._columns)) < 2:
                raise
            raise AudioError(f"{error}, and the signal with --channel, as one of {_listed(signals)}") from None
        if not 1 <= timing.rate <= MAX_SAMPLE_RATE:
            raise AudioError(f"its sample rate is {timing.rate:g} Hz; the limits are 1 and {MAX_SAMPLE_RATE} Hz")
        rows = len(self._columns[0].values)
        bridged = {row: count for row, count in timing.skips.items() if count <= LONGEST_BRIDGE}
        super().__init__(round(timing.rate), self._columns[-1].number + 1, rows + sum(bridged.values()))
        self._missing = np.repeat(list(bridged), list(bridged.values())).astype(int)  # the row that each comes before
        self._chosen = np.empty((0, 0), np.float32)
        self._runs = self._find_runs(rows)
        self.spans = [(first, first + len(run)) for first, run in self._runs]
        self.metadata = {"origination": timing.began}
        self.note = timing.note

    def _find_runs(self, rows: int) -> list[tuple[int, range]]:
        """Between pauses: where each begins in the recording, and which of the chosen samples it holds."""
        runs, start, bridged, paused = [], 0, 0, 0
        for row, count in self._timing.skips.items():
            if count <= LONGEST_BRIDGE:
                bridged += count
                continue
            runs.append((start + paused, range(start, row + bridged)))
            start, paused = row + bridged, paused + count
        return [*runs, (start + paused, range(start, rows + bridged))]

    def choose(self, channel: int | str | None, room_channel: int | None = None) -> None:
        """The blocks will hold this column, and then the room's if the table has it."""
        others = [each for each in self._columns if each.number != room_channel]
        own = np.mean([each.values for each in _chosen(others, channel)], axis=0)
        chosen = [own, *(each.values for each in self._columns if each.number == room_channel)]
        in_order = np.array(chosen)[:, :: -1 if self._timing.backwards else 1]
        self._chosen = np.insert(without_offset(in_order), self._missing, np.nan, axis=1)

    def blocks(self) -> Iterator[Floats]:
        """Up to the next pause."""
        first, run = next((each for each in self._runs if self._position < each[0] + len(each[1])), (0, range(0)))
        for start in run[max(self._position - first, 0) :: _BLOCK]:
            yield self._chosen[:, start : min(start + _BLOCK, run.stop)]


def _chosen(columns: Sequence[Column], channel: int | str | None) -> list[Column]:
    signals = _signals(columns)
    choices = _listed(signals)
    if not signals:
        raise AudioError("none of its columns holds a signal: they are all times or counts")
    if channel is None:
        if len(signals) > 1:
            raise AudioError(f"several columns could be the signal: give --channel, with one of {choices}")
        return signals
    found = (
        [each for each in columns if each.number == channel] if isinstance(channel, int) else _named(columns, channel)
    )
    if not found and channel == "mean":
        return signals
    if not found:
        raise AudioError(f"it has no column {channel!r} of numbers: give --channel, with one of {choices}")
    if len(found) > 1:
        raise AudioError(f"several columns are named {channel!r}: give --channel, with the number of one of {choices}")
    if found[0].first_time or (found[0] not in signals and counts(found[0])):
        raise AudioError(f"column {found[0]} holds times or a count: give --channel, with one of {choices}")
    return found


def _signals(columns: Sequence[Column]) -> list[Column]:
    return [each for each in columns if _could_be_signal(each)]


def _listed(signals: Sequence[Column]) -> str:
    still = [each for each in signals if not np.any(np.abs(np.diff(each.values)) > 0)]
    moving, others = (", ".join(map(str, part)) for part in ([each for each in signals if each not in still], still))
    return f"{moving}, or of the constant {others}" if moving and others else moving or others


def _could_be_signal(column: Column) -> bool:
    """One that stands still could be, since its sensor may be dead."""
    own = words(column.heading)
    return not (is_time(column) or counts(column) or (own and own[-1] in _BOOKKEEPING))


def _named(columns: Sequence[Column], name: str) -> list[Column]:
    """By the heading as it is written; or else in any case and spacing; or else without its unit."""
    spellings = (str, words, lambda heading: words(re.sub(r"[\[(].*", "", heading)))
    for spelled in spellings:
        wanted = name if spelled is str else words(name)
        if found := [each for each in columns if each.heading and spelled(each.heading) == wanted]:
            return found
    return []

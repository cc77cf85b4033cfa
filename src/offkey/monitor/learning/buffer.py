"""The segments that a learning machine keeps to train on: a bounded number, spread over the time of learning."""

import re
import secrets
import shutil
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np
from scipy.io import wavfile

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.signals import parse_operating_point, point_as_text
from offkey.features.talk import has_talk
from offkey.files import replacing
from offkey.monitor.history.clips import ROOM_CHANNEL, as_recording, channels_of
from offkey.scoring.stops import STOPPED_DB

SLOTS = 180  # in the time of learning, however long that is

_MOST_RUNNING, _MOST_STOPPED = 200, 60  # segments: more make a better model, which takes more memory
_NAME = re.compile(r"(\d+)(?:_level(-?\d+))?.*\.wav")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnpq")  # digits in a name could be read as a time
_AS_DIGITS = {letter: digit for digit, letter in _AS_LETTERS.items()}


@dataclass(frozen=True)
class _Kept:
    slot: int
    level: float  # dBFS
    recording: Recording
    talk: bool = False


class TrainingBuffer:
    def __init__(self, folder: Path | None, *, later: bool = False) -> None:
        """Without a folder the sound stays in memory, and is lost in a restart. `later` is for refining a model."""
        self._folder, self._later = folder, later
        self._kept: list[_Kept] = []
        for file in sorted(folder.glob("*.wav")) if folder else []:
            if match := _NAME.fullmatch(file.name):
                self._kept.append(_Kept(int(match[1]), float(match[2] or 0), _stored(file)))

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def may_hold_stops(self) -> bool:
        levels = [each.level for each in self._kept]
        return bool(levels) and max(levels) - min(levels) > STOPPED_DB

    def offer(self, stretch: Stretch, level: float, slot: int) -> None:
        """A slot takes one segment for each level, so that no cycle can fool it."""
        rivals = [each for each in self._kept if each.slot == slot and abs(each.level - level) <= STOPPED_DB]
        if any(not each.talk for each in rivals):
            return
        self.add(stretch, level, slot)
        for rival in rivals:
            self._drop(rival)

    def add(self, stretch: Stretch, level: float, slot: int) -> None:
        channels = channels_of(stretch)
        talk = any(has_talk(each, stretch.sample_rate) for each in channels)
        name = _name(stretch, slot, level, self._later)
        if self._folder is None or talk:  # talk never reaches the disk
            recording = replace(as_recording(name, channels, stretch.sample_rate), physical=stretch.recording.in_units)
            recording = _with_signals(recording)
        else:
            with replacing(path := self._folder / name) as scratch:
                wavfile.write(scratch, stretch.sample_rate, channels.T)
            recording = _stored(path)
        self._kept.append(_Kept(slot, level, recording, talk))

    def thin(self, stop_level: float) -> None:
        """A machine that stands still for much of the time fills more slots than were planned."""
        stopped = [each for each in self._kept if each.level < stop_level or each.recording.running is False]
        running = [each for each in self._kept if each not in stopped]
        for group, most in ((stopped, _MOST_STOPPED), (running, _MOST_RUNNING)):
            while len(group) > most:
                slots = np.array([each.slot for each in group])
                most_crowded = 1 + int(np.argmin(slots[2:] - slots[:-2]))
                self._drop(group.pop(most_crowded))

    def drop_from(self, slot: int) -> None:
        for kept in [each for each in self._kept if each.slot >= slot]:
            self._drop(kept)

    def _drop(self, kept: _Kept) -> None:
        self._kept.remove(kept)
        if kept.recording.samples is None:
            kept.recording.path.unlink(missing_ok=True)

    def recordings(self) -> list[Recording]:
        """The machine is on channel 0, and the room, if any, on channel 1."""
        without_talk = [each for each in self._kept if not each.talk]
        # Where most of its sound seems to be talk, that is how this machine sounds.
        return [each.recording for each in (without_talk if 2 * len(without_talk) >= len(self) else self._kept)]

    def clear(self) -> None:
        self._kept = []
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def later_slot(file: str) -> int:
    """Of a segment that refining took, by its name in a model. For any other, -1."""
    match = _NAME.fullmatch(PurePath(file).name)
    return int(match[1]) if match and "_later_" in match[0] else -1


def _name(stretch: Stretch, slot: int, level: float, later: bool) -> str:
    """All that a restart needs to know of it, and its time, from which training knows the days that it heard."""
    parts = [f"{slot:06}", f"level{level:.0f}", "later" if later else "first"]
    parts.append(secrets.token_hex(4).translate(_AS_LETTERS))  # no other segment ever gets this name
    if stretch.room is not None:
        parts.append("room")
    if stretch.recording.in_units:
        parts.append("units")
    if stretch.recording.running is False:
        parts.append("off")
    if point := point_as_text(stretch.recording.operating_point):
        parts.append(f"point{point.encode().hex().translate(_AS_LETTERS)}")
    if stretch.time:
        parts.append(f"at{stretch.time:%Y%m%dT%H%M%S%z}")
    return f"{'_'.join(parts)}.wav"


def _stored(file: Path) -> Recording:
    room_channel = ROOM_CHANNEL if "_room" in file.name else None
    return _with_signals(Recording(str(file), channel=0, room_channel=room_channel, physical="_units" in file.name))


def _with_signals(recording: Recording) -> Recording:
    """What the plant said of it, from its name."""
    name = recording.path.name
    letters = re.search("_point((?:[a-npq]{2})+)", name)
    text = bytes.fromhex(letters[1].translate(_AS_DIGITS)).decode(errors="replace") if letters else ""
    return replace(recording, operating_point=parse_operating_point(text), running=False if "_off" in name else None)

"""A watched folder: each file once, when it is whole, in the order of recording. Files are only ever read."""

import os
import time
from collections.abc import Iterator, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from offkey.datasets.folders import audio_files
from offkey.datasets.reading import Stretch, Unreadable, read_stretches
from offkey.datasets.recording import Recording
from offkey.datasets.tables import is_meant_as_recording
from offkey.errors import OffkeyError
from offkey.monitor.config import in_settings_terms
from offkey.monitor.history import files
from offkey.monitor.history.files import Bookmark
from offkey.monitor.sources.arrivals import Order, looks_whole, order
from offkey.monitor.sources.fingerprints import Fingerprint, fingerprint_of
from offkey.monitor.sources.pieces import pieces
from offkey.monitor.units import HOUR
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Workers

PATIENCE = 20  # in units of `settle`: the wait for a file that looks cut off, and for one that holds up later ones

_LISTING_SHARE = 0.05  # of one core, for listing all folders
_LONGEST_PAUSE = 60.0  # between listings
_BLIP = 10.0  # seconds for which a folder may be gone, as when a share connects again, before that is an event


@dataclass
class _Arrival:
    path: Path
    stamp: str
    order: Order
    appeared: float
    changed: float
    whole: bool | None = None  # not known until it has stopped changing
    problem: str = ""  # why it cannot be opened, once that has lasted


class Folder:
    def __init__(self, watch: Watch, workers: Workers, folders: Sized) -> None:
        """`folders` are all that the monitor watches, which share the time for listing."""
        self.watch, self._workers, self._folders = watch, workers, folders
        self._root = Path(watch.settings.source)
        self._done: dict[str, str] = {}  # each file's stamp
        self._arrivals: dict[str, _Arrival] = {}
        self._next_listing = self._next_tidying = 0.0
        self._behind_since: float | None = None
        self._root_problem, self._ever_listed = "", False
        self._unreadable_folders: list[str] = []

    @property
    def waiting(self) -> int:
        return len(self._arrivals)

    @property
    def seconds_behind(self) -> float:
        """For how long it has been scoring without catching up."""
        return time.monotonic() - since if (since := self._behind_since) else 0.0

    @property
    def longest_start(self) -> float:
        """Seconds until a file that is there at the start has been taken up."""
        return (PATIENCE + 2) * self.watch.settings.settle

    def poll(self) -> float:
        began = time.monotonic()
        if began >= self._next_listing:
            self._list()
        ready = self._ready()
        self._report_problems()
        self._behind_since = (self._behind_since or began) if ready else None
        for name in ready:
            self._process(name, self._arrivals[name])
            del self._arrivals[name]
        if not self._arrivals:
            self.watch.source.allow_start(0.0)
        return 0.0 if ready else min(1.0, self.watch.settings.settle / 2)

    def _report_problems(self) -> None:
        if self._root_problem:
            self.watch.source.report(self._root_problem, broken_after=_BLIP if self._ever_listed else 0.0)
            return
        problems = [*self._unreadable_folders, *filter(None, (each.problem for each in self._arrivals.values()))]
        others = f", and {len(problems) - 1:,} more" if len(problems) > 1 else ""
        self.watch.source.report(f"{problems[0]}{others}" if problems else "")

    def _list(self) -> None:
        cost = time.thread_time()
        errors: list[OffkeyError] = []
        try:
            found = audio_files(self._root, on_error=errors.append, tables=bool(self.watch.settings.input_rate))
            paths = {_name(below): self._root.joinpath(*below) for below in found}
        except OffkeyError as error:
            self._root_problem = str(error).replace(f" {self._root}:", ":")
            return
        self._root_problem, self._ever_listed = "", True
        self._unreadable_folders = [str(error).replace(f"{self._root}{os.sep}", "") for error in errors]
        stamps = {name: stamp for name, path in paths.items() if (stamp := _stamp(path))}
        now = time.monotonic()
        pause = (time.thread_time() - cost) * len(self._folders) / _LISTING_SHARE
        self._next_listing = now + min(pause, _LONGEST_PAUSE)
        self._done = {name: stamp for name, stamp in self._done.items() if stamps.get(name) == stamp}
        for name in stamps.keys() - self._done.keys() - self._arrivals.keys():
            if files.is_done(self.watch.database, self.watch.id, name, stamps[name]):
                self._done[name] = stamps[name]
            else:
                self._arrivals[name] = _Arrival(
                    paths[name], stamps[name], order(Recording(str(paths[name])), look_inside=False), now, now
                )
        if stamps and not errors and now >= self._next_tidying:  # an empty folder may be a share that is not mounted
            files.forget_gone(self.watch.database, self.watch.id, stamps.__contains__)
            self._next_tidying = now + HOUR

    def _ready(self) -> list[str]:
        """In order, up to the first file that is still worth waiting for."""
        now, settle = time.monotonic(), self.watch.settings.settle
        for name, arrival in list(self._arrivals.items()):
            if (stamp := _stamp(arrival.path)) is None:
                del self._arrivals[name]
            elif stamp != arrival.stamp:
                arrival.stamp, arrival.changed, arrival.whole = stamp, time.monotonic(), None
            elif arrival.whole is None and now - arrival.changed >= settle:
                try:
                    arrival.whole = looks_whole(arrival.path, _size(stamp))
                    arrival.order = order(self.watch.recording(str(arrival.path)))
                    arrival.problem = ""
                except OSError as error:  # locked by its writer, or not yet ours to read
                    if now - arrival.changed >= PATIENCE * settle:
                        arrival.problem, arrival.changed = f"cannot open {name}: {error.strerror}", now
        ready = []
        for name, arrival in sorted(self._arrivals.items(), key=lambda item: item[1].order):
            if arrival.whole or (arrival.whole is not None and now - arrival.changed >= PATIENCE * settle):
                ready.append(name)
            elif now - arrival.appeared < (PATIENCE + 1) * settle:
                break
        return ready

    def _process(self, name: str, arrival: _Arrival) -> None:
        watch, path = self.watch, arrival.path
        if _stamp(path) != arrival.stamp:  # while earlier files were scored: the next listing finds it again
            return
        if not is_meant_as_recording(path):  # such as a list of the other files
            self._done[name] = arrival.stamp
            return
        read = partial(_read, watch.recording(str(path)), watch.segment_seconds)
        heard = files.resume(
            *(watch.database, watch.id, name, arrival.stamp),
            fingerprint=lambda samples: fingerprint_of(path, read(), samples),
            exists=lambda old_name: os.path.lexists(self._root / old_name),
        )
        fingerprint, problem, any_new = Fingerprint(path), None, False
        for piece, following in pairwise(chain(pieces(read(), name), [None])):
            assert piece
            stretch = piece.stretch
            checksum, checked = fingerprint.add(stretch)
            problem = (stretch.note if isinstance(stretch, Stretch) else stretch.cause) or problem
            if piece.end <= heard:
                continue
            any_new = True
            watch.source.note_sound()
            if following:
                bookmark = Bookmark(name, piece.end, checksum, checked)
            else:
                said = problem and in_settings_terms(problem)
                bookmark = Bookmark(name, piece.end, checksum, checked, arrival.stamp, said)
            seconds = min(piece.seconds, piece.end - heard)
            self._workers.process(watch, replace(piece, seconds=seconds, bookmark=bookmark))
        if not any_new:  # it was only touched, copied over itself or moved
            files.restamp(watch.database, watch.id, name, arrival.stamp)
        self._done[name] = arrival.stamp


def _read(recording: Recording, seconds: float) -> Iterator[Stretch | Unreadable]:
    try:
        yield from read_stretches(recording, seconds)
    except Exception as error:  # or this one file would be tried for ever, and no later one
        yield Unreadable(recording, f"unexpected {type(error).__name__}")


def _name(below: tuple[str, ...]) -> str:
    """As text that can be stored, even if the name's bytes are none."""
    return os.fsencode("/".join(below)).decode("utf-8", "backslashreplace")


def _stamp(path: Path) -> str | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def _size(stamp: str) -> int:
    return int(stamp.partition(":")[0])

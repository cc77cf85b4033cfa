"""A watched folder: each file once, when it is whole, in the order of recording. Files are only ever read."""

import os
import time
import zlib
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

from offkey.datasets.discover import audio_files
from offkey.datasets.reading import Stretch, read_stretches
from offkey.errors import OffkeyError
from offkey.monitor.history import files
from offkey.monitor.history.files import Bookmark
from offkey.monitor.sources.arrivals import Order, looks_whole, order
from offkey.monitor.sources.pieces import pieces
from offkey.monitor.units import HOUR
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Workers

PATIENCE = 20  # in units of `settle`: the wait for a file that looks cut off, and for one that holds up later ones

_LISTING_SHARE = 0.05  # of one core, for listing all folders
_LONGEST_PAUSE = 60.0  # between listings


@dataclass
class _Arrival:
    path: Path
    stamp: str
    order: Order
    appeared: float
    changed: float
    whole: bool | None = None  # not known until it has stopped changing


class Folder:
    def __init__(self, watch: Watch, workers: Workers, folders: int = 1) -> None:
        """`folders` is how many the monitor watches in all."""
        self.watch, self._workers, self._folders = watch, workers, folders
        self._root = Path(watch.settings.source)
        self._done: dict[str, str] = {}  # each file's stamp
        self._arrivals: dict[str, _Arrival] = {}
        self._next_listing = self._next_tidying = 0.0
        self._behind_since: float | None = None

    @property
    def waiting(self) -> int:
        return len(self._arrivals)

    @property
    def seconds_behind(self) -> float:
        """For how long it has been scoring without catching up."""
        return time.monotonic() - since if (since := self._behind_since) else 0.0

    def poll(self) -> float:
        began = time.monotonic()
        if began >= self._next_listing:
            self._list()
        ready = self._ready()
        self._behind_since = (self._behind_since or began) if ready else None
        for name in ready:
            self._hear(name, self._arrivals[name])
            del self._arrivals[name]
        return 0.0 if ready else min(1.0, self.watch.settings.settle / 2)

    def _list(self) -> None:
        cost = time.thread_time()
        try:
            paths = {_name(below): self._root.joinpath(*below) for below in audio_files(self._root, (), set())}
        except OffkeyError as error:
            self.watch.report_problem(str(error).replace(f" {self._root}:", ":"))
            return
        self.watch.report_problem("")
        stamps = {name: stamp for name, path in paths.items() if (stamp := _stamp(path))}
        now = time.monotonic()
        pause = (time.thread_time() - cost) * self._folders / _LISTING_SHARE
        self._next_listing = now + min(pause, _LONGEST_PAUSE)
        self._done = {name: stamp for name, stamp in self._done.items() if stamps.get(name) == stamp}
        for name in stamps.keys() - self._done.keys() - self._arrivals.keys():
            if files.is_done(self.watch.database, self.watch.id, name, stamps[name]):
                self._done[name] = stamps[name]
            else:
                self._arrivals[name] = _Arrival(
                    paths[name], stamps[name], order(paths[name], look_inside=False), now, now
                )
        if stamps and now >= self._next_tidying:  # an empty folder may be a share that is not mounted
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
                    arrival.whole, arrival.order = looks_whole(arrival.path, _size(stamp)), order(arrival.path)
                except OSError as error:  # locked by its writer, or not yet ours to read
                    if now - arrival.changed >= PATIENCE * settle:
                        self.watch.report_problem(f"cannot open {name}: {error.strerror}")
                        arrival.changed = now
        ready = []
        for name, arrival in sorted(self._arrivals.items(), key=lambda item: item[1].order):
            if arrival.whole or (arrival.whole is not None and now - arrival.changed >= PATIENCE * settle):
                ready.append(name)
            elif now - arrival.appeared < (PATIENCE + 1) * settle:
                break
        return ready

    def _hear(self, name: str, arrival: _Arrival) -> None:
        watch = self.watch
        if _stamp(arrival.path) != arrival.stamp:  # while earlier files were scored: the next listing finds it again
            return
        stretches = read_stretches(watch.recording(str(arrival.path)), watch.segment_seconds)
        first = next(stretches)
        fingerprint = zlib.crc32(first.samples.tobytes()) if isinstance(first, Stretch) else 0
        heard = files.heard_until(
            watch.database, watch.id, name, fingerprint, arrival.stamp, lambda old: (self._root / old).exists()
        )
        new = False
        for piece, following in pairwise(chain(pieces(chain([first], stretches), name, heard or 0.0), [None])):
            assert piece
            new, watch.last_sound = True, time.monotonic()
            bookmark = Bookmark(name, fingerprint, piece.end, None if following else arrival.stamp)
            self._workers.hear(watch, replace(piece, bookmark=bookmark))
        if not new:  # it was only touched, copied over itself or moved
            files.save(watch.database, watch.id, Bookmark(name, fingerprint, heard or 0.0, arrival.stamp))
        self._done[name] = arrival.stamp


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

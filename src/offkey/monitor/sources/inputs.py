"""Every machine's folder or stream, and the jobs that read them. Machines come and go while the others are heard."""

from math import inf
from pathlib import Path

from offkey.monitor.config import Machine
from offkey.monitor.sources.folder import Folder
from offkey.monitor.sources.stream import Feed, Stream, time_to_connect
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Job, Workers

_STAGGER = 0.05  # seconds between opening streams, so that their segments do not all end at once


class Inputs:
    """One thread at a time changes it. Any may look."""

    def __init__(self, workers: Workers) -> None:
        self.folders: dict[str, Folder] = {}
        self.feeds: dict[str, Feed] = {}
        self._workers, self._started = workers, False
        self._jobs: dict[str, Job] = {}  # that have each machine scored
        self._streams: dict[tuple[object, ...], tuple[Stream, Job]] = {}

    def start(self) -> None:
        self._started = True
        for folder in self.folders.values():
            self._watch(folder)
        for feed in self.feeds.values():
            self._pass_on(feed, inf)  # until its stream has had its turn to be prepared
        self._connect()

    def put(self, watch: Watch) -> None:
        """In the place of any with its name. A stream that both use stays open."""
        self._drop(watch.name)
        if not watch.settings.paused:
            self._add(watch)
        self._connect()

    def remove(self, name: str) -> None:
        self._drop(name)
        self._connect()

    def stream_of(self, machine: Machine) -> Stream | None:
        found = self._streams.get(_opening(machine))
        return found[0] if found else None

    def _add(self, watch: Watch) -> None:
        if isinstance(watch.settings.source, Path):
            self.folders[watch.name] = folder = Folder(watch, self._workers, self.folders)
            if self._started:
                self._watch(folder)
        else:
            self.feeds[watch.name] = feed = Feed(watch, self._workers)
            if self._started:
                self._pass_on(feed, 0.0)

    def _drop(self, name: str) -> None:
        self.folders.pop(name, None)
        self.feeds.pop(name, None)
        if job := self._jobs.pop(name, None):
            job.stop()

    def _watch(self, folder: Folder) -> None:
        name = folder.watch.name
        folder.watch.source.allow_start(folder.longest_start)
        self._jobs[name] = self._workers.repeat(f"watching {name}", folder.poll)

    def _pass_on(self, feed: Feed, delay: float) -> None:
        name = feed.watch.name
        feed.watch.source.allow_start(delay + time_to_connect(feed.watch))
        self._jobs[name] = self._workers.repeat(f"scoring {name}", feed.pass_on)

    def _connect(self) -> None:
        """Open the streams that have machines, and close the others."""
        if not self._started:
            return
        sharing: dict[tuple[object, ...], list[Feed]] = {}
        for feed in self.feeds.values():
            sharing.setdefault(_opening(feed.watch.settings), []).append(feed)
        for unused in self._streams.keys() - sharing.keys():
            self._streams.pop(unused)[1].stop()
        delay = 0.0
        for opening, feeds in sharing.items():
            if opening in self._streams:
                self._streams[opening][0].feeds = feeds
                continue
            stream = Stream(str(feeds[0].watch.settings.source), feeds, self._workers)
            job = self._workers.repeat(f"listening to {feeds[0].watch.name}", stream.listen, after=delay)
            self._streams[opening], delay = (stream, job), delay + _STAGGER


def _opening(machine: Machine) -> tuple[object, ...]:
    return machine.source, machine.ca_file, machine.sample_rate, machine.sample_format

"""A stream or sound card, opened once for all the machines on its channels, and again whenever it ends."""

import queue
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from offkey.arrays import Floats
from offkey.audio.ffmpeg import Decoder
from offkey.audio.streams import open_stream, scheme
from offkey.datasets.reading import Stretch, cut_stretches
from offkey.datasets.recording import Channel
from offkey.errors import AudioError
from offkey.monitor.config import Machine
from offkey.monitor.sources.gulps import in_gulps
from offkey.monitor.sources.pieces import Piece, pieces
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Backoff, Stopping, Workers

QUEUED_SECONDS = 30  # of one machine's sound; beyond that, scoring has fallen behind

_LONGEST_PAUSE = 30.0  # between attempts to connect
_SHORTEST_TIMEOUT, _LONGEST_TIMEOUT = 5.0, 15.0
# A large model's first segment costs as much as twenty others. One thread does that work, and leaves room for scoring.
_PREPARING = ThreadPoolExecutor(1, "preparing")


class Feed:
    """One machine's segments on their way to be scored. Live sound cannot wait, so what finds no room is counted."""

    def __init__(self, watch: Watch, workers: Workers) -> None:
        self.watch, self._workers = watch, workers
        self.last_overload: float | None = None
        self._queue: queue.Queue[Piece] = queue.Queue(max(2, round(QUEUED_SECONDS / watch.segment_seconds)))
        self._dropped = self._recorded = 0  # in this run
        self._taken: Piece | None = None

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    @property
    def unrecorded_drops(self) -> int:
        return self._dropped - self._recorded

    def offer(self, piece: Piece) -> None:
        self.watch.source.note_sound()
        try:
            # A short wait lets through the burst that follows a hiccup in the network.
            self._queue.put(piece, timeout=min(2.0, piece.seconds / 2))
        except queue.Full:
            self._dropped, self.last_overload = self._dropped + 1, time.monotonic()

    def pass_on(self) -> float:
        """A piece that cannot be stored is tried again."""
        with suppress(queue.Empty):
            self._taken = self._taken or self._queue.get(timeout=1)
        if self._taken:
            self._workers.process(self.watch, self._taken)
            self._taken = None
        if drops := self.unrecorded_drops:
            with self.watch.journal.changing() as status:
                status.segments_dropped += drops
            self._recorded += drops
        return 0.0


class _Branch:
    """One machine's share of an open stream. Blocks wait here until they fill a segment."""

    def __init__(self, feed: Feed, sample_rate: int) -> None:
        self.sample_rate, self.has_ended = sample_rate, False
        self._feed, self._seconds = feed, feed.watch.segment_seconds
        self._waiting: deque[Floats] = deque()
        self._samples = 0  # that are in no segment yet
        self._pieces = self._cut()

    def blocks(self) -> Iterator[Floats]:
        while self._waiting:
            yield self._waiting.popleft()

    def add(self, block: Floats) -> None:
        if self.has_ended:
            return
        self._waiting.append(block)
        self._samples += block.shape[1]
        length = round(self._seconds * self.sample_rate)
        while self._samples >= length and (piece := next(self._pieces, None)):
            self._samples -= length
            self._feed.offer(piece)

    def finish(self) -> None:
        for piece in self._pieces:
            self._feed.offer(piece)

    def _cut(self) -> Iterator[Piece]:
        def timed(stretch: Stretch) -> Stretch:
            return replace(stretch, time=datetime.now(UTC) - timedelta(seconds=stretch.end - stretch.start))

        watch, seconds = self._feed.watch, self._seconds
        stretches = cut_stretches(self, watch.recording("live sound"), seconds)
        try:
            for piece in pieces(timed(each) for each in stretches if each.end - each.start >= seconds / 2):
                watch.source.report("")
                yield piece
        except AudioError as error:  # a channel that it lacks is no reason to stop the other machines
            _report_broken(watch, error)
        else:
            watch.source.report("it closed, or stopped sending")
        self.has_ended = True


class Tap:
    """The sound of a stream that is already open. Few cards and cameras can be opened twice."""

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.waiting: queue.SimpleQueue[Floats] = queue.SimpleQueue()

    def blocks(self) -> Iterator[Floats]:
        with suppress(queue.Empty):
            while True:
                yield self.waiting.get(timeout=_SHORTEST_TIMEOUT)


class Stream:
    """Another thread may replace `feeds` at any time. The machines that stay lose no sound by that."""

    def __init__(self, address: str, feeds: list[Feed], workers: Workers) -> None:
        self._address, self.feeds, self._workers = address, feeds, workers
        self._backoff = Backoff(_LONGEST_PAUSE)
        self._sample_rate: int | None = None  # while it is open
        self._taps: set[Tap] = set()
        self._is_prepared = False

    def listen(self) -> float:
        """Until it ends. Give the pause before the next attempt."""
        if not self._is_prepared:
            self._prepare()
        machines = [feed.watch.settings for feed in self.feeds]
        silence = min(each.longest_silence for each in machines)
        timeout, channels = min(max(silence, _SHORTEST_TIMEOUT), _LONGEST_TIMEOUT), _channels_for(self.feeds)
        began = time.monotonic()
        try:
            # Machines that share a source agree on how it is opened.
            with open_source(machines[0], timeout, channels) as decoder:
                self._sample_rate = decoder.sample_rate
                self._share(decoder, max(channels, decoder.channels))
        except AudioError as error:
            for feed in self.feeds:
                _report_broken(feed.watch, error)
        finally:
            self._sample_rate = None
        if time.monotonic() - began > 2 * _LONGEST_PAUSE:
            self._backoff.reset()
        return self._backoff.next()

    def _prepare(self) -> None:
        """Before it is opened, or the sound of hundreds of streams would pile up and be dropped at the start."""
        self._is_prepared, stopping = True, self._workers.own_stop

        def prepare() -> None:
            for judge in filter(None, (feed.watch.models.judge for feed in self.feeds)):
                if not stopping.is_set():
                    judge.model.detectors[judge.name].prepare()

        try:
            _PREPARING.submit(prepare).result()
        finally:
            for feed in self.feeds:
                feed.watch.source.allow_start(time_to_connect(feed.watch))
        if stopping.is_set():
            raise Stopping

    @contextmanager
    def tapped(self) -> Iterator[Tap | None]:
        """None unless it is open."""
        if (sample_rate := self._sample_rate) is None:
            yield None
            return
        self._taps.add(tap := Tap(sample_rate))
        try:
            yield tap
        finally:
            self._taps.discard(tap)

    def _share(self, decoder: Decoder, channels: int) -> None:
        feeds: list[Feed] = []
        branches: dict[Feed, _Branch] = {}
        for block in self._blocks(decoder):
            if feeds is not self.feeds:
                feeds = self.feeds
                if scheme(self._address) is None and _channels_for(feeds) > channels:
                    break  # a card gives more channels only if it is opened again
                branches = {feed: branches.get(feed) or _Branch(feed, decoder.sample_rate) for feed in feeds}
            for tap in self._taps.copy():
                tap.waiting.put(block)
            for branch in branches.values():
                branch.add(block)
            if all(branch.has_ended for branch in branches.values()):
                return
        for branch in branches.values():
            branch.finish()

    def _blocks(self, decoder: Decoder) -> Iterator[Floats]:
        over_tcp, stopping = scheme(self._address) in ("rtsp", "rtsps"), self._workers.own_stop
        for block in in_gulps(decoder, self._note_overload) if over_tcp else decoder.blocks():
            if stopping.is_set():
                raise Stopping
            yield block

    def _note_overload(self) -> None:
        for feed in self.feeds:
            feed.last_overload = time.monotonic()


def open_source(machine: Machine, timeout: float, channels: int) -> Decoder:
    return open_stream(
        str(machine.source),
        timeout,
        channels,
        ca_file=machine.ca_file,
        sample_rate=machine.sample_rate,
        sample_format=machine.sample_format,
    )


def channels_to_hold(*wanted: Channel | None) -> int:
    return 1 + max((each for each in wanted if isinstance(each, int)), default=0)


def _channels_for(feeds: list[Feed]) -> int:
    return max(channels_to_hold(feed.watch.channel, feed.watch.room_channel) for feed in feeds)


def time_to_connect(watch: Watch) -> float:
    """Seconds within which a stream that works gives its first segment."""
    return _SHORTEST_TIMEOUT + min(watch.settings.longest_silence, _LONGEST_TIMEOUT) + watch.segment_seconds


def _report_broken(watch: Watch, error: AudioError) -> None:
    watch.source.report(str(error), broken_after=time_to_connect(watch))

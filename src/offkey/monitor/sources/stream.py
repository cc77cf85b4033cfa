"""A stream or sound card, opened once for all the machines on its channels, and again whenever it ends."""

import queue
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import tee

from offkey.arrays import Floats
from offkey.audio.ffmpeg import Decoder
from offkey.audio.streams import open_stream, scheme
from offkey.datasets.reading import Stretch, cut_stretches
from offkey.errors import AudioError
from offkey.monitor.sources.gulps import in_gulps
from offkey.monitor.sources.pieces import Piece, pieces
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Backoff, Stopping, Workers

QUEUED_SECONDS = 30  # of one machine's sound; beyond that, scoring has fallen behind

_LONGEST_PAUSE = 30.0  # between attempts to connect
_SHORTEST_TIMEOUT, _LONGEST_TIMEOUT = 5.0, 15.0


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
    """One of several readers of a decoder."""

    def __init__(self, decoder: Decoder, blocks: Iterator[Floats]) -> None:
        self.sample_rate, self._blocks = decoder.sample_rate, blocks

    def blocks(self) -> Iterator[Floats]:
        return self._blocks


class Stream:
    def __init__(self, address: str, feeds: list[Feed], workers: Workers) -> None:
        self._address, self._feeds, self._workers = address, feeds, workers
        self._backoff = Backoff(_LONGEST_PAUSE)

    def listen(self) -> float:
        """Until it ends. Give the pause before the next attempt."""
        watches = [feed.watch for feed in self._feeds]
        silence = min(watch.settings.longest_silence for watch in watches)
        wanted = [each for watch in watches for each in (watch.channel, watch.room_channel) if isinstance(each, int)]
        channels = 1 + max(wanted, default=0)
        settings = watches[0].settings  # machines that share a source agree on how it is opened
        began = time.monotonic()
        try:
            with open_stream(
                self._address,
                min(max(silence, _SHORTEST_TIMEOUT), _LONGEST_TIMEOUT),
                channels,
                ca_file=settings.ca_file,
                sample_rate=settings.sample_rate,
                sample_format=settings.sample_format,
            ) as decoder:
                self._share(decoder)
        except AudioError as error:
            for watch in watches:
                _report_broken(watch, error)
        if time.monotonic() - began > 2 * _LONGEST_PAUSE:
            self._backoff.reset()
        return self._backoff.next()

    def _share(self, decoder: Decoder) -> None:
        blocks = self._blocks(decoder)
        readers = {  # `tee` lets go of blocks only in large batches, so a single machine does without it
            feed: self._pieces(feed.watch, _Branch(decoder, own))
            for feed, own in zip(
                self._feeds, tee(blocks, len(self._feeds)) if self._feeds[1:] else [blocks], strict=True
            )
        }
        due = {feed: feed.watch.segment_seconds for feed in readers}
        while readers:
            feed = min(readers, key=due.__getitem__)
            if piece := next(readers[feed], None):
                due[feed] = piece.end + feed.watch.segment_seconds
                feed.offer(piece)
            else:
                del readers[feed]  # or its branch would hold on to every block from now on

    def _blocks(self, decoder: Decoder) -> Iterator[Floats]:
        over_tcp = scheme(self._address) in ("rtsp", "rtsps")
        for block in in_gulps(decoder, self._note_overload) if over_tcp else decoder.blocks():
            if self._workers.stopping.is_set():
                raise Stopping
            yield block

    def _note_overload(self) -> None:
        for feed in self._feeds:
            feed.last_overload = time.monotonic()

    def _pieces(self, watch: Watch, branch: _Branch) -> Iterator[Piece]:
        def timed(stretch: Stretch) -> Stretch:
            return replace(stretch, time=datetime.now(UTC) - timedelta(seconds=stretch.end - stretch.start))

        seconds = watch.segment_seconds
        stretches = cut_stretches(branch, watch.recording("live sound"), seconds)
        try:
            for piece in pieces(timed(each) for each in stretches if each.end - each.start >= seconds / 2):
                watch.source.report("")
                yield piece
        except AudioError as error:  # a channel that it lacks is no reason to stop the other machines
            _report_broken(watch, error)
        else:
            watch.source.report("it closed, or stopped sending")


def time_to_connect(watch: Watch) -> float:
    """Seconds within which a stream that works gives its first segment."""
    return _SHORTEST_TIMEOUT + min(watch.settings.longest_silence, _LONGEST_TIMEOUT) + watch.segment_seconds


def _report_broken(watch: Watch, error: AudioError) -> None:
    watch.source.report(str(error), broken_after=time_to_connect(watch))

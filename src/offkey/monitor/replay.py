"""The events that past recordings would have raised: the monitor's own path, with a scratch history and no outputs."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from offkey.datasets.discover import find_recordings
from offkey.datasets.machines import match_machines
from offkey.datasets.reading import Stretch, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.monitor.config import Config
from offkey.monitor.history.database import FILE_NAME, Database
from offkey.monitor.history.outbox import Outbox
from offkey.monitor.models import Judge
from offkey.monitor.sources.arrivals import order
from offkey.monitor.sources.pieces import Piece, pieces
from offkey.monitor.versions import Versions, load_with_checksum
from offkey.monitor.watch import Watch
from offkey.parallel import ordered_map
from offkey.progress import progress_bar
from offkey.text import readable


@dataclass(frozen=True)
class Change:
    machine: str
    state: str  # the kind of event
    change: str
    after: float  # seconds of this machine's sound
    time: datetime | None
    file: str | None
    start: float | None
    text: str


class Replay:
    """Iterate over it for the changes. The totals are whole after that."""

    def __init__(
        self,
        config: Config,
        paths: Sequence[Path],
        machine: str | None = None,
        channel: Channel | None = None,
        input_rate: float | str | None = None,
    ) -> None:
        if input_rate is None and all(each.input_rate for each in config.machines if machine in (None, each.name)):
            input_rate = "auto"  # their tables are wanted, and each machine's own rate comes later
        found = find_recordings(paths, machine=machine, channel=channel, input_rate=input_rate)
        self.recordings = match_machines(found, [each.name for each in config.machines])
        self.seconds = self.seconds_learning = 0.0
        self.unreadable = 0
        self._config = config

    def __iter__(self) -> Iterator[Change]:
        loader = cache(load_with_checksum)
        for settings in self._config.machines:
            own = [each for each in self.recordings if each.machine == settings.name]
            if not own:
                continue
            model = self._model_in_use(Versions(settings, self._config.data_dir / "models", loader))
            with tempfile.TemporaryDirectory() as scratch, closing(Database(None)) as database:
                config = self._config.model_copy(update={"data_dir": Path(scratch)})
                watch = Watch(
                    settings, config, database, Outbox(database, []), Versions(settings, Path(scratch), loader), model
                )
                yield from self._play(watch, sorted(map(watch.as_configured, own), key=order))

    def _model_in_use(self, versions: Versions) -> Model | None:
        if not (path := self._config.data_dir / FILE_NAME).exists():
            return versions.configured
        with closing(Database(path, read_only=True)) as history:
            return versions.load(None if history.is_new else versions.file_in_use(history))

    def _play(self, watch: Watch, recordings: list[Recording]) -> Iterator[Change]:
        after = 0.0
        for piece, scored in ordered_map(partial(_scored, watch), _pieces(watch, recordings)):
            stretch = piece.stretch if isinstance(piece.stretch, Stretch) else None
            self.unreadable += stretch is None
            self.seconds_learning += piece.seconds * bool(watch.status.learning)
            notices = watch.process(piece, scored)
            self.seconds, after = self.seconds + piece.seconds, after + piece.seconds
            start = stretch.start if stretch else None
            for notice in notices:
                text = "" if notice.change == "ended" else notice.text
                yield Change(watch.name, notice.kind, notice.change, after, piece.time, piece.file, start, text)
                if notice.change == "ended":  # nobody will listen to them
                    watch.database.change("DELETE FROM clips WHERE event = ?", notice.event and notice.event.id)


def _pieces(watch: Watch, recordings: list[Recording]) -> Iterator[Piece]:
    with progress_bar(f"Replaying {watch.name}", len(recordings)) as advance:
        for recording in recordings:
            yield from pieces(read_stretches(recording, watch.segment_seconds), readable(recording.file))
            advance()


def _scored(watch: Watch, piece: Piece) -> tuple[Piece, tuple[Judge, Row] | None]:
    return piece, watch.score(piece)

"""One machine under watch: each piece of its sound is learned or scored, and given to its tracker."""

import logging
import time
from dataclasses import replace

from offkey.audio.segments import DEFAULT_SECONDS
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.judging.rules import Rules
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.monitor.config import Config, Machine, in_settings_terms
from offkey.monitor.describing import describe, optional
from offkey.monitor.history import files, scores
from offkey.monitor.history.database import Database
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.journal import Journal, Origin
from offkey.monitor.learning.buffer import TrainingBuffer
from offkey.monitor.learning.examples import Examples
from offkey.monitor.learning.learner import Learner
from offkey.monitor.learning.refiner import Refiner
from offkey.monitor.models import Judge, Models
from offkey.monitor.plant.signals import Signals
from offkey.monitor.sources.health import SourceHealth
from offkey.monitor.sources.pieces import Piece
from offkey.monitor.status import RECENT_SCORES, Status
from offkey.monitor.versions import Versions
from offkey.scoring.operating_points import Points
from offkey.scoring.states import RUNNING

log = logging.getLogger("offkey.monitor")


class Watch:
    def __init__(
        self,
        settings: Machine,
        config: Config,
        database: Database,
        outbox: Outbox,
        versions: Versions,
        model: Model | None,
    ) -> None:
        self.name, self.settings, self.database = settings.name, settings, database
        self.channel, self.room_channel = versions.channels()
        self.column = versions.column()
        self._lacks_room = False
        self.signals = Signals.of(settings)
        self.journal = Journal(database, self.name, outbox)
        self.id, self.lock = self.journal.machine, self.journal.lock
        self.models = Models(versions, model, config.alarms_for(settings), self.journal)
        first, later, examples = (
            config.data_dir / "learning" / f"{self.id}{part}" if config.history.store_audio else None
            for part in ("", "-later", "-examples")
        )
        self.examples = Examples(examples)
        self.refiner = Refiner(settings, TrainingBuffer(later, later=True), self.examples, self.journal, self.models)
        self.learner = Learner(settings, TrainingBuffer(first), self.examples, self.refiner, self.journal, self.models)
        self.source = SourceHealth(settings, max(self.status.heard_at or 0, self.status.added_at or 0))
        if self.status.added_at is None:
            self.await_sound_afresh()
        self.set_paused(settings.paused)

    @property
    def status(self) -> Status:
        return self.journal.status

    @property
    def judge(self) -> Judge | None:
        """None while it learns, when alarms are off."""
        status, judge = self.status, self.models.judge
        if judge is None or status.learning:
            return None
        return judge.provisional if status.is_provisional else judge

    @property
    def source_problem(self) -> str:
        if self.status.paused:
            return ""
        if self._lacks_room and not self.source.problem:
            return f"it has no channel {self.room_channel} for the room's microphone, and is judged without"
        return self.source.problem

    @property
    def learned_conditions(self) -> str | None:
        """In words; None without a model."""
        if (judge := self.judge) is None:
            return None
        points = Points.of(judge.model.detectors[judge.name].references)
        return points.in_words(points.near)

    @property
    def segment_seconds(self) -> float:
        judge = self.models.judge
        return judge.model.front_end.seconds if judge else self.settings.segment or DEFAULT_SECONDS

    def recording(self, file: str) -> Recording:
        return self.as_configured(Recording(file))

    def as_configured(self, recording: Recording) -> Recording:
        """With the machine's channels and rate, where it has none of its own."""
        channel, rate = self.column if recording.is_table else self.channel, self.settings.input_rate
        return replace(
            recording,
            channel=channel if recording.channel is None else recording.channel,
            room_channel=self.room_channel,
            input_rate=recording.input_rate or (None if rate == "auto" else rate),
        )

    def score(self, piece: Piece) -> tuple[Judge, Row] | None:
        """The part of `process` that threads may do ahead of it, in any order."""
        judge = self.judge
        return (judge, judge.score(piece.stretch)) if judge else None

    def process(self, piece: Piece, scored: tuple[Judge, Row] | None = None) -> list[Notice]:
        """Give the notices that the piece led to. If this raises, nothing of the piece was stored."""
        self.source.note_sound()
        if isinstance(piece.stretch, Stretch):
            self._lacks_room = self.room_channel is not None and piece.stretch.room is None
        with self.lock:
            if (judge := self.judge) is None:
                return self._learn(piece)
            row = scored[1] if scored and scored[0] is judge else judge.score(piece.stretch)
            origin = Origin(piece.file, row.start, row.score)
            sample = None
            with optional("take a sample to learn from"):
                sample = self.refiner.examine(piece, row, judge)
            with self.journal.changing() as status:
                self._store(status, piece, row, judge.rules)
                self.refiner.follow(status, piece, row, sample)
            notices = self.journal.told
            if isinstance(piece.stretch, Stretch):
                notices = describe(self.journal, judge, judge.named(piece.stretch), row, origin)
            with optional("refine a model"):
                self.refiner.review()
            return notices

    def _learn(self, piece: Piece) -> list[Notice]:
        row = self.learner.examine(piece)
        with self.journal.changing() as status:
            self._store(status, piece, row, Rules.without_model(self.segment_seconds, self.models.alarms))
            self.learner.count(status, piece, row)
        notices = self.journal.told
        try:
            self.learner.review()
        except (OffkeyError, OSError) as error:  # the piece is stored, and must not be offered again
            log.warning("%s: its new model must wait: %s", self.name, error)
        return notices

    def _store(self, status: Status, piece: Piece, row: Row, rules: Rules) -> None:
        """The row, its place in its file, and the tracker's answer to it."""
        row, now = replace(row, note=in_settings_terms(row.note), time=piece.time), time.time()
        self.journal.end_silence(status)
        status.time = row.time.timestamp() if row.time else now
        status.level, status.note = piece.level, row.note
        if isinstance(piece.stretch, Stretch):
            status.heard_at = now
        else:
            status.note = f"cannot read {piece.file}: {row.note}"
        status.segment_state = None if status.learning else row.state
        file = files.save(self.database, self.id, piece.bookmark) if piece.bookmark else None
        if piece.bookmark and piece.bookmark.problem:
            log.warning("%s: %r: %s", self.name, piece.file, piece.bookmark.problem)
            status.files_damaged, status.damaged_at = status.files_damaged + 1, now
        if not status.learning:
            status.segments_scored += row.score is not None
            status.recent = (*status.recent, row.score if row.state in RUNNING else None)[-RECENT_SCORES:]
            scores.add(self.database, self.id, row, status.time, status.level, file)
        status.tracker, transitions = status.tracker.after(row, rules)
        self.journal.follow(status, transitions, Origin(piece.file, row.start, row.score))
        if row.state == "anomalous":
            self.journal.note_score(row.score)

    def await_sound_afresh(self) -> None:
        """The wait for `no_data` begins now."""
        with self.journal.changing() as status:
            status.added_at = time.time()
        self.source = SourceHealth(self.settings, time.time())

    def set_paused(self, paused: bool) -> None:
        """Its caller stops or starts the source. Open events stay open, but for `no_data`."""
        if paused != self.status.paused:
            self.await_sound_afresh()
            with self.journal.changing() as status:
                self.journal.end_silence(status)
                status.paused, status.level = paused, None

    def check_source(self) -> None:
        """Begin or end `no_data`."""
        if self._source_is_as_stored():
            return
        with self.lock:
            if self._source_is_as_stored():  # by now, after the wait for the lock
                return
            with self.journal.changing() as status:
                if silence := self.source.silence(self.segment_seconds):
                    self.journal.begin_silence(status, silence.since, silence.cause)
                else:
                    self.journal.end_silence(status)

    def _source_is_as_stored(self) -> bool:
        if self.status.paused:
            return True
        if silence := self.source.silence(self.segment_seconds):
            return silence.cause == self.status.silence
        return not self.status.silence or self.source.is_starting or self.source.is_broken

"""One machine under watch: each piece of its sound is learned or scored, and all that follows is stored at once."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import log10

from offkey.audio.segments import DEFAULT_SECONDS
from offkey.audio.signal import HEAVY_CLIPPING, SILENCE, signal_health
from offkey.datasets.reading import Stretch, Unreadable
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.model.summary import duration
from offkey.monitor.config import Config, Machine
from offkey.monitor.history import files, scores
from offkey.monitor.history.database import Database
from offkey.monitor.history.outbox import Outbox
from offkey.monitor.journal import Cause, Journal
from offkey.monitor.learning import TRAINING, Lesson
from offkey.monitor.models import Versions
from offkey.monitor.rules import Evidence, Rule
from offkey.monitor.sources.pieces import Piece
from offkey.monitor.status import RECENT_SCORES, Status
from offkey.pictures.pages import readable

log = logging.getLogger("offkey.monitor")


@dataclass(frozen=True)
class Judge:
    """A model, what it calls the machine, and the alarm rule that follows from it."""

    model: Model
    name: str
    rule: Rule

    def named(self, stretch: Stretch) -> Stretch:
        return replace(stretch, recording=replace(stretch.recording, machine=self.name))

    def score(self, stretch: Stretch | Unreadable) -> Row:
        if isinstance(stretch, Unreadable):
            return self.model.score_stretch(stretch)
        return self.model.score_stretch(self.named(stretch))


class Watch:
    """Threads may read `status` and `judge` at any time. Whoever changes them holds `lock`."""

    def __init__(
        self,
        settings: Machine,
        config: Config,
        database: Database,
        outbox: Outbox,
        versions: Versions,
        model: Model | None,
    ) -> None:
        self.name, self.settings, self.database, self.versions = settings.name, settings, database, versions
        self.lock = threading.RLock()
        self.source_problem = ""
        self.last_sound = time.monotonic()
        budget = settings.false_alarms_per_month or config.alarms.false_alarms_per_month
        self.alarms = config.alarms.model_copy(update={"false_alarms_per_month": budget})
        self.judge = self.judge_for(model)
        self.channel = settings.channel
        if self.channel is None and (configured := versions.configured):
            self.channel = configured.machine(versions.name_in(configured)).channel or None
        database.change("INSERT OR IGNORE INTO machines (name, status) VALUES (?, '{}')", self.name)
        self.id, stored = database.rows("SELECT id, status FROM machines WHERE name = ?", self.name)[0]
        self.status = Status.model_validate_json(stored)
        self.journal = Journal(database, self.id, outbox, config.web.public_url)
        folder = config.data_dir / "learning" / str(self.id)
        self.lesson = Lesson(folder if config.history.store_audio else None, settings.learn_for)
        self._resume()

    def _resume(self) -> None:
        before = self.status
        learning = self.judge is None or (before.learned is not None and before.base == self.versions.base)
        if not learning or before.learned is None:
            self.lesson.forget()
        learned = (before.learned or 0.0 if len(self.lesson) else 0.0) if learning else None
        if (learned, self.versions.base) != (before.learned, before.base):
            with self.changing() as status:
                status.learned, status.base = learned, self.versions.base
                status.evidence = Evidence() if learning else status.evidence

    def judge_for(self, model: Model | None) -> Judge | None:
        if model is None:
            return None
        name = self.versions.name_in(model)
        return Judge(model, name, Rule.of(model, name, self.alarms))

    @property
    def segment_seconds(self) -> float:
        return self.judge.model.front_end.seconds if self.judge else self.settings.segment or DEFAULT_SECONDS

    def recording(self, file: str) -> Recording:
        return Recording(file, channel=self.channel)

    @contextmanager
    def changing(self, cause: Cause | None = None) -> Iterator[Status]:
        """Give a copy of the status to change. It counts only once it is stored, with the block's other changes."""
        with self.lock:
            status = self.status.model_copy()
            self.journal.told.clear()
            with self.database.transaction():
                yield status
                self.journal.write(self.status, status, cause)
            self.status = status
            for notice in self.journal.told:
                log.info("%s%s", notice.title, f". {notice.text}" if notice.change in ("began", "escalated") else "")

    def score(self, piece: Piece) -> tuple[Judge, Row] | None:
        """The part of `hear` that threads may do ahead of it, in any order."""
        judge = self.judge
        return (judge, judge.score(piece.stretch)) if judge and self.status.learned is None else None

    def hear(self, piece: Piece, scored: tuple[Judge, Row] | None = None) -> None:
        with self.lock:
            if self.judge is None or self.status.learned is not None:
                self._learn(piece)
            else:
                row = scored[1] if scored and scored[0] is self.judge else self.judge.score(piece.stretch)
                self._judge(piece, row, self.judge)
            self.last_sound = time.monotonic()

    def _judge(self, piece: Piece, row: Row, judge: Judge) -> None:
        row = replace(row, note=_in_settings_terms(row.note))
        before = evidence = self.status.evidence
        cause = Cause(row, piece.file)
        if row.score is not None and row.state in ("normal", "anomalous"):
            evidence = judge.rule.after(before, row.score, piece.seconds)
        if row.state == "anomalous" and isinstance(piece.stretch, Stretch):
            raised = evidence.concern not in ("healthy", before.concern)
            cause = Cause.anomalous(row, piece.file, judge.named(piece.stretch), judge.model, explain=raised)
        with self.changing(cause) as status:
            file = self._note_sound(status, piece, row)
            status.evidence = evidence
            status.segments_scored += row.score is not None
            running = row.state in ("normal", "anomalous")
            status.recent = (*status.recent, row.score if running else None)[-RECENT_SCORES:]
            scores.add(self.database, self.id, row, status.time or time.time(), status.level, file)

    def _note_sound(self, status: Status, piece: Piece, row: Row) -> int | None:
        """Give the id of the piece's file."""
        stretch, now = piece.stretch, time.time()
        status.silent, status.heard_at, status.note, status.time, status.level = False, now, row.note, now, None
        seconds = self.segment_seconds
        if isinstance(stretch, Stretch):
            seconds = piece.seconds
            status.time = stretch.time.timestamp() if stretch.time else now
            status.level = round(20 * log10(max(float(stretch.samples.std()), SILENCE / 10)), 1)
        else:
            log.warning("%s: cannot read %r: %s", self.name, piece.file, row.note)
        status.activity = status.activity.after(row.state, seconds, self.alarms)
        return files.save(self.database, self.id, piece.bookmark) if piece.bookmark else None

    def _learn(self, piece: Piece) -> None:
        stretch, learned = piece.stretch, self.status.learned or 0.0
        flaw = _in_settings_terms(_flaw(stretch))
        if isinstance(stretch, Stretch) and not flaw:
            if piece.seconds > (stretch.end - stretch.start) / 2:  # not mostly a repeat of the one before
                self.lesson.offer(stretch, learned)
            learned += piece.seconds
        start = stretch.start if isinstance(stretch, Stretch) else None
        row = Row("", self.name, start, None, None, None, "sensor_fault" if flaw else "normal", flaw)
        with self.changing(Cause(row, piece.file)) as status:
            self._note_sound(status, piece, row)
            status.learned = learned
        try:
            self.finish_learning()
        except (OffkeyError, OSError) as error:  # the piece is stored, and must not be offered again
            log.warning("%s: its new model must wait: %s", self.name, error)

    def finish_learning(self) -> None:
        """If it has heard enough, and no other machine is being trained."""
        if not self.lesson.is_over(self.status.learned or 0.0) or not TRAINING.acquire(blocking=False):
            return
        try:
            # A stream is cut at one length for as long as it is open.
            fixed = self.judge or self.settings.segment or isinstance(self.settings.source, str)
            model = self.lesson.train(self.name, self.segment_seconds if fixed else None)
        except OffkeyError as error:
            log.warning("%s: learning begins again: %s", self.name, error)
            with self.changing() as status:
                status.learned, status.note = 0.0, readable(f"learning began again: {error}")
        else:
            file = self.versions.save(model, self.id)
            with self.changing() as status:
                self.versions.record(self.database, self.id, file)
                status.learned, status.recent = None, ()
            self.judge = self.judge_for(model)
            log.info("%s: %s", self.name, " ".join(str(model.summary).splitlines()))
        finally:
            TRAINING.release()
        self.lesson.forget()

    def check_silence(self) -> None:
        """Say `no_data` if no whole segment has come for too long."""
        limit = self.settings.longest_silence + self.segment_seconds
        if self.status.silent or time.monotonic() - self.last_sound < limit:
            return
        with self.changing() as status:
            if time.monotonic() - self.last_sound >= limit:  # still, after the wait for the lock
                cause = self.source_problem and f": {self.source_problem}"
                status.silent, status.level = True, None
                status.note = f"no sound from {self.settings.shown_source} for over {duration(limit)}{cause}"

    def report_problem(self, problem: str) -> None:
        """Of the source; nothing once it works again."""
        problem = _in_settings_terms(problem)
        if problem and problem != self.source_problem:
            log.warning("%s: %s: %s", self.name, self.settings.shown_source, problem)
        self.source_problem = problem


def _flaw(stretch: Stretch | Unreadable) -> str:
    """Why this sound is of no use to learn from."""
    if isinstance(stretch, Unreadable):
        return stretch.cause
    health = signal_health(stretch.samples, stretch.sample_rate)
    if stretch.channel_hint or health.silent:
        return stretch.channel_hint or "no signal: check the microphone and its cable"
    return f"{health.clipped:.0%} of the samples are clipped: lower the gain" if health.clipped > HEAVY_CLIPPING else ""


def _in_settings_terms(note: str) -> str:
    return readable(note.replace("--channel", "channel"))

"""Collecting a machine's sound until it has run for `learn_for`, and then training its model.

Only training can tell a stop from quiet idling. So a machine whose level varies widely is trained on trial from time
to time, and the sound below the level of the stops that this finds no longer counts.
"""

import logging
from dataclasses import replace
from math import inf

import numpy as np

from offkey.audio.segments import DEFAULT_SECONDS
from offkey.datasets.reading import Stretch
from offkey.errors import OffkeyError
from offkey.model.learning import FEWEST_SEGMENTS
from offkey.model.model import Model
from offkey.model.revising import with_stops
from offkey.model.rows import Row
from offkey.model.training import train
from offkey.monitor.config import Machine
from offkey.monitor.history import events, levels, remarks
from offkey.monitor.history.events import Topic
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.journal import Journal
from offkey.monitor.learning.buffer import SLOTS, TrainingBuffer
from offkey.monitor.learning.examples import Examples
from offkey.monitor.learning.refiner import Refiner
from offkey.monitor.learning.turns import TRAINING
from offkey.monitor.models import Models
from offkey.monitor.sources.pieces import Piece, level_of
from offkey.monitor.status import Progress, SetAside, Status
from offkey.scoring.flaws import Screen
from offkey.scoring.states import RUNNING, State
from offkey.scoring.stops import STOPPED_DB
from offkey.text import readable
from offkey.tuning.naming import with_faults_of

_FIRST_TRIAL = 1 / 8  # of `learn_for`; each later trial comes after twice as much sound
_TIMED_CLIPS = 100  # segments that are enough where recordings are far apart: an hour of their sound can take a week

log = logging.getLogger("offkey.monitor")


class Learner:
    """Its caller holds the journal's lock."""

    def __init__(
        self,
        settings: Machine,
        buffer: TrainingBuffer,
        examples: Examples,
        refiner: Refiner,
        journal: Journal,
        models: Models,
    ) -> None:
        self._settings, self._buffer, self._journal, self._models = settings, buffer, journal, models
        self._examples, self._refiner, self._screen = examples, refiner, Screen()
        self._resume()

    def _resume(self) -> None:
        """After a restart, learning goes on unless its sound is gone or a new model has been configured."""
        before, base = self._journal.status, self._models.versions.base
        should_learn = self._models.judge is None or (before.learning is not None and before.base == base)
        if not should_learn:
            self.stop()
        elif before.learning is None or not len(self._buffer):
            self.begin()
        if before.base != base:
            with self._journal.changing() as status:
                status.base = base

    @property
    def share_done(self) -> float | None:
        progress = self._journal.status.learning
        return self._share_done(progress) if progress else None

    def _share_done(self, progress: Progress) -> float:
        shares = [progress.running / self._sound_needed(progress), 1.0]
        if self._is_sparse(progress):
            shares.append(progress.span / self._settings.learn_for)
        return min(shares)

    def _is_sparse(self, progress: Progress) -> bool:
        return bool(self._settings.refine_for) and progress.span > 2 * progress.heard

    def _sound_needed(self, progress: Progress) -> float:
        if self._is_sparse(progress) and progress.segments:
            return min(self._settings.learn_for, _TIMED_CLIPS * progress.heard / progress.segments)
        return self._settings.learn_for

    def begin(self, note: str = "") -> None:
        """From nothing. It ends the events that the old model raised."""
        self._buffer.clear()
        self._screen = Screen()
        with self._journal.changing() as status:
            levels.forget(self._journal.database, self._journal.machine)
            tracker, ended = status.tracker.afresh()
            if not status.learning:
                topics: list[Topic] = [*(each.episode.topic for each in ended), "anchor"]
                numbers = tuple(filter(None, map(self._journal.open_event, topics)))
                refinement = self._journal.status.refinement
                status.set_aside = SetAside(tracker=status.tracker, events=numbers, refinement=refinement)
            self._refiner.abandon(status)
            status.tracker = tracker
            self._journal.follow(status, ended)
            status.learning, status.note = Progress(), note

    def begin_again(self, remark: Remark = NOBODY) -> None:
        """As after a repair. The earlier model is kept."""
        with self._journal.lock:
            self.begin()
            remarks.log(self._journal.database, self._journal.machine, "Began to learn again", remark)

    def stop(self, remark: Remark = NOBODY) -> None:
        """Without a new model. The events that `begin` ended are open again."""
        if self._journal.status.learning:
            with self._journal.changing() as status:
                if status.set_aside:
                    self._bring_back(status, status.set_aside, remark)
                self._end(status)
                status.went_back, status.note = True, ""
                remarks.log(self._journal.database, self._journal.machine, "Stopped learning", remark)
        self._buffer.clear()

    def _bring_back(self, status: Status, aside: SetAside, remark: Remark) -> None:
        status.tracker = replace(aside.tracker, clock=status.tracker.clock, sensor=status.tracker.sensor)
        status.refinement = aside.refinement
        for event in aside.events:
            found = events.get(self._journal.database, event)
            if found and not self._journal.open_event(found.topic):
                self._journal.reopen(status, event, "Learning was stopped.", remark)

    def _end(self, status: Status) -> None:
        levels.forget(self._journal.database, self._journal.machine)
        status.learning = status.set_aside = None

    def examine(self, piece: Piece) -> Row:
        """Keep the piece if training can use it. Its row has no score, and says only whether the sensor works."""
        stretch, progress = piece.stretch, self._journal.status.learning
        file, name, flaw = stretch.recording.file, self._settings.name, self._screen.flaw(stretch)
        if not isinstance(stretch, Stretch):
            return Row(file, name, None, None, None, None, "error", flaw)
        mostly_new = piece.seconds > (stretch.end - stretch.start) / 2  # and not a repeat of the one before
        if progress and mostly_new and not flaw:
            slot = int(progress.heard / self._sound_needed(progress) * SLOTS)
            self._buffer.offer(stretch, level_of(stretch), slot)
            self._buffer.thin(-inf if progress.stop_level is None else progress.stop_level)
        state: State = "sensor_fault" if flaw else "normal"
        return Row(file, name, stretch.start, stretch.end, None, None, state, flaw, stretch.time)

    def count(self, status: Status, piece: Piece, row: Row) -> None:
        """Within the block that stores the piece."""
        progress, level = status.learning, piece.level
        if progress is None or level is None or row.state != "normal":
            return
        time = row.time.timestamp() if row.time else None
        levels.add(self._journal.database, self._journal.machine, time, piece.seconds, level)
        is_meant_stop = piece.stretch.recording.running is False
        stopped = is_meant_stop or (progress.stop_level is not None and level < progress.stop_level)
        running = progress.running + (0.0 if stopped else piece.seconds)
        sums = {"heard": progress.heard + piece.seconds, "running": running, "segments": progress.segments + 1}
        sums["meant_stops"] = progress.meant_stops + piece.seconds * is_meant_stop
        status.learning = progress.model_copy(
            update=sums | {"first_time": progress.first_time or time, "last_time": time}
        )
        if is_meant_stop:
            status.note = "its signal says that it stands still, and learning goes on when it runs"
        elif stopped:
            status.note = "it stands still, and learning goes on when it runs"

    def review(self) -> None:
        """Train, if that is due and no other machine is being trained."""
        progress = self._journal.status.learning
        if progress is None or not self._is_due(progress) or not TRAINING.acquire(blocking=False):
            return
        try:
            model = self._train()
            stop_level = _stop_level(model, self._buffer) if self._buffer.may_hold_stops else None
        except OffkeyError as error:
            self._after_failure(progress, error)
            return
        finally:
            TRAINING.release()
        database, machine = self._journal.database, self._journal.machine
        quiet = 0.0 if stop_level is None else levels.seconds_below(database, machine, stop_level)
        running = progress.heard - max(quiet, progress.meant_stops)
        progress = progress.model_copy(
            update={"running": running, "reviewed": progress.heard, "stop_level": stop_level}
        )
        if self._share_done(progress) == 1:
            self._finish(model, 0.0 if stop_level is None else levels.longest_stop(database, machine, stop_level))
            return
        with self._journal.changing() as status:
            status.learning = progress

    def _is_due(self, progress: Progress) -> bool:
        if len(self._buffer) < FEWEST_SEGMENTS:
            return False
        next_trial = max(2 * progress.reviewed, _FIRST_TRIAL * self._sound_needed(progress))
        is_trial_due = self._buffer.may_hold_stops and progress.heard >= next_trial
        return is_trial_due or self._share_done(progress) == 1

    def _train(self) -> Model:
        judge, segment = self._models.judge, self._settings.segment
        if judge:
            segment = judge.model.front_end.seconds
        elif isinstance(self._settings.source, str):  # a stream is cut at one length for as long as it is open
            segment = segment or DEFAULT_SECONDS
        return train(self._buffer.recordings(), machine=self._settings.name, segment=segment)

    def _after_failure(self, progress: Progress, error: OffkeyError) -> None:
        if self._share_done(progress) == 1:
            log.warning("%s: learning begins again: %s", self._settings.name, error)
            self.begin(readable(f"learning began again: {error}"))
            return
        with self._journal.changing() as status:  # it was only a trial
            status.learning = progress.model_copy(update={"reviewed": progress.heard})

    def _finish(self, model: Model, longest_stop: float) -> None:
        # Training saw only a sample of the segments, which does not show how long a stop lasts.
        name = model.machines[0]
        model = with_stops(model, name, [], longest_stop)
        if earlier := self._models.judge:
            model = with_faults_of(model, name, earlier.model, earlier.name)
        with self._models.adopting(model, "learned") as status:
            self._end(status)
            self._refiner.begin(status)
            status.recent, status.note = (), ""
        self._examples.keep(model, name, self._buffer.recordings())
        self._buffer.clear()
        log.info("%s: %s", self._settings.name, " ".join(str(model.summary).splitlines()))


def _stop_level(model: Model, buffer: TrainingBuffer) -> float | None:
    """Half way between the loudest kept segment that the model calls stopped and the next louder running one."""
    stopped: list[float] = []
    running: list[float] = []
    for recording in buffer.recordings():
        for stretch in model.stretches(replace(recording, machine=model.machines[0])):
            state = model.score_stretch(stretch).state
            if isinstance(stretch, Stretch) and state in ("stopped", *RUNNING):
                (stopped if state == "stopped" else running).append(level_of(stretch))
    # A segment in which the machine starts or stops may be called stopped, and be as loud as running is.
    ceiling = np.quantile(running, 0.1) - STOPPED_DB / 2 if running else inf
    if (loudest := max((level for level in stopped if level < ceiling), default=None)) is None:
        return None
    return (loudest + min((level for level in running if level > loudest), default=loudest)) / 2

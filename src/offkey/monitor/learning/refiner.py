"""Going on learning for `refine_for` after the first model, without learning a fault.

Samples of the sound wait in a buffer, and are added to the model from time to time. Each sample is also scored by the
first model, the anchor, which wear cannot drag along.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from offkey.datasets.reading import Stretch
from offkey.errors import OffkeyError
from offkey.judging.rules import CLEAR_SCORE
from offkey.model.assessment import STARTS_OR_STOPS
from offkey.model.revising import with_stops, without_references
from offkey.model.rows import Row, scaled
from offkey.model.updating import update
from offkey.monitor.config import Machine
from offkey.monitor.history import distances, remarks
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.journal import Journal
from offkey.monitor.learning.buffer import TrainingBuffer, later_slot
from offkey.monitor.learning.examples import Examples
from offkey.monitor.learning.rise import has_fallen_back, steady_rise
from offkey.monitor.learning.turns import TRAINING
from offkey.monitor.models import Judge, Models
from offkey.monitor.sources.pieces import Piece, level_of
from offkey.monitor.status import Refinement, Status
from offkey.scoring.states import RUNNING
from offkey.text import count, duration

# Samples and refinements come ever more rarely, down to these numbers in `refine_for`.
_SAMPLES, _REFINEMENTS = 700, 28
_SAMPLES_TO_DOUBLE = 60  # until then: so many samples in as much time as has passed
_FEWEST_TO_REFINE = 12  # samples. Fewer say too little of how far their kind of sound spreads
_MOST_WAITING = 100
_STOP_LEVELS = 20
_LONGER_STOP = 1.2  # times the longest known. Such a stop is learned at once, or each like it would be an event

log = logging.getLogger("offkey.monitor")


@dataclass(frozen=True)
class Sample:
    """What was taken from a segment."""

    distance: float | None = None  # from the anchor, on the scale of `score`
    stop_level: float | None = None
    is_regular: bool = False  # taken because its time had come
    is_extra: bool = False  # taken only because the model did not know it


class Refiner:
    """Its caller holds the journal's lock."""

    def __init__(
        self, settings: Machine, buffer: TrainingBuffer, examples: Examples, journal: Journal, models: Models
    ) -> None:
        self._settings, self._buffer, self._examples = settings, buffer, examples
        self._journal, self._models = journal, models
        self._anchor: tuple[int, Judge] | None = None
        state = journal.status.refinement
        if state and not any(each.id == state.anchor for each in models.versions.listed(journal.database)):
            with journal.changing() as status:  # another model has been configured
                self.abandon(status)

    def begin(self, status: Status) -> None:
        """Within the block that adopts a first model."""
        self._buffer.clear()
        distances.forget(self._journal.database, self._journal.machine)
        anchor = self._models.versions.lineage(self._journal.database)[0].id
        status.refinement = Refinement(anchor=anchor, time=status.time) if self._settings.refine_for else None

    def abandon(self, status: Status) -> None:
        """Within a block. The model in use stays as it is."""
        self._end_warning(status)
        self.discard_samples()
        status.refinement = None

    def discard_samples(self) -> None:
        """Those that wait were passed by a model that a person has since corrected."""
        self._buffer.clear()

    def suit(self, status: Status) -> None:
        """Within a block that changes to another model. Refining rests while that is not one of the anchor's."""
        self.discard_samples()
        if state := status.refinement:
            lineage = self._models.versions.lineage(self._journal.database)
            state.resting = next((each.id for each in lineage if each.reason == "learned"), None) != state.anchor
            if state.resting:
                self._end_warning(status)

    def finish(self, remark: Remark = NOBODY) -> None:
        """Before `refine_for` is over, and without the sound that waits. A warning of wear stays."""
        if self._journal.status.is_provisional:
            with self._journal.changing() as status:
                assert status.refinement
                status.refinement.is_over = True
                remarks.log(self._journal.database, self._journal.machine, "Finished learning early", remark)
            self._buffer.clear()

    def resume(self, status: Status) -> None:
        """Within a block: a person has called the rise normal. Only a further one warns again."""
        self._end_warning(status)
        distances.forget(self._journal.database, self._journal.machine)

    def _end_warning(self, status: Status) -> None:
        if event := self._journal.open_event("anchor"):
            self._journal.end(event, status.time or 0)
        if status.refinement:
            status.refinement.rise = None
            if status.refinement.is_over:  # it is too late for what was sampled before the pause
                self._buffer.clear()

    def examine(self, piece: Piece, row: Row, judge: Judge) -> Sample | None:
        """Before the block that stores the piece. Keep its sound, if a sample is due and this one may be learned."""
        status, stretch = self._journal.status, piece.stretch
        state = status.refinement
        if not state or state.resting or not isinstance(stretch, Stretch) or STARTS_OR_STOPS in row.note:
            return None
        if row.state == "stopped":
            is_due = len(state.stop_levels) < _STOP_LEVELS and not state.is_over
            return Sample(stop_level=judge.model.front_end.segment(stretch).level) if is_due else None
        if row.state not in RUNNING or row.state == "disturbed" or row.score is None:
            return None
        now = state.at(piece.time, piece.seconds)
        is_due = now >= state.next_sample
        is_extra = not is_due and (row.state != "normal" or row.unlearned) and now >= state.next_extra
        distance = self._distance(state, stretch) if is_due else None  # first: without the anchor, nothing is learned
        is_in_time = not state.is_over and now < self._settings.refine_for
        if (is_due or is_extra) and is_in_time and row.score < CLEAR_SCORE and self._may_learn(status):
            self._buffer.add(stretch, level_of(stretch), int(now))
        return Sample(distance, is_regular=is_due, is_extra=is_extra)

    def _may_learn(self, status: Status) -> bool:
        """Not after a clear flag, which may yet become an event, nor during any but that of a new operating point."""
        without_new_point = status.model_copy(update={"tracker": status.tracker.accepted("operating_point")[0]})
        return not (without_new_point.open_kinds or status.tracker.sound.onset.phases)

    def _distance(self, state: Refinement, stretch: Stretch) -> float | None:
        """Of the sound as it was heard: wear begins as what would be excused as a shift."""
        if not self._anchor or self._anchor[0] != state.anchor:
            versions = self._models.versions
            model = versions.load(versions.lineage(self._journal.database, state.anchor)[0].file)
            assert model
            self._anchor = state.anchor, self._models.judge_for(model)
        anchor = self._anchor[1]
        row = anchor.score(stretch)
        if (raw_score := row.raw_score) is None or row.unlearned:  # another speed is no wear
            return None
        threshold = anchor.model.machine(anchor.name).calibration.threshold
        return scaled(raw_score, threshold, anchor.model.manifest.false_alarm_rate)

    def follow(self, status: Status, piece: Piece, row: Row, sample: Sample | None) -> None:
        """Within the block that stores the piece, once the tracker has had it."""
        if not (state := status.refinement):
            return
        state.elapsed, state.time = state.at(piece.time, piece.seconds), max(status.time or 0, state.time or 0)
        state.is_over |= state.elapsed >= self._settings.refine_for
        if state.resting:
            return
        self._follow_stops(state, row, sample)
        if row.state == "normal" and not status.tracker.sound.onset.phases:
            state.calm_at = state.elapsed
        if "sound" in status.tracker.open and "sound" not in self._journal.status.tracker.open:
            state.suspect(state.calm_at)  # a fault that builds up is faint before it is clear
        spacing = min(self._age(state) / _SAMPLES_TO_DOUBLE, self._settings.refine_for / _SAMPLES)
        if sample and sample.is_extra:
            state.next_extra = state.elapsed + spacing
        if sample and sample.is_regular:
            state.next_sample = state.elapsed + spacing
        if sample and sample.distance is not None:
            distances.add(self._journal.database, self._journal.machine, state.elapsed, sample.distance)
            self._follow_anchor(status, state)

    def _age(self, state: Refinement) -> float:
        return max(state.elapsed, self._settings.learn_for)

    def _follow_stops(self, state: Refinement, row: Row, sample: Sample | None) -> None:
        if row.state == "stopped":
            state.is_stopped = True
            if sample and sample.stop_level is not None:
                state.stop_levels += (round(sample.stop_level, 1),)
        elif row.state in RUNNING:
            if state.is_stopped:
                state.longest_stop = max(state.longest_stop, state.elapsed - state.ran_at)
            state.is_stopped, state.ran_at = False, state.elapsed

    def _follow_anchor(self, status: Status, state: Refinement) -> None:
        times, values = distances.series(self._journal.database, self._journal.machine)
        if state.rise:
            if has_fallen_back(values, *state.rise):
                self._end_warning(status)
        elif not state.is_over and (rise := steady_rise(values)):
            state.rise, since = (rise.start, rise.end), times[rise.first]
            state.suspect(since)
            text = (
                f"The sound has moved steadily away from the first model, from a score of {rise.start:.1f} to "
                f"{rise.end:.1f} in {duration(state.elapsed - since)}. Slow wear does that, so learning is paused."
            )
            self._journal.begin_warning("anchor", (status.time or 0) - (state.elapsed - since), text)

    def review(self) -> None:
        """Change the model, if that is due and no other machine is being trained."""
        status, judge = self._journal.status, self._models.judge
        state = status.refinement
        if not state or not judge or status.learning or not self._is_due(status, state, judge):
            return
        if not TRAINING.acquire(blocking=False):
            return
        try:
            if state.suspect_since is not None:
                self._unlearn(judge, state.suspect_since)
            elif self._may_learn(status) and not state.resting:
                self._refine(judge, state)
            else:
                self._close_batch()
        finally:
            TRAINING.release()

    def _is_due(self, status: Status, state: Refinement, judge: Judge) -> bool:
        if state.suspect_since is not None or state.is_over:
            return state.suspect_since is not None or not state.rise
        if state.resting or state.is_stopped or not self._may_learn(status):
            return False
        if len(self._buffer) >= _MOST_WAITING or state.longest_stop > _LONGER_STOP * judge.rules.longest_stop:
            return True
        pause = min(self._age(state) / 2, self._settings.refine_for / _REFINEMENTS)
        return len(self._buffer) >= _FEWEST_TO_REFINE and state.elapsed >= state.refined_at + pause

    def _refine(self, judge: Judge, state: Refinement) -> None:
        model, learned = judge.model, []
        if len(self._buffer) >= _FEWEST_TO_REFINE:
            try:
                samples = [replace(each, machine=judge.name) for each in self._buffer.recordings()]
                model = update(model, samples, continued=True)
                learned.append(count(model.summary.segments if model.summary else 0, "more segment"))
            except OffkeyError as error:  # such as files that were deleted. The next samples may do
                log.warning("%s: the latest samples cannot be learned: %s", self._settings.name, error)
                self._buffer.clear()
        if state.longest_stop and state.stop_levels:
            model = with_stops(
                model, judge.name, list(state.stop_levels), max(state.longest_stop, judge.rules.longest_stop)
            )
            learned.append(f"a stop of {duration(state.longest_stop)}")
        if learned:
            self._models.adopt(model, "refined", detail=" and ".join(learned))
            self._examples.keep(model, judge.name, self._buffer.recordings())
            self._models.versions.prune(self._journal.database)
        self._close_batch()

    def _close_batch(self) -> None:
        with self._journal.changing() as status:
            state = status.refinement
            assert state
            if len(self._buffer) >= _FEWEST_TO_REFINE or state.is_over:
                state.refined_at = state.elapsed
                self._buffer.clear()
            state.stop_levels, state.longest_stop = (), 0.0
            if state.is_over:
                status.refinement, self._anchor = None, None
                distances.forget(self._journal.database, self._journal.machine)
                remarks.log(
                    self._journal.database, self._journal.machine, "Learning is over: the model now stays as it is"
                )

    def _unlearn(self, judge: Judge, since: float) -> None:
        """What was sampled since then, whether it still waits or has been learned."""
        self._buffer.drop_from(int(since))
        slots = np.array([later_slot(file) for file in judge.model.detectors[judge.name].references.files])
        if (struck := slots >= int(since)).any():
            model = without_references(judge.model, judge.name, struck)
            detail = f"without {count(int(struck.sum()), 'segment')} that led up to a warning"
            self._models.adopt(model, "refined", detail=detail)
        with self._journal.changing() as status:
            assert status.refinement
            status.refinement.suspect_since = None

"""Assessing a segment with what the plant says of it: that the machine is meant to stand still, or how it runs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.signals import OperatingPoint, point_in_words
from offkey.features.edits import Excerpt
from offkey.features.segment import Segment, once
from offkey.features.talk import talk_frames
from offkey.features.views import SegmentViews
from offkey.model.assessment import Assessment, Assessor
from offkey.model.manifest import FrontEnd
from offkey.model.rows import Row
from offkey.scoring.detector import Detector
from offkey.scoring.flaws import Signal
from offkey.scoring.operating_points import Choice, Chooser
from offkey.scoring.presence import is_heard_running, new_sound
from offkey.scoring.references import STOP, References
from offkey.scoring.states import RUNNING

OF_ANOTHER_POINT = "normal at another condition"  # in the note of such a row

_WIDEST_RATIO = 4.0  # a signal that is further from the learned value is no speed, or is wrong
_MOST_TALK = 0.8  # of a segment


class SignalledAssessor:
    """For one machine. Without signals it gives what `by_sound` gives."""

    def __init__(
        self, by_sound: Assessor, detector: Detector, front_end: FrontEnd, describe: Callable[[Segment], SegmentViews]
    ) -> None:
        self._by_sound, self._detector, self._front_end, self._describe = by_sound, detector, front_end, describe

    @once
    def _running(self) -> References:
        references = self._detector.references
        return references.take(references.regimes != STOP) if STOP in references.regimes else references

    @once
    def _chooser(self) -> Chooser | None:
        """None for a model that was learned without operating points."""
        if not (self._detector.calibration.standards and self._detector.references.has_operating_points):
            return None
        return Chooser(self._detector.references, [each.references for each in self._detector.standards])

    def references_for(self, recording: Recording) -> References:
        references, point = self._detector.references, recording.operating_point
        if point is None or recording.running is False or self._chooser is None:
            return references
        chosen = (self._detector.calibration.standards[each] for each in self._chooser.choose(point).standards)
        regimes = [regime for each in chosen for regime in each.hosts + each.guests]
        return references.take(np.isin(references.regimes, regimes))

    def row(self, stretch: Stretch, views: SegmentViews | None = None) -> Row:
        point, running = stretch.recording.operating_point, stretch.recording.running
        if point is None and running is None:
            return self._by_sound.assess(stretch, views).row(stretch)
        unlearned = False
        if running is False:
            found = self._meant_to_stand_still(stretch)
        elif point is None or self._chooser is None:
            found = self._by_sound.assess(stretch, views)
        else:
            choice = self._chooser.choose(point)
            found = self._by_sound.using(self._detector.among(choice.standards)).assess(stretch, views)
            unlearned = not choice.learned and found.state in RUNNING
            if unlearned:
                found = self._never_learned(found, stretch, point, choice)
            elif found.state == "anomalous" and self._by_sound.assess(stretch).state == "normal":
                found = found.noting(f"{OF_ANOTHER_POINT}, but not at {point_in_words(point)}")
        return replace(found.row(stretch), operating_point=point, running=running, unlearned=unlearned)

    def _meant_to_stand_still(self, stretch: Stretch) -> Assessment:
        """Signals get stuck or inverted, so a machine that is heard is still judged."""
        found = self._by_sound.assess(stretch)
        if found.state in ("error", "too_short") or (found.state == "sensor_fault" and Signal.of(stretch).silence):
            return found
        if found.state == "stopped":
            return replace(found, score=0.0)
        is_usual_sound = found.state in ("normal", "shifted") or (found.shift and found.shift.gain_db > 0)
        if is_usual_sound or is_heard_running(self._views(stretch, found.talk)["spectrum"], self._running):
            return found.noting("it is heard running, though its signal says that it stands still")
        return Assessment(0.0, found.raw_score, "stopped", "its signal says that it stands still", talk=found.talk)

    def _never_learned(self, found: Assessment, stretch: Stretch, point: OperatingPoint, choice: Choice) -> Assessment:
        """Healthy sound differs here too, by nobody knows how much. So only a clear fault is anomalous."""
        nearest = "all that were" if choice.nearest is None else point_in_words(choice.nearest)
        note = f"condition {point_in_words(point)} was never learned, so it is compared with {nearest}"
        if found.state in ("normal", "disturbed"):
            return found.noting(note)
        assert found.score is not None
        ratio = None
        if isinstance(point, float) and choice.nearest and point / choice.nearest > 0:
            ratio = float(np.clip(point / choice.nearest, 1 / _WIDEST_RATIO, _WIDEST_RATIO))
        views, hertz = self._views(stretch, found.talk), self._front_end.axes["spectrum"].hertz
        standards = [self._detector.standards[each] for each in choice.standards]
        score = min(found.score, *(new_sound(views, hertz, each.references, ratio) for each in standards))
        # The change of speed or level is the operating point's, and must not count as a shift that grows.
        return Assessment(score, found.raw_score, "anomalous" if score > 1 else "shifted", note, talk=found.talk)

    def _views(self, stretch: Stretch, has_talk: bool) -> SegmentViews:
        """Without the talk, where that leaves enough."""
        segment = self._front_end.segment(stretch)
        talk = talk_frames(segment) if has_talk else None
        return self._describe(segment if talk is None or talk.mean() > _MOST_TALK else Excerpt(segment, ~talk))

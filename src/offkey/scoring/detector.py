"""How far a segment lies from one machine's normal sound: as it is heard, and with a shift undone."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from math import exp
from typing import Any

import numpy as np

from offkey.arrays import Floats
from offkey.features.edits import Equalised
from offkey.features.segment import once
from offkey.features.spectra import detail
from offkey.features.views import Axis, SegmentViews
from offkey.scoring.calibration import OWN_SCORE, Calibration, Scales, Yardstick, fuse
from offkey.scoring.microphone import broad_views
from offkey.scoring.references import STOP, References
from offkey.scoring.shift import Shift
from offkey.scoring.standards import Standard

_GOOD_ENOUGH_RATE = 0.1  # a raw score that this share of normal sound passes needs no further standard tried
_UNCHANGED_BY_TONE = ("flux", "rhythm")


@dataclass(frozen=True, slots=True)
class Match:
    raw_score: float
    standard: Standard | None  # that the segment was held to
    condition: int  # of the nearest reference
    shift: Shift = field(default_factory=Shift)  # that was undone first
    deviations: Mapping[str, float] = field(default_factory=dict)  # of each view; none with a method's own score

    @property
    def shares(self) -> dict[str, float]:
        """Each view's term in the soft maximum. They add up to 1."""
        terms = {name: exp(each - self.raw_score) / len(self.deviations) for name, each in self.deviations.items()}
        return terms or {OWN_SCORE: 1.0}


class Detector:
    def __init__(self, references: References, calibration: Calibration, axes: Mapping[str, Axis]) -> None:
        self.references, self.calibration, self._axes = references, calibration, axes

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self.references, self.calibration, self._axes)  # without what a worker can work out itself

    @once
    def standards(self) -> list[Standard]:
        """The commonest first."""
        return [Standard(self.references, members, self._axes) for members in self.calibration.standards]

    def among(self, numbers: Sequence[int]) -> "Detector":
        """One that holds segments to these of the standards only."""

        def own(yardstick: Yardstick) -> dict[str, Any]:
            return {"scales": [yardstick.scales[each] for each in numbers] if yardstick.scales else []}

        whole = self.calibration
        others = {name: each.model_copy(update=own(each)) for name, each in whole if isinstance(each, Yardstick)}
        members = {"standards": [whole.standards[each] for each in numbers]}
        part = copy(self)
        part.calibration = whole.model_copy(update=own(whole) | others | members)
        part.standards, part.spectral_detail = [self.standards[each] for each in numbers], self.spectral_detail
        return part

    @once
    def spectral_detail(self) -> Floats:
        """Of each running reference."""
        return detail(self.references.views["spectrum"][self.references.regimes != STOP])

    def prepare(self) -> None:
        """Work out now what the first segment would have to."""
        for number, scales in enumerate(self.calibration.scales):
            for view in scales:
                self.standards[number].neighbourhood[view]

    def as_heard(self, views: SegmentViews) -> Match:
        if not self.calibration.scales:
            return self._own_score(views)

        def match(standard: Standard, scales: Scales) -> Match:
            return _match(standard, scales, standard.neighbourhood.squares(views, scales), views.share)

        return self._best(self.calibration, match)

    def without_gain_and_tone(self, views: SegmentViews) -> Match:
        """By the yardstick `calibration.remainder`."""

        def match(standard: Standard, scales: Scales) -> Match:
            tone = standard.tone
            coefficients = tone.fit(views)
            known = tone.undone(views, coefficients) | {
                name: views[name] for name in _UNCHANGED_BY_TONE if name in views
            }
            undone = views.of(Equalised(views.segment, lambda hertz: -tone.curve(coefficients, hertz)), known)
            if scales:
                found = _match(standard, scales, standard.neighbourhood.squares(undone, scales), views.share)
            else:
                found = self._own_score(undone)
            return replace(found, standard=standard, shift=Shift(*tone.gain_and_tone(coefficients)))

        assert self.calibration.remainder
        return self._best(self.calibration.remainder, match)

    def in_broad_bands(self, views: SegmentViews) -> Match:
        """As through a microphone that has moved, by the yardstick `calibration.broad`."""

        def match(standard: Standard, scales: Scales) -> Match:
            broad = broad_views(views, list(scales), standard.neighbourhood.floor)
            found = _match(standard, scales, standard.moved.squares(broad, scales), views.share)
            gain = float(np.median(broad["spectrum"] - standard.moved["spectrum"].centre))
            return replace(found, shift=Shift(gain_db=gain, moved=True))

        assert self.calibration.broad
        return self._best(self.calibration.broad, match)

    def _best(self, yardstick: Yardstick, match: Callable[[Standard, Scales], Match]) -> Match:
        good_enough, matches = yardstick.threshold.at(_GOOD_ENOUGH_RATE), []
        for standard, scales in zip(self.standards, yardstick.scales or [{}] * len(self.standards), strict=True):
            matches.append(match(standard, scales))
            if matches[-1].raw_score <= good_enough:
                break
        return min(matches, key=lambda each: each.raw_score)

    def _own_score(self, views: SegmentViews) -> Match:
        score, offsets = float(views[OWN_SCORE][0]), self.calibration.offsets
        if len(offsets) < 2:
            return Match(score, None, 0)
        nearest = np.square(self.references.views["spectrum"] - views["spectrum"]).sum(axis=1).argmin()
        condition = int(self.references.conditions[nearest])
        return Match(score - offsets[condition], None, condition)


def _match(standard: Standard, scales: Scales, squares: list[Floats], share: float) -> Match:
    """`squares` are each view's to each reference. `share` is the sound's length against a whole segment's."""
    each_view = np.array(squares)
    nearest = each_view.sum(axis=0).argmin()  # whose group sets the spread that the segment is held to
    group = standard.groups[nearest]
    nearest_squares = each_view.min(axis=1).tolist()
    deviations = [
        scale.deviation(each, group, share) for scale, each in zip(scales.values(), nearest_squares, strict=True)
    ]
    raw_score, condition = float(fuse(np.array(deviations))), int(standard.references.conditions[nearest])
    return Match(raw_score, standard, condition, deviations=dict(zip(scales, deviations, strict=True)))

"""One machine's raw score."""

from typing import Any

import numpy as np

from offkey.arrays import Floats
from offkey.features.segment import once
from offkey.features.views import Views
from offkey.parallel import single_threaded_blas
from offkey.scoring.calibration import OWN_SCORE, Calibration, fuse, neighbours_in
from offkey.scoring.distance import Neighbours
from offkey.scoring.references import References


class Detector:
    def __init__(self, references: References, calibration: Calibration) -> None:
        self.references, self.calibration = references, calibration
        self.needs_spectrum = any(calibration.offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self.references, self.calibration)  # without what a worker can work out for itself

    def raw_score(self, views: Views, share: float = 1.0) -> float:
        """`share` is the sound's length against a whole segment's."""
        conditions, scales = self.references.conditions, self.calibration.scales
        if not scales:
            offset = self.calibration.offsets[conditions[self.nearest(views["spectrum"])]] if self.needs_spectrum else 0
            return float(views[OWN_SCORE][0]) - offset
        squares = np.array([self._neighbours[name].squares(views[name]) for name in scales])
        condition = conditions[squares.sum(axis=0).argmin()]  # whose standards the segment is held to
        distances = np.sqrt(squares.min(axis=1) * min(share, 1))  # an average over less sound strays farther by chance
        deviations = [scale.deviation(each, condition) for scale, each in zip(scales.values(), distances, strict=True)]
        return float(fuse(np.array(deviations)))

    def nearest(self, spectrum: Floats) -> int:
        """The row of the reference whose spectrum is most like this one."""
        return int(np.square(self.references.views["spectrum"] - spectrum).sum(axis=1).argmin())

    @once
    def _neighbours(self) -> dict[str, Neighbours]:
        with single_threaded_blas():
            return {name: neighbours_in(name, self.references.views[name]) for name in self.calibration.scales}

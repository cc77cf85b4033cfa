"""Normal sound that segments are measured against, view by view."""

from collections.abc import Iterable, Mapping

from offkey.arrays import Flags, Floats
from offkey.features.views import LEVEL_VIEWS
from offkey.parallel import single_threaded_blas
from offkey.scoring.distance import Neighbours
from offkey.scoring.room_floor import RoomFloor

GAIN_DRIFT_DB = 0.3  # an MP3 encoder alone changes the level this much


class Neighbourhood:
    """`normal` has a row for each reference. A view's distance is worked out when it is first needed."""

    def __init__(
        self, normal: Mapping[str, Floats], guests: Flags, floor: RoomFloor, drift: float = GAIN_DRIFT_DB
    ) -> None:
        self.normal, self.guests, self.floor, self._drift = normal, guests, floor, drift
        self._neighbours: dict[str, Neighbours] = {}

    def __getitem__(self, view: str) -> Neighbours:
        if view not in self._neighbours:
            drift = self._drift if view in LEVEL_VIEWS else 0
            with single_threaded_blas():
                self._neighbours[view] = Neighbours(self.floor.under(view, self.normal[view]), drift, self.guests)
        return self._neighbours[view]

    def squares(self, views: Mapping[str, Floats], names: Iterable[str]) -> list[Floats]:
        """For each named view, the squared distance to each reference: from one segment, or from each of several."""
        return [self[name].squares(self.floor.under(name, views[name])) for name in names]

    def without(self, rows: Flags) -> "Neighbourhood":
        rest = {name: vectors[~rows] for name, vectors in self.normal.items()}
        return Neighbourhood(rest, self.guests[~rows], self.floor, self._drift)

"""A floor under the views, so that faint sound from the room cannot rule the bands where the machine is quiet."""

from collections.abc import Mapping

import numpy as np

from offkey.arrays import Floats
from offkey.features.views import Axis

# White noise this far below the machine. Nearer, and faint faults drown; farther, and distant neighbours are heard.
FLOOR_DB = 30.0

_HIGHEST_DB = 300.0  # a fit to a loud fault in a silent band can go beyond what 32 bits hold as a power
_NEPERS = float(np.log(10) / 10)  # in a decibel of power


class RoomFloor:
    """Gives views as they would be with white noise added, `FLOOR_DB` below a machine that runs at `level` dB."""

    def __init__(self, axes: Mapping[str, Axis], level: float) -> None:
        self.axes = axes
        self._powers = {name: axis.white * 10 ** ((level - FLOOR_DB) / 10) for name, axis in axes.items()}

    def under(self, name: str, vectors: Floats) -> Floats:
        if name not in self._powers:
            return vectors
        return np.log(np.exp(np.minimum(vectors, _HIGHEST_DB) * _NEPERS) + self._powers[name]) / _NEPERS

    def machine_share(self, name: str, floored: Floats) -> Floats:
        """How much of each element's power is not the floor's: how far it moves with a decibel of gain."""
        return 1 - self._powers[name] * np.exp(-floored * _NEPERS)

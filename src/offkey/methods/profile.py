"""`profile`: hand-made views, and no network."""

from collections.abc import Mapping
from typing import ClassVar

from offkey.features.segment import Segment
from offkey.features.views import Views, hand_made
from offkey.methods.base import Method


class Profile(Method):
    weights: ClassVar[Mapping[str, float]] = {"floor": 1.75, "peaks": 1.9, "level": 1.3}

    def views(self, segment: Segment) -> Views:
        return hand_made(segment, ("floor", "lines", "flux", "peaks", "rhythm", "level"))

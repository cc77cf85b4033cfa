"""`profile`: hand-made views, and no network."""

from offkey.features.segment import Segment
from offkey.features.views import Views, hand_made
from offkey.methods.base import Method


class Profile(Method):
    def views(self, segment: Segment) -> Views:
        return hand_made(segment, ("mean", "floor", "lines", "flux", "peaks", "rhythm", "level"))

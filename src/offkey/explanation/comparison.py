"""A segment beside its nearest normal sound."""

from dataclasses import dataclass

from offkey.arrays import Floats
from offkey.explanation.normal import Normal
from offkey.features import views
from offkey.features.segment import Segment, once
from offkey.scoring.references import References


@dataclass(frozen=True, eq=False)
class Comparison:
    segment: Segment
    references: References

    @once
    def hertz(self) -> Floats:
        return views.line_frequencies(self.segment)

    @once
    def heard(self) -> Floats:
        """The segment's spectrum, in dB."""
        return views.spectrum(self.segment)

    @once
    def normal(self) -> Normal:
        return Normal.like(self.heard, self.references)

    @once
    def expected(self) -> Floats:
        return self.normal.mean("spectrum")

    @once
    def difference(self) -> Floats:
        return self.heard - self.expected

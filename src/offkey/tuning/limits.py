"""How faint a fault one machine's model catches, and how large a harmless change it excuses."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offkey.arrays import Floats
from offkey.evaluation.results import grouped
from offkey.explanation.changes import between, hertz
from offkey.features.filters import Range
from offkey.model.summary import Finding
from offkey.outputs import save_sound
from offkey.text import count
from offkey.tuning.probes import KINDS, Band, Kind

FAINTEST_DB, LOUDEST_DB = -80, 10  # of the faults that are tried
MOST_GAIN_DB, MOST_SPEED_PERCENT = 20, 20  # of the changes that are tried
NAMES: dict[Kind, str] = {"tone": "a tone", "hiss": "a hiss", "impacts": "repeated impacts"}

_PLAIN_DB = -10  # a fault of a tenth of the machine's power: a model that misses it is nearly deaf there
_ENOUGH_SEGMENTS = 10


@dataclass(frozen=True)
class Faintest:
    """Of one kind of fault in one band."""

    kind: Kind
    band: Band
    decibels: float | None  # its RMS level against the machine's; None if even the loudest is missed
    example: Floats | None = field(default=None, repr=False, compare=False)  # healthy sound with it, which is caught

    @property
    def level(self) -> str:
        return "deaf" if self.decibels is None else f"{self.decibels:.0f} dB"


@dataclass(frozen=True)
class Excused:
    """The largest change each way that is not anomalous, 9 times in 10."""

    louder_db: float
    quieter_db: float
    faster_percent: float
    slower_percent: float

    def __str__(self) -> str:
        def amount(value: float, most: float, unit: str) -> str:
            return f"{value:g}{unit}{' or more' if value >= most else ''}"

        louder, quieter = (amount(each, MOST_GAIN_DB, " dB") for each in (self.louder_db, self.quieter_db))
        faster, slower = (amount(each, MOST_SPEED_PERCENT, "%") for each in (self.faster_percent, self.slower_percent))
        return f"It excuses a gain of {louder} up and {quieter} down, and a speed {faster} faster and {slower} slower."


@dataclass(frozen=True)
class Sensitivity:
    """`str` gives the text that `offkey sensitivity` prints."""

    machine: str
    faults: list[Faintest]  # each kind in each band
    excused: Excused | None
    segments: int  # of healthy sound, that the faults were added to
    heard_up_to: float  # Hz
    ignored: tuple[Range, ...]
    left_out: dict[str, int] = field(default_factory=dict)  # segments that did not pass as they were, by cause
    unreadable: list[Finding] = field(default_factory=list)
    healthy: Floats | None = field(default=None, repr=False, compare=False)  # the sound under the examples
    sample_rate: int = 0  # of the examples
    in_units: bool = False  # whether they are physical values, which have no level to be played at

    @property
    def bands(self) -> list[Band]:
        return list(dict.fromkeys(each.band for each in self.faults))

    def faintest(self, kind: Kind, band: str) -> float | None:
        return next(each.decibels for each in self.faults if (each.kind, each.band.name) == (kind, band))

    @property
    def table(self) -> list[list[str]]:
        """A heading for each band, and then a row for each kind."""
        headings = [f"{each.name}, {each.low_hz:g}-{each.high_hz:g} Hz" for each in self.bands]
        rows = ([NAMES[kind], *(each.level for each in self.faults if each.kind == kind)] for kind in KINDS)
        return [["", *headings], *rows]

    @property
    def sentences(self) -> list[str]:
        said = [*self._deafness(), str(self.excused or ""), *self._doubts()]
        return list(filter(None, said))

    def _deafness(self) -> list[str]:
        def named(faults: list[Faintest]) -> str:
            places = {kind: [each.band.name for each in faults if each.kind == kind] for kind in KINDS}
            alike = grouped((kind for kind in KINDS if places[kind]), lambda kind: _listed(places[kind]))
            return "; ".join(
                f"{_listed([NAMES[each] for each in own])} in the {band} band" for band, own in alike.items()
            )

        caught = [each for each in self.faults if each.decibels is not None]
        poor = [each for each in caught if (each.decibels or 0) > _PLAIN_DB]
        said = []
        if deaf := [each for each in self.faults if each.decibels is None]:
            said.append(f"It is deaf, even at {LOUDEST_DB} dB above the machine, to {named(deaf)}.")
        if poor:
            said.append(f"It is nearly deaf to {named(poor)}: these must be almost as loud as the machine, or louder.")
        if not (deaf or poor):
            worst = max(caught, key=lambda each: each.decibels or 0)
            said.append(f"It is deaf to none of these. It hears least of {named([worst])}.")
        unheard = [f"above {hertz(self.heard_up_to)}"]
        unheard += [between(low, high) if low else f"below {hertz(high)}" for low, high in self.ignored]
        return [*said, f"It hears nothing {', nor '.join(unheard)}."]

    def _doubts(self) -> list[str]:
        said = []
        if self.left_out:
            causes = ", ".join(f"{number} {cause}" for cause, number in self.left_out.items())
            said.append(f"Segments that were left out: {causes}.")
        if self.segments < _ENOUGH_SEGMENTS:
            said.append(f"These figures are rough, since they rest on {count(self.segments, 'segment')}.")
        return said

    def __str__(self) -> str:
        title = (
            f"{self.machine}: the faintest fault that is caught 9 times in 10, against the machine's own level "
            f"(tried on {count(self.segments, 'segment')})"
        )
        return "\n".join([title, *aligned(self.table), *self.sentences])

    def write_examples(self, folder: str | os.PathLike[str]) -> list[Path]:
        """The healthy sound, and the same with each fault at its faintest, as WAV files at one gain."""
        sounds = {"healthy": self.healthy} | {f"{each.kind}-{each.band.name}": each.example for each in self.faults}
        paths = []
        level = self.healthy.std() * 30 if self.in_units and self.healthy is not None else None
        for name, samples in sounds.items():
            if samples is not None:
                paths.append(Path(folder) / f"{name}.wav")
                save_sound((samples - samples.mean()) / level if level else samples, self.sample_rate, paths[-1])
        return paths


def aligned(table: list[list[str]]) -> list[str]:
    """As indented lines, with the first column to the left and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  " + "   ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in table]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

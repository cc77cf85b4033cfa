"""What a learned model holds, as a list to listen to: its ways of running, and its odd clips.

Only the sound of these examples is kept. That of all other learned segments is deleted.
"""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePath

import numpy as np

from offkey.arrays import Floats, Integers
from offkey.audio.times import recording_time
from offkey.datasets.recording import Recording
from offkey.model.learning import regrouped
from offkey.model.model import Model
from offkey.scoring.references import References
from offkey.scoring.regimes import SMALL_SHARE

_ODD = 3.5  # robust deviations from the other segments. Healthy ones pass it about one time in a hundred
_MOST_ODD = 16


@dataclass(frozen=True, eq=False)
class Example:
    """One segment, which stands for `rows` of the machine's references."""

    row: int
    rows: Integers
    is_odd: bool
    level: float  # dB, the usual one of those rows
    time: datetime | None
    file: Path | None  # of its sound, if that is kept


class Examples:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder no sound is kept."""
        self._folder = folder
        self._listed: tuple[Model, list[Example]] | None = None

    def of(self, model: Model, name: str) -> list[Example]:
        """The ways of running, the commonest first, and then the odd clips, the oddest first."""
        listed = self._listed
        if listed is None or listed[0] is not model:
            listed = self._listed = model, _examples(model, name, self._kept())
        return listed[1]

    def keep(self, model: Model, name: str, learned: Iterable[Recording]) -> None:
        """Of the sound that this model has just `learned`, and that from before, keep only its examples."""
        if self._folder is None:
            return
        kept = self._kept()
        fresh = {each.path.name: each.path for each in learned if each.samples is None}
        wanted = {each.file.name for each in _examples(model, name, fresh | kept) if each.file}
        self._folder.mkdir(parents=True, exist_ok=True)
        for file in wanted - kept.keys():
            shutil.copyfile(fresh[file], self._folder / file)
        for file in kept.keys() - wanted:
            kept[file].unlink(missing_ok=True)
        self._listed = None

    def _kept(self) -> dict[str, Path]:
        return {each.name: each for each in self._folder.glob("*.wav")} if self._folder else {}


def _examples(model: Model, name: str, sound: dict[str, Path]) -> list[Example]:
    references = model.detectors[name].references
    _, remoteness = regrouped(references, model.front_end, vouched_for=np.ones(len(references), bool))
    files = [sound.get(PurePath(each).name) for each in references.files]
    can_play = np.array([each is not None for each in files])

    def example(rows: Integers, *, is_odd: bool) -> Example:
        row = _most_typical(references, rows, rows[can_play[rows]] if can_play[rows].any() else rows)
        level = float(np.median(references.views["level"][rows])) - model.front_end.gain_db
        time = recording_time(PurePath(references.files[row]).stem, {})
        return Example(row, rows, is_odd, level, time, files[row])

    regimes = [np.flatnonzero(references.regimes == number) for number in np.unique(references.regimes)]
    fewest = SMALL_SHARE * np.bincount(references.bands)[references.bands]  # a rare speed is not an odd sound
    usual = [rows for rows in regimes if len(rows) >= fewest[rows[0]]]
    rare = [rows for rows in regimes if len(rows) < fewest[rows[0]]]
    strays = [np.array([row]) for rows in usual for row in rows[remoteness[rows] > _ODD]]
    odd = sorted(rare + strays, key=lambda rows: -np.median(remoteness[rows]))[:_MOST_ODD]
    return [example(rows, is_odd=False) for rows in usual] + [example(rows, is_odd=True) for rows in odd]


def _most_typical(references: References, rows: Integers, among: Integers) -> int:
    spectra: Floats = references.views["spectrum"]
    return int(among[np.square(spectra[among] - spectra[rows].mean(axis=0)).sum(axis=1).argmin()])

"""A machine's rows, folded through the tracker: its episodes, and the flagged moments that became none."""

from array import array
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from math import nan
from typing import get_args

import numpy as np
from scipy import special

from offkey.arrays import Flags, Floats, Integers
from offkey.judging.clock import LONG_GAP
from offkey.judging.episodes import Episode, Topic
from offkey.judging.rules import Rules, Settings
from offkey.judging.tracker import Tracker
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.scoring.shift import Shift
from offkey.scoring.states import State
from offkey.scoring.thresholds import rate_for_each

STATES: tuple[State, ...] = get_args(State)
HEARD_RUNNING: tuple[State, ...] = ("normal", "shifted", "anomalous")
UNUSABLE: tuple[State, ...] = ("sensor_fault", "too_short", "error")

_DOUBT = 0.005  # the chance that independent healthy segments are called too many


@dataclass(frozen=True)
class Spell:
    """Flagged rows that belong together."""

    rows: Integers
    episode: Episode | None = None


class Review:
    """Give it the rows in the order of time. It keeps 33 bytes of each, so weeks of sound fit."""

    def __init__(self, model: Model, machine: str, settings: Settings | None = None) -> None:
        self.machine, self.rules = machine, Rules.of(model, machine, settings or Settings())
        self.unlearned = False  # whether it last ran at an operating point that was never learned
        self.false_alarm_rate = model.manifest.flagged_rate(model.machine(machine))
        self.tracker = Tracker()
        self.zone: tzinfo | None = None
        self.files = 0
        self.notes: dict[State, str] = {}  # the latest of each state
        self.shift: Shift | None = None  # of the latest shifted row
        self.seconds = dict.fromkeys(STATES, 0.0)  # of sound
        self._level = partial(model.manifest.level, model.machine(machine))
        self._states, self._figures = bytearray(), array("d")
        self._ended: list[Episode] = []
        self._spell_starts: list[int] = []
        self._file: str | None = None

    def __len__(self) -> int:
        return len(self._states)

    def add(self, row: Row) -> None:
        before = self.tracker
        self.tracker, transitions = before.after(row, self.rules)
        self._ended += [each.episode for each in transitions if each.change == "ended"]
        phases = self.tracker.sound.onset.phases
        if phases and phases[0].since.row == len(self):
            self._spell_starts.append(len(self))
        self._states.append(STATES.index(row.state))
        time = row.time.timestamp() if row.time else None
        self._figures.extend(nan if each is None else each for each in (row.score, time, row.start, row.end))
        self.seconds[row.state] += self.tracker.clock.heard - before.clock.heard
        self.notes[row.state] = row.note
        self.zone = self.zone or (row.time.tzinfo if row.time else None)
        self.unlearned = row.unlearned if row.state in HEARD_RUNNING else self.unlearned
        self.shift = row.shift if row.state == "shifted" else self.shift
        self.files, self._file = self.files + (row.file != self._file), row.file

    # For each row, with NaN where it has none. They are views: add no row while one is in use.

    @property
    def scores(self) -> Floats:
        return np.frombuffer(self._figures)[0::4]

    @property
    def times(self) -> Floats:
        return np.frombuffer(self._figures)[1::4]

    @property
    def starts(self) -> Floats:
        return np.frombuffer(self._figures)[2::4]

    @property
    def ends(self) -> Floats:
        return np.frombuffer(self._figures)[3::4]

    @property
    def states(self) -> np.ndarray:
        return np.array(STATES, object)[np.frombuffer(self._states, np.uint8)]

    def having(self, *states: State) -> Flags:
        return np.isin(np.frombuffer(self._states, np.uint8), [STATES.index(state) for state in states])

    @property
    def timed(self) -> bool:
        return bool(np.isfinite(self.times).any())

    @property
    def in_known_order(self) -> bool:
        return self.timed or self.files == 1

    def episodes(self, topic: Topic | None = None) -> list[Episode]:
        """Ended and open, by when they were raised."""
        every = sorted([*self._ended, *self.tracker.open.values()], key=lambda each: each.raised.row)
        return [each for each in every if topic in (None, each.topic)]

    def spells(self) -> list[Spell]:
        """Each episode of the sound, and each group of anomalous rows outside them, the earliest first."""
        anomalous, shifted = self.having("anomalous"), self.having("shifted")
        found, loose = [], anomalous.copy()
        for episode in self.episodes("sound"):
            within = slice(episode.began.row, episode.latest.row + 1)
            own = anomalous[within] if episode.grounds == "score" else shifted[within] | anomalous[within]
            if not own.any():  # a warning of sound below a raised threshold
                own = self.having("normal")[within] & (self.scores[within] > self.rules.lowest_level)
            found.append(Spell(episode.began.row + np.flatnonzero(own), episode))
            loose[within] = False
        lasting = self.tracker.sound.lasting(self.rules)
        cuts = sorted([*self._spell_starts, *([lasting.since.row] if lasting else [])])
        rows = np.flatnonzero(loose)
        days_apart = np.flatnonzero(np.diff(self.times[rows]) > LONG_GAP) + 1
        found += [Spell(group) for group in np.split(rows, np.union1d(np.searchsorted(rows, cuts), days_apart))]
        return sorted((each for each in found if len(each.rows)), key=lambda each: each.rows[0])

    def beyond_chance(self, spells: list[Spell]) -> list[Spell]:
        """Those that healthy sound would hardly hold, in so many rows: too high a score, or too many flags together."""
        heard = self.having(*HEARD_RUNNING).cumsum()
        if not spells:
            return []
        total, rate, scores = int(heard[-1]), self.false_alarm_rate, self.scores
        highest_by_chance = self._level(rate_for_each(rate, total))

        def stands_out(rows: Integers) -> bool:
            among = int(heard[rows[-1]] - heard[rows[0]]) + 1
            return scores[rows].max() > highest_by_chance or self.are_too_many(len(rows), among, total / among)

        return [each for each in spells if each.episode or stands_out(each.rows)]

    def are_too_many(self, flagged: int, among: int, tries: float = 1.0) -> bool:
        # A threshold is an estimate, and neighbours resemble each other: allow for thrice the rate that was asked for.
        allowed = min(3 * self.false_alarm_rate, self.false_alarm_rate + 0.1)
        return flagged > 1 and bool(special.bdtrc(flagged - 1, among, allowed) * tries < _DOUBT)

    def goes_on(self, spell: Spell) -> bool:
        """Whether the machine has sounded normal since for no longer than it did between these flags."""
        if spell.episode:
            return spell.episode.ended is None
        are_bangs = not (np.diff(spell.rows) == 1).any() and not self.having(*HEARD_RUNNING)[spell.rows[-1] - 1]
        if are_bangs and spell.rows[-1] < len(self) - 1:  # in the hall of a machine that stands still
            return False
        heard = self.having(*HEARD_RUNNING).cumsum()
        pauses = np.diff(heard[spell.rows]) - 1
        return bool(heard[-1] - heard[spell.rows[-1]] <= pauses.max(initial=0))

    def latest_run(self, *states: State, among: tuple[State, ...] = STATES) -> Integers:
        """The rows at the very end that have one of these states, leaving aside those that are not `among`."""
        rows = np.flatnonzero(self.having(*among))
        others = np.flatnonzero(~self.having(*states)[rows])
        return rows[others[-1] + 1 :] if len(others) else rows

"""Which segments of a history to show, so that the first is of the episode that the verdict speaks of."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offkey.arrays import Floats, Integers
from offkey.judging.findings import Outcome
from offkey.judging.review import Spell
from offkey.judging.wording import Wording
from offkey.reporting.history import History
from offkey.scoring.states import State

_MOST = 8  # candidates of a history: each must be read and explained
_SUSTAINED_ROWS = (3, 30)
_SHOWN_STATES: dict[Outcome, State] = {"sensor_fault": "sensor_fault", "shifted": "shifted", "not_heard": "disturbed"}


@dataclass(frozen=True)
class Example:
    row: int
    group: int | State  # of one group, each kind of sound is shown once
    remark: str = ""
    is_cause: bool = False  # of the outcome


def examples(history: History, outcome: Outcome) -> list[Example]:
    """The most telling first."""
    review = history.review
    spells = _ranked_spells(history, outcome)
    blames_sound = outcome in ("changed", "recovered", "unusual")
    leads = [
        Example(_typical(review.scores, spell), number, _remark(history, spell, outcome), blames_sound and not number)
        for number, spell in enumerate(spells)
    ]
    others = [
        Example(row, number, leads[number].remark)
        for number, spell in enumerate(spells)
        for row in _worst_of_each_file(history, spell.rows)
        if row != leads[number].row
    ]
    others.sort(key=lambda each: (each.group, -review.scores[each.row]))
    states = [
        Example(int(rows[-1]), state, is_cause=shown_for == outcome)
        for shown_for, state in _SHOWN_STATES.items()
        if len(rows := np.flatnonzero(review.having(state))) and (shown_for == outcome or state == "sensor_fault")
    ]
    chosen = [*leads[:2], *states, *leads[2:], *others][:_MOST]
    return sorted(chosen, key=lambda each: not each.is_cause)


def _ranked_spells(history: History, outcome: Outcome) -> list[Spell]:
    """What goes on now, then episodes from the latest back, then moments from the worst down."""
    review = history.review
    if not review.in_known_order and len(rows := np.flatnonzero(review.having("anomalous"))):
        # Files without times do not continue each other.
        return [Spell(np.array([row])) for row in _worst_of_each_file(history, rows)]
    every = review.spells()
    spells = every if outcome == "normal" else review.beyond_chance(every) or every
    present = next((each for each in reversed(spells) if outcome == "changed" and review.goes_on(each)), None)

    def rank(spell: Spell) -> tuple[int, float]:
        if spell is present:
            return 0, 0.0
        return (1, -float(spell.rows[0])) if spell.episode else (2, -float(review.scores[spell.rows].max()))

    return sorted(spells, key=rank)[:_MOST]


def _typical(scores: Floats, spell: Spell) -> int:
    """Of an episode, a row from its worst sustained part: a single bang in it must not name it."""
    rows, episode = spell.rows, spell.episode
    if episode is None:
        return int(rows[scores[rows].argmax()])
    if episode.grounds != "score":
        return int(rows[-1])
    width = min(int(np.clip(episode.raised.row - episode.began.row + 1, *_SUSTAINED_ROWS)), len(rows))
    first = int(sliding_window_view(scores[rows], width).min(axis=1).argmax())
    window = rows[first : first + width]
    return int(window[np.argsort(scores[window])[(width - 1) // 2]])


def _worst_of_each_file(history: History, rows: Integers) -> list[int]:
    ordered = rows[np.argsort(-history.review.scores[rows], kind="stable")]
    firsts = np.sort(np.unique(history.recording_numbers[ordered], return_index=True)[1])
    return [int(row) for row in ordered[firsts[:_MOST]]]


def _remark(history: History, spell: Spell, outcome: Outcome) -> str:
    if outcome == "normal":
        return "Healthy sound has such moments too: by itself it calls for no action."
    if len(spell.rows) < 2 or not history.review.in_known_order:
        return ""
    span = Wording(history.review).span(spell.rows[0], spell.rows[-1])
    remark = f"It is one of {len(spell.rows):,} flagged segments{span}"
    if spell.episode is None:
        return f"{remark}."
    return f"{remark}: enough for {'an alarm' if spell.episode.kind == 'alarm' else 'a warning'} in the monitor."

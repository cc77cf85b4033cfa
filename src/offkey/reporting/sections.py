"""What the report says of one machine. It is small, so that a machine's scores can go before the next one's come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

import numpy as np

from offkey.judging.findings import OUTCOMES, Outcome
from offkey.judging.review import HEARD_RUNNING
from offkey.judging.verdict import Verdict, verdict, with_undated
from offkey.model.rows import Row
from offkey.pictures.axes import date_axis, sound_axis, unix_time
from offkey.pictures.charts import trend_svg
from offkey.reporting.accuracy import Accuracy, accuracy
from offkey.reporting.examples import examples
from offkey.reporting.history import Excerpt, History

_MOST_EVENTS = 4


@dataclass(frozen=True)
class Event:
    history: int  # 0 is the one that is charted
    row: int
    excerpt: Excerpt
    title: str
    remark: str
    score: float
    cause_of: Outcome | None


@dataclass(frozen=True)
class Section:
    verdict: Verdict
    seconds: float = 0.0  # of sound
    trend: str = ""
    undated: int = 0  # recordings that the trend leaves out, having no time
    events: list[Event] = field(default_factory=list)  # the most telling first
    accuracy: Accuracy | None = None
    unscored: list[Row] = field(default_factory=list)
    cut_off: list[Row] = field(default_factory=list)
    times: np.ndarray = field(default_factory=lambda: np.empty(0))  # when each recording began, and the last ended

    @property
    def cause(self) -> Event | None:
        return next((each for each in self.events if each.cause_of == self.verdict.outcome), None)

    @property
    def urgency(self) -> tuple[int, float, str]:
        """The least is the most urgent."""
        return OUTCOMES.index(self.verdict.outcome), -self.cause.score if self.cause else 0.0, self.verdict.machine


def section(histories: Sequence[History], name: str) -> Section:
    """Of a machine's timed history, its untimed one, or both in this order."""
    verdicts = [verdict(each.review) for each in histories]
    whole = replace(with_undated(*verdicts) if len(verdicts) > 1 else verdicts[0], name=name)
    # The verdict's own history comes first.
    numbers = sorted(range(len(histories)), key=lambda number: verdicts[number].outcome != whole.outcome)
    found = (event for number in numbers for event in _events(histories[number], number, verdicts[number]))
    events = list(islice(found, 1 if whole.outcome == "normal" else _MOST_EVENTS))
    return Section(
        whole,
        seconds=float(sum(each.lengths[np.isfinite(each.review.scores)].sum() for each in histories)),
        trend=_trend(histories[0], events),
        undated=sum(len(each.recordings) for each in histories[1:]),
        events=events,
        accuracy=accuracy([pair for each in histories for pair in each.labelled]),
        unscored=[row for each in histories for row in each.unscored],
        cut_off=[row for each in histories for row in each.cut_off],
        times=_recording_times(histories[0]),
    )


def _events(history: History, number: int, own: Verdict) -> Iterator[Event]:
    """An episode appears once, or once for each kind of change that it has."""
    shown = set()
    for example in examples(history, own.outcome):
        excerpt = history.excerpt(example.row)
        if (explanation := excerpt.explained(history.model)) is None:
            continue
        if (key := (example.group, explanation.kind)) not in shown:
            shown.add(key)
            score, cause_of = float(history.review.scores[example.row]), own.outcome if example.is_cause else None
            yield Event(number, example.row, excerpt, explanation.title, example.remark, score, cause_of)


def _trend(history: History, events: list[Event]) -> str:
    review = history.review
    placed = np.isfinite(review.times) if review.timed else np.isfinite(review.scores)
    if not placed.any():
        return ""
    places = review.times.copy() if review.timed else history.lengths.cumsum() - history.lengths
    if review.timed and not review.zone:  # shown as the recorder's clock read, with no claim about its zone
        places[placed] = [unix_time(datetime.fromtimestamp(each)) for each in places[placed].tolist()]
    running = review.having(*HEARD_RUNNING, "disturbed")
    notes = [
        (places[each.row], each.score, str(tag))
        for tag, each in enumerate(events, 1)
        if not each.history and running[each.row]
    ]
    axis = date_axis(places[placed], review.zone) if review.timed else sound_axis(places[placed])
    scores, states = review.scores[placed], review.states[placed]
    return trend_svg(places[placed], scores, states, notes=notes, axis=axis)


def _recording_times(history: History) -> np.ndarray:
    times = history.review.times
    if not history.review.timed:
        return np.empty(0)
    firsts = np.unique(history.recording_numbers, return_index=True)[1]
    return np.r_[times[firsts], np.nanmax(times + history.lengths)]

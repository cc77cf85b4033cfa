"""What the report says of one machine. It is small, so that a machine's scores can go before the next one's come."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from offkey.arrays import Integers
from offkey.datasets.recording import Recording
from offkey.explanation.explanation import explain_stretch
from offkey.model.rows import Row
from offkey.pictures.charts import trend_svg
from offkey.reporting.accuracy import Accuracy, accuracy
from offkey.reporting.history import STATES, History, read_excerpt
from offkey.reporting.verdict import Verdict, verdict

_MOST_EVENTS = 4
_CANDIDATES = 8


@dataclass(frozen=True)
class Event:
    index: int  # in the history
    excerpt: Recording
    title: str
    remark: str


@dataclass(frozen=True)
class Section:
    verdict: Verdict
    seconds: float  # of sound
    share_flagged: float
    trend: str
    events: list[Event]  # the worst first
    accuracy: Accuracy | None
    unscored: list[Row]


def section(history: History) -> Section:
    whole = verdict(history)
    if not len(history.segments):
        return Section(whole, 0.0, 0.0, "", [], None, history.unscored)
    events = list(islice(_events(history, whole), 1 if whole.outcome == "normal" else _MOST_EVENTS))
    (places, axis), scores = history.timeline(), history.segments["score"]
    flagged = history.having("anomalous")
    notes = [
        (places[each.index], scores[each.index], str(n)) for n, each in enumerate(events, 1) if flagged[each.index]
    ]
    trend = trend_svg(places, scores, np.array(STATES, object)[history.segments["state"]], notes=notes, axis=axis)
    seconds = float(history.lengths.sum())
    return Section(whole, seconds, float(flagged.mean()), trend, events, accuracy(history.labelled), history.unscored)


def _events(history: History, whole: Verdict) -> Iterator[Event]:
    """An episode appears once, or once for each kind of change that it has."""
    candidates = _worst_of_episodes(history)
    if (broken := history.having("sensor_fault")).any():
        fault = (history.worst(broken), np.empty(0, int))
        candidates.insert(0 if whole.outcome == "sensor_fault" else _MOST_EVENTS - 1, fault)
    shown = set()
    for index, episode in candidates:
        if (stretch := read_excerpt(history.model, history.excerpt(index))) is None:
            continue
        explanation = explain_stretch(history.model, stretch)
        if (key := (tuple(episode[:1]), explanation.kind)) not in shown:
            shown.add(key)
            yield Event(index, stretch.recording, explanation.title, _remark(history, whole, episode))


def _worst_of_episodes(history: History) -> list[tuple[int, Integers]]:
    """The worst segment of each episode, and then those of its other files."""
    scores = history.segments["score"]
    episodes = sorted(history.episodes(), key=lambda episode: -scores[episode].max())[:_CANDIDATES]
    peaks = []
    for episode in episodes:
        ordered = episode[np.argsort(-scores[episode])]
        firsts = np.sort(np.unique(history.segments["recording"][ordered], return_index=True)[1])
        peaks += [(rank > 0, int(index), episode) for rank, index in enumerate(ordered[firsts[:_CANDIDATES]])]
    chosen = sorted(peaks, key=lambda peak: (peak[0], -scores[peak[1]]))[:_CANDIDATES]
    return sorted(((index, episode) for _, index, episode in chosen), key=lambda peak: -scores[peak[0]])


def _remark(history: History, whole: Verdict, episode: Integers) -> str:
    if whole.outcome == "normal" and len(episode):
        return "Healthy sound has such moments too: by itself it calls for no action."
    if len(episode) < 2:
        return ""
    span = f", from {history.moment(episode[0])} to {history.moment(episode[-1])}" if history.timed else ""
    return f"It is one of {len(episode):,} anomalous segments in a row{span}."

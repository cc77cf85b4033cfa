"""Saying what changed in a recording."""

import os
from pathlib import Path

import numpy as np

from offkey.datasets.discover import Source
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Channel
from offkey.errors import OffkeyError, UsageError
from offkey.explanation.changes import clock
from offkey.explanation.explanation import Explanation, explain_stretch
from offkey.model.model import Model
from offkey.pictures import figure
from offkey.pictures.cards import STYLE, card
from offkey.reporting.history import History, read_excerpt
from offkey.reporting.verdict import Verdict, verdict

_NAMED_SPANS = 5


class IllustratedExplanation(Explanation):
    """A notebook shows its pictures and its sound too."""

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Save the picture, as PNG, JPEG, SVG or PDF by the name's extension."""
        figure.draw(self, Path(path))

    def _repr_html_(self) -> str:
        return f'<style>{STYLE}</style><div class="offkey">{card(self)}</div>'


def explain(
    model: Model,
    source: Source,
    *,
    at: float | None = None,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | str | None = None,
) -> IllustratedExplanation:
    """What changed in one file or array: in its worst segment, or in the one `at` so many seconds into it.

    >>> print(explain(offkey.load("pump.offkey"), "today/0300.wav"))
    """
    if at is not None and not 0 <= at < 1e9:
        raise UsageError(f"the place to explain must be a number of seconds from 0, not {at}")
    recordings = model.recordings(source, sample_rate=sample_rate, machine=machine, channel=channel)
    if len(recordings) > 1:
        raise UsageError(f"explain takes one recording, and this is {len(recordings):,}: use `offkey report` for many")
    history = History.of(model, recordings)
    if not len(history.segments):
        raise OffkeyError(f"cannot explain {recordings[0].file}: {history.unscored[0].note}")
    whole = verdict(history)
    stretch = read_excerpt(model, history.excerpt(_telling(history, whole) if at is None else _covering(history, at)))
    if stretch is None:
        raise OffkeyError(f"cannot explain {recordings[0].file}: it changed while it was read")
    segments = history.segments
    spans = [(float(segments["start"][run[0]]), float(segments["end"][run[-1]])) for run in history.episodes()]
    unread = next((f"Part of the file could not be scored: {row.note}." for row in history.unscored), "")
    context = " ".join(filter(None, [_context(history, whole, stretch, spans), unread]))
    found = explain_stretch(model, stretch)
    return IllustratedExplanation(
        found.row, found.changes, model, stretch, found.comparison, context, spans, unread=bool(unread)
    )


def _telling(history: History, whole: Verdict) -> int:
    """The segment that best shows why the file has its verdict."""
    if whole.outcome in ("sensor_fault", "stopped"):
        return history.worst(history.having(whole.outcome))
    return history.worst(history.having("normal", "anomalous"))


def _covering(history: History, at: float) -> int:
    covering = np.flatnonzero((history.segments["start"] <= at) & (at <= history.segments["end"]))
    if not len(covering):
        raise OffkeyError(
            f"no segment was scored at {clock(at)}: the sound ends at {clock(history.segments['end'][-1])}"
        )
    return int(covering[-1])


def _context(history: History, whole: Verdict, stretch: Stretch, spans: list[tuple[float, float]]) -> str:
    if len(history.segments) == 1:
        return ""
    sentences = [f"This is the part from {clock(stretch.start)} to {clock(stretch.end)}."]
    sentences.append(f"The file as a whole: {whole.label.lower()}. {whole.text}")
    if spans:
        named = ", ".join(f"from {clock(start)} to {clock(end)}" for start, end in spans[:_NAMED_SPANS])
        more = f" and in {len(spans) - _NAMED_SPANS:,} more places" if len(spans) > _NAMED_SPANS else ""
        sentences.append(f"It is above the threshold {named}{more}.")
    return " ".join(sentences)

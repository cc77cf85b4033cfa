"""Saying what changed in a recording."""

import os
from pathlib import Path

import numpy as np

from offkey.datasets.discover import Source
from offkey.datasets.recording import Channel
from offkey.errors import OffkeyError, UsageError
from offkey.explanation.changes import from_to
from offkey.explanation.explanation import Explanation
from offkey.judging.verdict import Verdict, verdict
from offkey.judging.wording import clock
from offkey.model.model import Model
from offkey.pictures import figure
from offkey.pictures.cards import STYLE, card
from offkey.reporting.examples import examples
from offkey.reporting.fleet import shown_name
from offkey.reporting.history import History
from offkey.scoring.states import RUNNING

_NAMED_SPANS = 5


class IllustratedExplanation(Explanation):
    """A notebook shows its pictures and its sound too."""

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Save the picture, as PNG, JPEG, SVG or PDF by the name's extension."""
        figure.draw(self, Path(path), self._name)

    def _repr_html_(self) -> str:
        return f'<style>{STYLE}</style><div class="offkey">{card(self, name=self._name)}</div>'

    @property
    def _name(self) -> str:
        return shown_name(self.model, [self.stretch.recording])


def explain(
    model: Model,
    source: Source,
    *,
    at: float | None = None,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> IllustratedExplanation:
    """What changed in one file or array: where it is worst, or in the segment `at` so many seconds into it.

    >>> print(explain(offkey.load("pump.offkey"), "today/0300.wav"))
    """
    if at is not None and not 0 <= at < 1e9:
        raise UsageError(f"the place to explain must be a number of seconds from 0, not {at}")
    recordings = model.recordings(
        source, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
    )
    if len(recordings) > 1:
        raise UsageError(f"explain takes one recording, and this is {len(recordings):,}: use `offkey report` for many")
    history = History(model, recordings)
    if not np.isfinite(history.review.scores).any():
        raise OffkeyError(f"cannot explain {recordings[0].file}: {history.unscored[0].note}")
    whole = verdict(history.review)
    found = history.excerpt(_telling(history, whole) if at is None else _covering(history, at)).explained(model)
    if found is None:
        raise OffkeyError(f"cannot explain {recordings[0].file}: it changed while it was read")
    spans = _anomalous_spans(history)
    unread = next((f"Part of the file could not be scored: {row.note}." for row in history.unscored), "")
    context = " ".join(filter(None, [_context(history, whole, found, spans), unread]))
    parts = (found.row, found.changes, model, found.stretch, found.comparison, found.file_length)
    return IllustratedExplanation(*parts, context=context, anomalous_spans=spans, unread=bool(unread))


def _telling(history: History, whole: Verdict) -> int:
    """The segment that best shows why the file has its verdict."""
    review, shown = history.review, examples(history, whole.outcome)
    if shown and (shown[0].is_cause or review.states[shown[0].row] == "anomalous"):
        return shown[0].row
    preferred = review.having("stopped") if whole.outcome == "stopped" else review.having(*RUNNING)
    rows = np.flatnonzero(preferred if preferred.any() else np.isfinite(review.scores))
    return int(rows[review.scores[rows].argmax()])


def _covering(history: History, at: float) -> int:
    review = history.review
    covering = np.flatnonzero((review.starts <= at) & (at <= review.ends) & np.isfinite(review.scores))
    if not len(covering):
        end = float(np.nanmax(review.ends))
        length = max(at, end)
        raise OffkeyError(f"no segment was scored at {clock(at, length)}: the sound ends at {clock(end, length)}")
    return int(covering[-1])


def _anomalous_spans(history: History) -> list[tuple[float, float]]:
    review = history.review
    edges = np.flatnonzero(np.diff(review.having("anomalous"), prepend=False, append=False)).reshape(-1, 2)
    return [(float(review.starts[first]), float(review.ends[beyond - 1])) for first, beyond in edges]


def _context(history: History, whole: Verdict, found: Explanation, spans: list[tuple[float, float]]) -> str:
    if np.isfinite(history.review.scores).sum() == 1:
        return ""
    sentences = [f"This is the part from {found.place}."]
    sentences.append(f"The file as a whole: {whole.label.lower()}. {whole.text}")
    if spans:
        named = ", ".join(from_to(start, end, found.file_length) for start, end in spans[:_NAMED_SPANS])
        more = f" and in {len(spans) - _NAMED_SPANS:,} more places" if len(spans) > _NAMED_SPANS else ""
        sentences.append(f"It is above the threshold {named}{more}.")
    return " ".join(sentences)

"""How the scores bear out one machine's labels: the ROC curve and the histogram."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from offkey.arrays import Flags, Floats
from offkey.datasets.recording import Recording
from offkey.evaluation.evaluate import as_clips
from offkey.evaluation.metrics import roc_curve
from offkey.evaluation.protocol import groups
from offkey.evaluation.results import Result
from offkey.model.rows import Row
from offkey.pictures.axes import plain_axis, score_axis
from offkey.pictures.charts import Chart

_BINS = 28
_HEIGHT = 190


@dataclass(frozen=True)
class Accuracy:
    result: Result  # as `offkey evaluate` gives it
    roc: Markup
    histogram: Markup


def accuracy(labelled: Sequence[tuple[Recording, Row]]) -> Accuracy | None:
    """None unless there are both normal and anomalous files."""
    clips, _, _ = as_clips([recording for recording, _ in labelled], [row for _, row in labelled])
    anomalous, scores = np.array([clip.anomalous for clip in clips]), np.array([clip.score for clip in clips])
    if anomalous.all() or not anomalous.any():
        return None
    *_, whole = groups(clips)
    return Accuracy(whole.result(), _roc(anomalous, scores), _histogram(anomalous, scores))


def _roc(anomalous: Flags, scores: Floats) -> Markup:
    chart = Chart(plain_axis(0, 100, "normal files flagged, %"), plain_axis(0, 100, "faulty files caught, %"))
    false, true = np.unique((200 * np.array(roc_curve(anomalous, scores))).round() / 2, axis=1)  # bounds its size
    in_use = [100 * np.mean(scores[each] > 1) for each in (~anomalous, anomalous)]
    marks = [
        ("line", "any threshold", chart.line(false, true)),
        ("chance", "chance", chart.line([0, 100], [0, 100])),
        ("flagged", "this threshold", chart.line(in_use[:1], in_use[1:])),
    ]
    return chart.svg("ROC curve", marks, height=_HEIGHT)


def _histogram(anomalous: Flags, scores: Floats) -> Markup:
    across = score_axis(scores)
    fine = np.linspace(across.low, across.high, 4096)
    edges = np.interp(np.linspace(0, 1, _BINS + 1), across.place(fine), fine)
    counts = [np.histogram(scores[each].clip(edges[0], edges[-1]), edges)[0] for each in (~anomalous, anomalous)]
    chart = Chart(across, plain_axis(0, 1.1 * np.max(counts), "files", whole=True))
    normal, faulty = (chart.line(np.repeat(edges, 2), np.r_[0, np.repeat(each, 2), 0]) for each in counts)
    marks = [
        ("healthy-bars", "normal files", normal),
        ("faulty-bars", "faulty files", faulty),
        ("threshold", "threshold", chart.line([1, 1], [0, chart.y.high])),
    ]
    return chart.svg("Histogram of the scores of normal and faulty files", marks, height=_HEIGHT)

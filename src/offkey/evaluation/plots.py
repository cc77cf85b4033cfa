"""A benchmark's ROC curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from offkey.arrays import Floats
from offkey.evaluation import metrics
from offkey.evaluation.results import curves, grouped
from offkey.evaluation.runs import Outcome
from offkey.outputs import save_figure

_RATES = np.linspace(0, 1, 501)
_COLUMNS = 4


def mean_curve(outcomes: Sequence[Outcome]) -> Floats | None:
    """The true-positive rate at each of `_RATES`, averaged over machines, folds and seeds."""
    machines = (own for each in outcomes for own in grouped(each.clips, lambda clip: clip.machine).values())
    heights = [np.interp(_RATES, *curve) for clips in machines for curve in curves(clips)]
    return metrics.arithmetic_mean(heights) if heights else None


def plot_roc(runs: Mapping[str, Sequence[Outcome]], path: Path) -> None:
    """A panel for each machine type, with a curve for each system."""
    types = sorted({outcome.type for outcomes in runs.values() for outcome in outcomes})
    columns, rows = min(len(types), _COLUMNS), -(-len(types) // _COLUMNS)
    figure = Figure((1 + 3.4 * columns, 3.7 * rows + 0.25 * len(runs)), layout="constrained")
    lines = {}
    for number, kind in enumerate(types, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set(xlabel="false-positive rate", ylabel="true-positive rate", xlim=(-0.01, 1), ylim=(0, 1.01))
        axes.set_title(kind.encode(errors="replace").decode(), parse_math=False)
        band = axes.axvspan(0, metrics.PAUC_LIMIT, color="0.92")
        axes.plot([0, 1], [0, 1], ":", color="0.6")
        for index, (name, outcomes) in enumerate(runs.items()):
            if (heights := mean_curve([each for each in outcomes if each.type == kind])) is not None:
                style = ("-", "--", "-.")[index // 10 % 3]
                (lines[name],) = axes.plot([0, *_RATES], [0, *heights], style, color=f"C{index}")
    labels = [*lines, "range of pAUC"]
    figure.legend([*lines.values(), band], labels, loc="outside lower center", ncols=columns, frameon=False)
    save_figure(figure, path, dpi=120)

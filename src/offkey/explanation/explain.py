"""Saying what changed in a recording."""

from offkey.datasets.reading import Stretch
from offkey.explanation.comparison import Comparison
from offkey.explanation.explanation import Explanation
from offkey.explanation.rules import find_changes
from offkey.model.model import Model


def explain_stretch(model: Model, stretch: Stretch) -> Explanation:
    """Of one segment, whatever its state. Its recording names one of the model's machines."""
    row = model.score_stretch(stretch)
    if row.score is None:
        return Explanation(row, [], model, stretch, None)
    comparison = Comparison(model.front_end.segment(stretch), model.detectors[row.machine].references)
    running = row.state in ("normal", "anomalous")
    changes = find_changes(comparison, stretch.start, flagged=row.state == "anomalous") if running else []
    return Explanation(row, changes, model, stretch, comparison)

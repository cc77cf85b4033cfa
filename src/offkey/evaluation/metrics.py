"""Detection metrics. `anomalous` holds each clip's true label, and a higher score means more anomalous."""

import numpy as np
from numpy.typing import ArrayLike

from offkey.arrays import Floats

PAUC_LIMIT = 0.1  # the false-positive rate at which DCASE's partial AUC ends


def roc_curve(anomalous: ArrayLike, scores: ArrayLike, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """False-positive and true-positive rates from (0, 0) to (1, 1), with a point for each distinct score.

    `weights` of shape (..., clips) give a curve for each row.
    """
    anomalous, scores = np.asarray(anomalous, bool), np.asarray(scores, float)
    if anomalous.all() or not anomalous.any():
        raise ValueError("a ROC curve needs both normal and anomalous clips")
    order = np.argsort(-scores)
    last_of_ties = np.append(np.diff(scores[order]) != 0, True)
    ordered = np.ones(len(order)) if weights is None else weights[..., order]

    def rates(in_class: np.ndarray) -> Floats:
        passed = np.cumsum(ordered * in_class[order], axis=-1)[..., last_of_ties]
        return np.insert(passed / passed[..., -1:], 0, 0, axis=-1)

    return rates(~anomalous), rates(anomalous)


def area(curve: tuple[Floats, Floats], limit: float = 1.0) -> Floats:
    """Under a ROC curve up to a false-positive rate, standardised so that chance is 0.5 and the best is 1."""
    false, true = curve
    widths, whole_widths = np.diff(np.minimum(false, limit)), np.diff(false)
    inside = np.divide(widths, whole_widths, out=np.zeros_like(widths), where=whole_widths > 0)
    under = (widths * (true[..., :-1] + inside * np.diff(true) / 2)).sum(axis=-1)
    chance = limit**2 / 2
    return np.asarray(np.clip(0.5 + 0.5 * (under - chance) / (limit - chance), 0, 1))


def auc(anomalous: ArrayLike, scores: ArrayLike) -> float:
    """The chance that an anomalous clip outranks a normal one. A tie counts half.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    return float(area(roc_curve(anomalous, scores)))


def partial_auc(anomalous: ArrayLike, scores: ArrayLike, limit: float = PAUC_LIMIT) -> float:
    return float(area(roc_curve(anomalous, scores), limit))


def precision_recall_f1(anomalous: ArrayLike, flagged: ArrayLike) -> tuple[float, float, float]:
    """`flagged` may be the share of runs that flagged each clip. As in DCASE, a ratio of nothing is 0."""
    anomalous, flagged = np.asarray(anomalous, bool), np.asarray(flagged, float)
    caught, alarms, faults = float(flagged[anomalous].sum()), float(flagged.sum()), float(anomalous.sum())
    return (caught / alarms, caught / faults, 2 * caught / (alarms + faults)) if caught else (0.0, 0.0, 0.0)


def arithmetic_mean(values: ArrayLike) -> Floats:
    """Over the first axis."""
    return np.asarray(np.mean(np.asarray(values, float), axis=0))


def harmonic_mean(values: ArrayLike) -> Floats:
    """Over the first axis. It is 0 if any value is."""
    with np.errstate(divide="ignore"):
        return 1 / arithmetic_mean(1 / np.asarray(values, float))

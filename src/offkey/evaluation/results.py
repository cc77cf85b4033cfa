"""Scored clips with known labels, and the figures that a group of them gives."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from offkey.arrays import Floats
from offkey.evaluation import metrics

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

ALL = "all"  # in place of a type or a domain


@dataclass(frozen=True, slots=True)
class Clip:
    name: str
    machine_type: str
    machine: str
    domain: str | None
    anomalous: bool
    score: float
    flagged: bool | None  # None where a submission has no decisions
    fold: int = 0  # every fold scores the anomalous clips, under the same names
    attributes: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    """Figures run from 0 to 1, and are None where the clips cannot give them."""

    type: str
    machine: str
    domain: str
    normal: int  # clips
    anomalous: int
    auc: float | None
    pauc: float | None
    precision: float | None
    recall: float | None  # the share of anomalous clips that were caught
    f1: float | None
    false_alarms: float | None  # the share of normal clips that were flagged


@dataclass(frozen=True, slots=True)
class AttributeResult(Result):
    attributes: str = ALL


COLUMNS = tuple(field.name for field in fields(Result))
FIGURES = COLUMNS[COLUMNS.index("auc") :]
ATTRIBUTE_COLUMNS = ("machine", "domain", "attributes", *COLUMNS[3:])


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first appearance."""
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def curves(clips: Iterable[Clip], weights: Mapping[str, Floats] | None = None) -> list[tuple[Floats, Floats]]:
    """The ROC curve of each fold that has both classes. `weights` holds a row of bootstrap draws for each name."""
    return [
        metrics.roc_curve(
            [clip.anomalous for clip in fold],
            [clip.score for clip in fold],
            None if weights is None else np.stack([weights[clip.name] for clip in fold], axis=-1),
        )
        for fold in grouped(clips, lambda clip: clip.fold).values()
        if len({clip.anomalous for clip in fold}) == 2
    ]


def mean_area(folds: Sequence[tuple[Floats, Floats]], limit: float = 1.0) -> Floats:
    return metrics.arithmetic_mean([metrics.area(curve, limit) for curve in folds])


def measure(
    machine_type: str, machine: str, domain: str, clips: Sequence[Clip], ranked: Sequence[Clip] | None = None
) -> Result:
    """`ranked` takes the place of `clips` for AUC and pAUC."""
    folds = curves(clips if ranked is None else ranked)
    auc, pauc = (float(mean_area(folds, limit)) if folds else None for limit in (1.0, metrics.PAUC_LIMIT))
    distinct = grouped(clips, lambda clip: clip.name).values()
    anomalous = np.array([copies[0].anomalous for copies in distinct], bool)
    precision = recall = f1 = false_alarms = None
    if all(clip.flagged is not None for clip in clips):
        flagged = np.array([sum(bool(clip.flagged) for clip in copies) / len(copies) for copies in distinct])
        if anomalous.any():
            precision, recall, f1 = metrics.precision_recall_f1(anomalous, flagged)
        if not anomalous.all():
            false_alarms = float(flagged[~anomalous].mean())
    counts = int((~anomalous).sum()), int(anomalous.sum())
    return Result(machine_type, machine, domain, *counts, auc, pauc, precision, recall, f1, false_alarms)


def mean_of(
    values: Iterable[float | None], mean: Callable[[ArrayLike], Floats] = metrics.arithmetic_mean
) -> float | None:
    """Of those that exist. Whoever calls this names the ones that do not."""
    present = [value for value in values if value is not None]
    return float(mean(present)) if present else None


def mean_result(
    machine_type: str,
    title: str,
    results: Sequence[Result],
    mean: Callable[[ArrayLike], Floats] = metrics.arithmetic_mean,
) -> Result:
    counts = sum(each.normal for each in results), sum(each.anomalous for each in results)
    figures = (mean_of((getattr(each, name) for each in results), mean) for name in FIGURES)
    return Result(machine_type, title, ALL, *counts, *figures)


def one_class(result: Result) -> str:
    """Why a result has no AUC."""
    where = " ".join(part for part in (result.type, result.machine, result.domain) if part and part != ALL)
    return f"{where} has no {'anomalous' if result.normal else 'normal'} clips, so it has no AUC and is in no mean AUC"

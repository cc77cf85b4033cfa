"""A benchmark's tables: one system's runs, brought together over folds and seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from offkey.arrays import Floats
from offkey.evaluation import metrics
from offkey.evaluation.protocol import DOMAINS, Group, groups, official_score, results_with_means
from offkey.evaluation.results import ALL, FIGURES, Result, curves, grouped, mean_area, mean_of, mean_result
from offkey.evaluation.runs import Outcome

DRAWS = 1000


@dataclass(frozen=True, slots=True)
class Overview:
    """One system on one machine type, or on `all`. Figures are means over seeds, from 0 to 1."""

    method: str
    type: str
    auc: float | None = None  # the mean over machines, each with its domains pooled; so are pAUC and the decisions
    auc_sd: float | None = None  # over seeds
    auc_low: float | None = None  # the 95% bootstrap interval over test clips
    auc_high: float | None = None
    pauc: float | None = None
    pauc_sd: float | None = None
    source_auc: float | None = None
    target_auc: float | None = None
    harmonic_auc: float | None = None  # over the parts of the official score
    harmonic_pauc: float | None = None
    official_score: float | None = None
    official_sd: float | None = None
    official_low: float | None = None
    official_high: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    false_alarms: float | None = None
    train_seconds: float | None = None  # for one model of each type
    score_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Section(Result):
    """One system on one machine and domain, or a mean of those."""

    method: str
    auc_sd: float | None
    pauc_sd: float | None


OVERVIEW_COLUMNS = tuple(field.name for field in fields(Overview))
SECTION_COLUMNS = ("method", *(field.name for field in fields(Section) if field.name != "method"))


def by_seed(outcomes: Sequence[Outcome], year: int | None) -> list[list[Group]]:
    seeds = grouped(outcomes, lambda outcome: outcome.seed).values()
    return [list(groups((clip for outcome in own for clip in outcome.clips), year)) for own in seeds]


def sections(method: str, outcomes: Sequence[Outcome], year: int | None) -> Iterator[Section]:
    rows = (result for compared in by_seed(outcomes, year) for result in results_with_means(compared))
    for seeds in grouped(rows, lambda each: (each.type, each.machine, each.domain)).values():
        means: dict[str, Any] = {name: mean_of(getattr(each, name) for each in seeds) for name in FIGURES}
        auc_sd, pauc_sd = _spread([each.auc for each in seeds]), _spread([each.pauc for each in seeds])
        yield Section(**(asdict(seeds[0]) | means), method=method, auc_sd=auc_sd, pauc_sd=pauc_sd)


def overview(method: str, machine_type: str, outcomes: Sequence[Outcome], year: int | None) -> Overview:
    seeds = by_seed(outcomes, year)
    each_seed = [_figures(compared, year) for compared in seeds]
    values = {name: [figures[name] for figures in each_seed] for name in each_seed[0]}
    row: dict[str, Any] = {name: mean_of(own) for name, own in values.items()}
    row |= {f"{name.removesuffix('_score')}_sd": _spread(values[name]) for name in ("auc", "pauc", "official_score")}
    weights = _bootstrap_weights(outcomes)
    row["auc_low"], row["auc_high"] = _interval([_mean_auc(compared, weights) for compared in seeds])
    if year:
        row["official_low"], row["official_high"] = _interval([official_score(each, year, weights) for each in seeds])
    for name in ("train_seconds", "score_seconds"):
        types = grouped(outcomes, lambda outcome: outcome.type).values()
        row[name] = sum(float(np.mean([getattr(outcome, name) for outcome in own])) for own in types)
    return Overview(method, machine_type, **row)


def _figures(compared: Sequence[Group], year: int | None) -> dict[str, float | None]:
    results = [group.result() for group in compared]
    mean = mean_result(ALL, "", [each for each in results if each.domain == ALL])
    harmonic = results_with_means(compared)[-1]
    official = official_score(compared, year) if year else None
    return {
        **{name: getattr(mean, name) for name in FIGURES},
        **{f"{domain}_auc": mean_of(each.auc for each in results if each.domain == domain) for domain in DOMAINS},
        "harmonic_auc": harmonic.auc,
        "harmonic_pauc": harmonic.pauc,
        "official_score": None if official is None else float(official),
    }


def _spread(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return float(np.std(present, ddof=1)) if len(present) > 1 else None


def _bootstrap_weights(outcomes: Sequence[Outcome]) -> dict[str, Floats]:
    """Rubin's Bayesian bootstrap: unlike resampling, it never empties a class in a fold of two clips.

    All folds and seeds test the same clips, so a clip has the same weight in each.
    """
    names = dict.fromkeys(clip.name for outcome in outcomes for clip in outcome.clips)
    return dict(zip(names, np.random.default_rng(0).exponential(size=(len(names), DRAWS)), strict=True))


def _mean_auc(compared: Sequence[Group], weights: Mapping[str, Floats]) -> Floats | None:
    machines = (curves(group.clips, weights) for group in compared if group.domain == ALL)
    areas = [mean_area(folds) for folds in machines if folds]
    return metrics.arithmetic_mean(areas) if areas else None


def _interval(seeds: Sequence[Floats | None]) -> tuple[float, float] | tuple[None, None]:
    if not (present := [draws for draws in seeds if draws is not None]):
        return None, None
    low, high = np.quantile(metrics.arithmetic_mean(present), [0.025, 0.975])
    return float(low), float(high)

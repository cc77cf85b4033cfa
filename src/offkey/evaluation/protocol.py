"""Which clips are compared with which, and what makes the official score of each DCASE year."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from offkey.arrays import Floats
from offkey.errors import UsageError
from offkey.evaluation import metrics
from offkey.evaluation.results import ALL, Clip, Result, curves, grouped, mean_area, mean_of, mean_result, measure

YEARS = range(2020, 2027)
DOMAINS = ("source", "target")
MEANS = {"arithmetic mean": metrics.arithmetic_mean, "harmonic mean": metrics.harmonic_mean}


def check_year(year: int | None) -> None:
    if year is not None and year not in YEARS:
        raise UsageError(f"the year must be from {YEARS[0]} to {YEARS[-1]}, not {year}")


def rules_of(year: int) -> int:
    """The first year with this year's file names and score."""
    return min(year, 2022)


@dataclass(frozen=True)
class Group:
    """The clips behind one row of results, and whether its AUC and pAUC count in the means and the official score."""

    type: str
    machine: str
    domain: str
    clips: Sequence[Clip]
    ranked: Sequence[Clip]
    auc_counts: bool
    pauc_counts: bool

    def result(self) -> Result:
        return measure(self.type, self.machine, self.domain, self.clips, self.ranked)


def groups(clips: Iterable[Clip], year: int | None = None) -> Iterator[Group]:
    """Each machine's domains, and then the machine as a whole. Without a year, only the whole counts."""
    rules = rules_of(year or 2020)
    for (kind, machine), own in sorted(grouped(clips, lambda clip: (clip.machine_type, clip.machine)).items()):
        for domain in DOMAINS if rules > 2020 else sorted({clip.domain for clip in own if clip.domain}):
            inside = [clip for clip in own if clip.domain == domain]
            ranked = [clip for clip in own if clip.domain == domain or clip.anomalous] if rules == 2022 else inside
            yield Group(kind, machine, domain, inside, ranked, rules > 2020, rules == 2021)
        yield Group(kind, machine, ALL, own, own, rules == 2020, rules != 2021)


def results_with_means(compared: Sequence[Group]) -> list[Result]:
    """As in the challenge's own tables: each type's rows and both means of them, then the means over all types."""
    measured = [(group, group.result()) for group in compared]

    def means(kind: str, rows: Sequence[tuple[Group, Result]]) -> Iterator[Result]:
        for title, mean in MEANS.items():
            result = mean_result(kind, title, [result for group, result in rows if group.auc_counts], mean)
            yield replace(result, pauc=mean_of((result.pauc for group, result in rows if group.pauc_counts), mean))

    table = []
    for kind, rows in grouped(measured, lambda row: row[0].type).items():
        table += [*(result for _, result in rows), *means(kind, rows)]
    return [*table, *means(ALL, measured)]


def official_score(compared: Iterable[Group], year: int, weights: Mapping[str, Floats] | None = None) -> Floats | None:
    """None if any of its parts is missing. `weights` gives one score for each bootstrap draw."""
    parts = []
    for group in compared:
        limits = [1.0] * group.auc_counts + [metrics.PAUC_LIMIT] * group.pauc_counts
        if not limits:
            continue
        if not (folds := curves(group.ranked, weights)):
            return None
        parts += [mean_area(folds, limit) for limit in limits]
    return (metrics.arithmetic_mean if year == 2020 else metrics.harmonic_mean)(parts) if parts else None

"""Figures that others published for the development set of DCASE 2021."""

from collections import Counter
from collections.abc import Iterator, Sequence

from offkey.evaluation.dataset import Task
from offkey.evaluation.protocol import DOMAINS
from offkey.evaluation.results import ALL
from offkey.evaluation.summary import Overview

TYPES = ("ToyCar", "ToyTrain", "fan", "gearbox", "pump", "slider", "valve")
SOURCES = (
    "Published rows are not ours: DPTrans's is from section IV-B of Bai, Wang and Chen (2021), and the others from "
    "Table 2 of Deng and others (2021), whose system trains on six sections."
)

# In percent: each type's harmonic mean of AUC, the same of pAUC, and the official score.
_AITHU_TABLE_2 = {
    "autoencoder": (
        (62.49, 61.71, 63.24, 65.97, 61.92, 66.74, 53.41),
        (52.36, 53.81, 53.38, 52.76, 54.41, 55.94, 50.54),
        57.27,
    ),
    "mobilenetv2": (
        (56.04, 57.46, 61.56, 66.70, 61.89, 59.26, 56.51),
        (52.36, 51.61, 63.02, 59.16, 57.37, 56.00, 52.64),
        57.67,
    ),
    "aithu": (
        (73.86, 65.90, 72.05, 72.16, 71.08, 68.43, 84.86),
        (56.51, 60.85, 69.26, 61.29, 60.10, 61.36, 72.24),
        67.12,
    ),
}
_SECTIONS = ("section_00", "section_01", "section_02")


def is_official(task: Task) -> bool:
    """By its names and size: about 1,000 training clips in a section, and 200 test clips in each of its domains."""
    trained = Counter(each.machine for each in task.train)
    tested = Counter((each.machine, each.domain) for each in task.test)
    return (
        task.machine_type in TYPES
        and set(tested) == {(section, domain) for section in _SECTIONS for domain in DOMAINS}
        and min(tested.values()) >= 190
        and min(trained[section] for section in _SECTIONS) >= 950
    )


def published_rows(tasks: Sequence[Task]) -> Iterator[Overview]:
    """For those of these tasks that are the official ones."""
    official = [task.machine_type for task in tasks if is_official(task)]
    for method, (aucs, paucs, score) in _AITHU_TABLE_2.items():
        name = f"{method} (published)"
        for kind, auc, pauc in zip(TYPES, aucs, paucs, strict=True):
            if kind in official:
                yield Overview(name, kind, harmonic_auc=round(auc / 100, 4), harmonic_pauc=round(pauc / 100, 4))
        if len(official) == len(tasks) == len(TYPES):
            yield Overview(name, ALL, official_score=round(score / 100, 4))
    if "valve" in official:
        yield Overview("dptrans (published)", "valve", source_auc=0.90, target_auc=0.81)

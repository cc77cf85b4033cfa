"""Finding what a model will catch before any fault has happened, by adding faults to healthy sound."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice, product

import numpy as np

from offkey.arrays import Floats
from offkey.datasets.discover import Sources
from offkey.datasets.labels import refuse_doubts
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.evaluation.results import grouped
from offkey.model.model import Model
from offkey.parallel import ordered_map
from offkey.progress import progress_bar
from offkey.tuning import limits, probes
from offkey.tuning.limits import Excused, Faintest, Sensitivity
from offkey.tuning.samples import Sample, healthy_sample
from offkey.tuning.search import first_reliable

_LEVELS = range(limits.FAINTEST_DB, limits.LOUDEST_DB + 1)
_GAINS = np.arange(limits.MOST_GAIN_DB, 0, -0.5).tolist()
_SPEEDS = np.arange(limits.MOST_SPEED_PERCENT, 0, -0.5).tolist()
_SAMPLES_TO_TRY = 5_000_000  # in all trials of one fault. More would be more exact, and take over half a minute
_COST_OF_A_NETWORK = 3
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over a band, however few there are


def sensitivity(
    model: Model,
    sources: Sources,
    *,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> dict[str, Sensitivity]:
    """For each machine that these healthy recordings are of. The model must not have learned them.

    >>> print(sensitivity(offkey.load("pump.offkey"), "recordings/more-healthy")["machine"])
    """
    recordings = model.recordings(
        sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
    )
    if not (healthy := [each for each in recordings if each.label != "anomalous"]):
        raise OffkeyError("faults are added to healthy sound, and every recording is labelled as faulty")
    refuse_doubts(healthy)
    by_machine = grouped(healthy, lambda each: each.machine)
    return {str(name): of_recordings(model, own) for name, own in by_machine.items()}


def of_recordings(model: Model, recordings: Sequence[Recording]) -> Sensitivity:
    """Of one machine."""
    sample = healthy_sample(model, recordings, trial_count(model))
    if not sample.stretches:
        raise OffkeyError(f"no sound of {recordings[0].machine!r} can take added faults: {_why_none(sample)}")
    found = measure(model, sample.stretches)
    return replace(found, left_out=dict(sample.left_out), unreadable=sample.unreadable)


def _why_none(sample: Sample) -> str:
    if sample.left_out["learned"]:
        return "the model has learned it; give healthy recordings that were not in its training"
    if sample.left_out:
        return f"most of it is {sample.left_out.most_common(1)[0][0]} already; give recordings that score as normal"
    return str(sample.unreadable[0])


def trial_count(model: Model) -> int:
    """For each fault: fewer where scoring takes longer."""
    cost = model.front_end.seconds * model.front_end.sample_rate * (1 + _COST_OF_A_NETWORK * len(model.graphs))
    return next((number for number in (40, 30, 20) if number * cost <= _SAMPLES_TO_TRY), 10)


def measure(model: Model, healthy: Sequence[Stretch], *, excuses: bool = True) -> Sensitivity:
    """On segments that pass as they are. Their recordings name one of the model's machines."""
    front_end, machine = model.front_end, str(healthy[0].recording.machine)
    stretches = list(islice(cycle(healthy), trial_count(model)))
    pairs = list(product(probes.KINDS, probes.bands(front_end)))
    changes = [(probes.with_gain, _GAINS), (probes.with_speed, _SPEEDS)] if excuses else []
    tolerances = [(change, [sign * each for each in steps]) for change, steps in changes for sign in (1, -1)]
    with progress_bar(f"Adding faults to {machine}", len(pairs) + len(tolerances)) as advance:
        faults, largest = [], []
        for fault in ordered_map(lambda pair: _faintest(model, stretches, *pair), pairs):
            faults.append(fault)
            advance()
        for size in ordered_map(lambda pair: _largest_excused(model, stretches, *pair), tolerances):
            largest.append(size)
            advance()
    return Sensitivity(
        machine,
        faults,
        Excused(*largest) if excuses else None,
        segments=min(len(healthy), len(stretches)),
        heard_up_to=front_end.band,
        ignored=front_end.ignored,
        healthy=stretches[0].samples,
        sample_rate=stretches[0].sample_rate,
        in_units=front_end.in_units,
    )


def _faintest(model: Model, stretches: Sequence[Stretch], kind: probes.Kind, band: probes.Band) -> Faintest:
    @cache
    def fault(number: int, under: int) -> Floats:
        place = (0.5 + number * _GOLDEN) % 1
        return probes.fault_sound(kind, band, place, stretches[under], np.random.default_rng(number))

    def is_caught(number: int, under: int, decibels: float) -> bool:
        row = model.score_stretch(probes.with_fault(stretches[under], fault(number, under), decibels))
        return row.state == "anomalous"

    numbers = range(len(stretches))
    decibels = first_reliable([partial(is_caught, number, number) for number in numbers], _LEVELS)
    if decibels is None:
        return Faintest(kind, band, None)
    # All examples lie over the same sound, so that a listener can compare them.
    shown = next((number for number in numbers if is_caught(number, 0, decibels)), None)
    example = None if shown is None else probes.with_fault(stretches[0], fault(shown, 0), decibels).samples
    return Faintest(kind, band, float(decibels), example)


def _largest_excused(
    model: Model, stretches: Sequence[Stretch], change: Callable[[Stretch, float], Stretch], steps: Sequence[float]
) -> float:
    def is_excused(stretch: Stretch, size: float) -> bool:
        return model.score_stretch(change(stretch, size)).state in ("normal", "shifted", "disturbed")

    return abs(first_reliable([partial(is_excused, each) for each in stretches], steps) or 0.0)

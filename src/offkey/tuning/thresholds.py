"""Setting each machine's threshold from healthy and faulty examples, or from another false-alarm rate."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from offkey.datasets.discover import Sources
from offkey.datasets.labels import refuse_doubts
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.results import grouped
from offkey.model.manifest import Machine, Tuning
from offkey.model.model import Model
from offkey.model.training import check_false_alarm_rate
from offkey.text import count
from offkey.tuning import naming, placing
from offkey.tuning.cost import cost_of
from offkey.tuning.evidence import Scored, scored
from offkey.tuning.labels import with_fault_names
from offkey.tuning.placing import Tally
from offkey.tuning.summary import Tuned, TuningSummary


def tune(
    model: Model,
    sources: Sources | None = None,
    *,
    false_alarm_rate: float | None = None,
    sensitivity: bool = True,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> Model:
    """A new model, with its thresholds between these healthy and faulty recordings, and with their named faults.

    A `false_alarm_rate` sets the thresholds instead, and needs no recordings. The model's `summary` gives the cost and
    the gain; without `sensitivity`, it leaves out how much fainter or louder a fault may now be, which takes longest.

    >>> tune(offkey.load("pump.offkey"), ["known/healthy", "known/faulty"]).save("pump-tuned.offkey")
    """
    if sources is None and false_alarm_rate is None:
        raise UsageError("give labelled recordings to tune on, or --false-alarm-rate")
    if sources is None and machine is not None:
        raise UsageError("the false-alarm rate is the whole model's, so it cannot be set for one --machine")
    check_false_alarm_rate(false_alarm_rate)
    found = []
    if sources is not None:
        found = model.recordings(
            sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
        )
    recordings, presumed = with_fault_names(found, model.machines)
    refuse_doubts(recordings)
    if false_alarm_rate is None:
        _refuse_unlabelled(recordings)
    by_machine = grouped(recordings, lambda each: str(each.machine))
    rate = false_alarm_rate or model.manifest.false_alarm_rate
    summary = TuningSummary(rate, machines={name: Tuned(name) for name in by_machine})
    if false_alarm_rate:
        summary.machines = {name: Tuned(name) for name in model.machines}
        summary.notes.append(_new_rate_in_words(model, rate))
    untuned = _untuned(model, rate)
    machines = {name: untuned.machine(name) for name in summary.machines}
    for name, own in by_machine.items():
        examples, outcome = scored(untuned, own, summary), summary.machines[name]
        _refuse_healthy_names(examples, presumed)
        tuning = None if false_alarm_rate else _tuning(model, untuned, examples, outcome)
        machines[name] = _with_faults(untuned, machines[name].model_copy(update={"tuning": tuning}), examples, outcome)
    tuned = (untuned if false_alarm_rate else model).with_machines(machines.values())
    for name, outcome in summary.machines.items():
        outcome.threshold = _threshold(tuned, name) / _threshold(model, name)
        if sensitivity and outcome.threshold != 1:
            healthy = [each for each in by_machine.get(name, []) if each.label != "anomalous"]
            outcome.cost = cost_of(model, tuned, name, healthy)
            if outcome.cost is None:
                outcome.notes.append("To measure what that costs, give healthy recordings that it has not learned.")
            elif tuning := machines[name].tuning:
                lost = outcome.cost.lost_db if model.machine(name).tuning is None else None
                machines[name] = machines[name].model_copy(
                    update={"tuning": tuning.model_copy(update={"lost_db": lost})}
                )
    return tuned.with_machines(machines.values(), summary)


def _refuse_unlabelled(recordings: Sequence[Recording]) -> None:
    if unlabelled := next((each for each in recordings if not each.label), None):
        raise OffkeyError(
            f"cannot tell whether {unlabelled.file} is healthy or faulty: put the recordings in folders of those "
            "names, or label them in a manifest; or change only the rate, with --false-alarm-rate"
        )
    if all(each.label == "normal" for each in recordings):
        raise OffkeyError(
            "none of these recordings is faulty, so nothing shows how far the threshold may go: add faulty ones, "
            "or choose a --false-alarm-rate, or teach the model these with `offkey update`"
        )


def _refuse_healthy_names(examples: Sequence[Scored], presumed: set[str]) -> None:
    """A folder beside `healthy` may be `more`, and not a fault."""
    for name, own in grouped(examples, lambda each: each.recording.fault).items():
        if name in presumed and np.median([each.score for each in own]) <= 1:
            raise OffkeyError(
                f"cannot tell whether the folder {name!r} holds faults, since most of it sounds normal: "
                "move it into a folder `faulty` or `healthy`, or label it in a manifest"
            )


def _new_rate_in_words(model: Model, rate: float) -> str:
    words = f"The false-alarm rate goes from {100 * model.manifest.false_alarm_rate:.3g}% to {100 * rate:.3g}%."
    had_examples = any(each.tuning for each in model.manifest.machines)
    return words + " It takes the place of the thresholds that examples had set." * had_examples


def _untuned(model: Model, rate: float) -> Model:
    """With training's calibration alone, at this false-alarm rate."""
    machines = (each.model_copy(update={"tuning": None}) for each in model.manifest.machines)
    trained_rate = model.manifest.trained_rate or model.manifest.false_alarm_rate
    return model.with_machines(machines, false_alarm_rate=rate, trained_rate=trained_rate)


def _threshold(model: Model, name: str) -> float:
    """How far above a typical raw score it lies."""
    machine = model.machine(name)
    return model.manifest.raw_threshold(machine) - machine.calibration.threshold.typical


def _tuning(model: Model, untuned: Model, examples: Sequence[Scored], outcome: Tuned) -> Tuning | None:
    machine = model.machine(outcome.machine)
    healthy, faulty = (
        [each for each in examples if each.recording.label == label] for label in ("normal", "anomalous")
    )
    if len(healthy) < placing.FEWEST_HEALTHY or not faulty:
        has = f"{len(healthy)} healthy and {count(len(faulty), 'faulty example')}"
        outcome.notes.append(f"Too few to move the threshold: {has}, and it takes {placing.FEWEST_HEALTHY} and 1.")
        return machine.tuning
    scores = np.array([each.score for each in healthy]), np.array([each.score for each in faulty])
    rate_above = partial(untuned.manifest.rate_above, untuned.machine(machine.name))
    factor = placing.place(*scores, rate_above)
    outcome.healthy, outcome.faulty = (
        Tally(len(own), len({each.recording for each in own}), int(sum(was > machine.threshold_factor)), int(sum(now)))
        for own, was, now in zip(
            (healthy, faulty), scores, placing.flagged_out_of_sample(*scores, rate_above), strict=True
        )
    )
    if scores[0].max() >= scores[1].min():
        outcome.notes.append("The healthy and the faulty scores overlap, so no threshold gets them all right.")
    if factor < 1:
        outcome.notes.append(
            f"By its training, about {rate_above(np.array(factor)):.0%} of healthy segments will be flagged."
        )
    return Tuning(factor=factor, healthy=len(healthy), faulty=len(faulty)) if factor != 1 else None


def _with_faults(untuned: Model, machine: Machine, examples: Sequence[Scored], outcome: Tuned) -> Machine:
    """An example must stand out from healthy sound, or its signature would be one of chance."""
    by_name = grouped((each for each in examples if each.recording.fault), lambda each: str(each.recording.fault))
    for name, own in by_name.items():
        clear = [each for each in own if (each.worst.score or 0.0) > min(machine.threshold_factor, 1)]
        stretches = (each.worst_stretch(untuned) for each in clear[-naming.MOST_EXAMPLES :])
        if found := naming.examples(untuned, filter(None, stretches)):
            machine, outcome.faults[name] = naming.with_examples(machine, name, found), len(found)
        else:
            outcome.notes.append(f"The fault {name!r} is not kept, since the model hears nothing special in it.")
    return machine

"""Keeping faults by name, so that later sound can be said to be like one."""

from collections.abc import Iterable, Sequence
from datetime import date

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.features.views import DESCRIPTORS, hand_made
from offkey.model.manifest import Machine
from offkey.model.model import Model
from offkey.scoring.likeness import Example, Fault
from offkey.scoring.signature import signature

MOST_EXAMPLES = 12  # of each fault: the latest stay
MOST_FAULTS = 100  # of each machine
LONGEST_NAME = 80  # letters

_FROM_AN_EVENT = 3  # examples


def with_named_fault(
    model: Model, machine: str, name: str, recordings: Sequence[Recording], day: date | None = None
) -> Model | None:
    """A model that also knows this sound's worst segments by `name`. None if nothing in it stands out."""
    stretches = [
        stretch
        for recording in model.recordings(recordings, machine=machine)
        for stretch in model.stretches(recording)
        if isinstance(stretch, Stretch)
    ]
    rows = map(model.score_stretch, stretches)
    scored = [(row.score or 0.0, each) for row, each in zip(rows, stretches, strict=True) if model.stands_out(row)]
    worst = sorted(scored, key=lambda pair: -pair[0])[:_FROM_AN_EVENT]
    found = examples(model, (stretch for _, stretch in worst), day)
    return model.with_machines([with_examples(model.machine(machine), name, found)]) if found and name.strip() else None


def with_faults_of(model: Model, machine: str, earlier: Model, earlier_machine: str) -> Model:
    """For a machine that was learned anew. Signatures hold only for a model that listens in the same way."""
    if model.front_end != earlier.front_end:
        return model
    faults = earlier.machine(earlier_machine).faults
    return model.with_machines([model.machine(machine).model_copy(update={"faults": faults})])


def examples(model: Model, stretches: Iterable[Stretch], day: date | None = None) -> list[Example]:
    """Of those in which some change stands out. `day` overrules their own."""
    found = []
    for stretch in stretches:
        views = hand_made(model.front_end.segment(stretch), DESCRIPTORS)
        references = model.references_for(stretch.recording)
        if heard := signature(views, references, model.front_end.axes["spectrum"].hertz):
            found.append(Example(signature=heard, day=day or (stretch.time.date() if stretch.time else None)))
    return found


def with_examples(machine: Machine, name: str, added: Sequence[Example]) -> Machine:
    """Names that differ only in letter case are one fault."""
    name = " ".join("".join(letter if letter.isprintable() else " " for letter in name).split())[:LONGEST_NAME]
    faults = {each.name.casefold(): each for each in machine.faults}
    known = faults.pop(name.casefold(), None)
    earlier = [each for each in known.examples if each not in added] if known else []
    fault = Fault(name=known.name if known else name, examples=[*earlier, *added][-MOST_EXAMPLES:])
    return machine.model_copy(update={"faults": [*faults.values(), fault][-MOST_FAULTS:]})

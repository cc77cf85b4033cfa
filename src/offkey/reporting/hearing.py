"""What a report says of the model itself: how it was tuned, and what it will catch."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.evaluation.results import grouped
from offkey.model.model import Model
from offkey.pictures.hearing import sensitivity_table, tuning_sentences
from offkey.tuning.measuring import of_recordings

_MOST_WITH_SOUND = 10  # machines: the examples of each take 0.3 MB


class Hearing(NamedTuple):
    machine: str
    sentences: list[str]
    table: Markup


def hearing(model: Model, recordings: Sequence[Recording], *, sensitivity: bool, audio: bool) -> list[Hearing]:
    """For each machine of which there is something to say. Its `sensitivity` is measured on its sound that passes."""
    found = []
    for number, (name, own) in enumerate(grouped(recordings, lambda each: str(each.machine)).items()):
        sentences, table = tuning_sentences(model, name), Markup()
        if sensitivity:
            try:
                measured = of_recordings(model, [each for each in own if each.label != "anomalous"] or own)
                table = sensitivity_table(measured, audio=audio and number < _MOST_WITH_SOUND)
            except OffkeyError as error:
                sentences.append(f"Its sensitivity is not known, since {error}.")
        if sentences or table:
            found.append(Hearing(name, sentences, table))
    return found

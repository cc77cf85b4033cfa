"""What has been learned of a machine, as the page and the API show it."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from offkey.errors import OffkeyError
from offkey.model.coverage import speaks_for_other_days
from offkey.monitor.learning.examples import Example
from offkey.monitor.watch import Watch


class LearnedSound(BaseModel):
    id: str = Field(description="By which it is played or struck out. It changes with the model.")
    segments: int = Field(description="How many of the model's segments are like this one.")
    share: float = Field(description="The same, from 0 to 1.")
    level: float = Field(description="Their usual one, in dB.")
    time: datetime | None = Field(description="When this one was recorded, if that is known.")
    has_audio: bool = Field(description="Whether it can be played.")


class Knowledge(BaseModel):
    stage: Literal["first", "refining", "paused", "done"] = Field(
        description="`first` while no model is in use, and `paused` while the sound moves away from the first model."
    )
    seconds_left: float | None = Field(default=None, description="Of `refine_for`, while the model is provisional.")
    seconds: float = Field(default=0, description="Of running sound that the model has learned.")
    days: dict[date, int] = Field(
        default={}, description="The segments from each day. Empty if recordings have no times."
    )
    hours: list[int] = Field(default=[], description="Of the day, from 0 to 23, in which it was heard running.")
    enough_days: bool = Field(
        default=False, description="Whether that is three days or more, with a working day among them."
    )
    longest_stop: float = Field(default=0, description="In seconds.")
    ways_of_running: list[LearnedSound] = Field(default=[], description="Only of a model that the monitor has learned.")
    odd_clips: list[LearnedSound] = Field(
        default=[], description="Sound that it has learned, but that is unlike the rest."
    )


def knowledge(watch: Watch) -> Knowledge:
    status, judge = watch.status, watch.judge
    if judge is None:
        return Knowledge(stage="first")
    machine, refinement = judge.model.machine(judge.name), status.refinement
    total = len(judge.model.detectors[judge.name].references)
    sounds: dict[bool, list[LearnedSound]] = {False: [], True: []}
    for key, each in examples_of(watch).items():
        size = len(each.rows)
        sounds[each.is_odd].append(
            LearnedSound(
                id=key, segments=size, share=size / total, level=each.level, time=each.time, has_audio=bool(each.file)
            )
        )
    is_refining = refinement is not None and status.is_provisional
    return Knowledge(
        stage="paused" if status.is_wearing else "refining" if is_refining else "done",
        seconds_left=watch.settings.refine_for - refinement.elapsed if refinement and is_refining else None,
        seconds=machine.seconds,
        days=machine.coverage.days,
        hours=machine.coverage.hours,
        enough_days=speaks_for_other_days(machine.coverage),
        longest_stop=machine.longest_stop,
        ways_of_running=sounds[False],
        odd_clips=sounds[True],
    )


def examples_of(watch: Watch) -> dict[str, Example]:
    """By their ids. A configured model has none: its recordings are its owner's, and `offkey inspect` lists them."""
    judge, lineage = watch.judge, watch.models.versions.lineage(watch.database)
    if judge is None or not any(each.reason == "learned" for each in lineage):
        return {}
    return {f"{lineage[0].id}-{each.row}-{len(each.rows)}": each for each in watch.examples.of(judge.model, judge.name)}


def example_named(watch: Watch, key: str) -> Example:
    if (example := examples_of(watch).get(key)) is None:
        raise OffkeyError("the model has changed since this clip was listed: look at the list again")
    return example

"""A scored segment and its explanation, as the API describes them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field, GetPydanticSchema

from offkey.explanation.changes import Kind
from offkey.scoring.states import State


class ScoredSegment(BaseModel, from_attributes=True):
    """With the columns of `offkey score`."""

    file: str | None = Field(description="The recording's name; null for a stream.")
    machine: str = Field(description="The machine by whose model it was scored.")
    start: float | None = Field(description="Seconds into the file; null where that could not be read.")
    end: float | None = Field(description="Where the segment ends, in seconds.")
    score: float | None = Field(description="0 is typical and 1 is the threshold; null without usable sound.")
    raw_score: float | None = Field(description="The method's own score, before it is scaled.")
    state: State = Field(description="What the segment is taken for.")
    note: str = Field(description="Why it has that state, where that needs saying.")
    time: datetime | None = Field(description="When it was recorded, where the file says so.")


class SoundShift(BaseModel):
    """A change in how the usual sound arrives, or in how fast the machine turns."""

    gain_db: float = Field(description="Above 0 is louder.")
    tone_db: float = Field(description="The most that a smooth change of tone moves any band; above 0 is brighter.")
    speed_percent: float = Field(description="Above 0 is faster.")
    moved: bool = Field(description="Whether the microphone has moved.")


class SoundChange(BaseModel):
    """One way in which a sound differs from normal. A figure that does not apply to its kind is null."""

    kind: Kind = Field(description="What sort of change it is.")
    title: str = Field(description="It in a few words.")
    text: str = Field(description="It in a sentence or two.")
    decibels: float = Field(description="How much louder than the nearest normal sound; below 0 is quieter.")
    low_hz: float = Field(description="The lowest frequency that it concerns.")
    high_hz: float = Field(description="The highest frequency that it concerns.")
    frequency_hz: float | None = Field(description="That of a tone.")
    rate_hz: float | None = Field(description="How often impacts or a rhythm repeat in a second.")
    speed_percent: float | None = Field(description="The change of speed; above 0 is faster.")
    start: float = Field(description="Where it begins, in seconds into the file.")
    end: float = Field(description="Where it ends, in seconds into the file.")


class ExplainedSegment(ScoredSegment):
    """As `offkey explain --format json` gives it."""

    kind: str = Field(description="That of the main change. Without one, `none` or a state such as `stopped`.")
    title: str = Field(description="What changed, in a few words.")
    text: str = Field(description="What changed, in sentences.")
    changes: list[SoundChange] = Field(description="Each change with its figures, the main one first.")
    anomalous_spans: list[tuple[float, float]] = Field(description="Always empty here, since it is of one segment.")
    shift: SoundShift | None = Field(description="Against the nearest learned sound, where one explains the change.")
    drift: SoundShift | None = Field(description="The shift against the first training.")
    remainder: float | None = Field(description="The score of what `shift` leaves unexplained.")
    talk: bool = Field(description="Whether speech was found in it.")
    operating_point: float | str | None = Field(description="The `condition` that the plant gave for it.")
    running: bool | None = Field(description="Whether the plant said that the machine is meant to run.")
    unlearned: bool = Field(description="Whether the machine ran at a `condition` that was never learned.")
    like: str = Field(description="The named fault that it sounds like, with its day; empty if there is none.")
    shares: dict[str, float] = Field(description="The share of each of the method's views of the sound in the score.")


# Described as such a segment, but not checked as one: those that an older offkey stored lack some of its fields.
ExplanationJson = Annotated[
    dict[str, Any],
    GetPydanticSchema(get_pydantic_json_schema=lambda _, handler: handler(ExplainedSegment.__pydantic_core_schema__)),
]

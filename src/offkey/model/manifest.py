"""Everything about a model but its arrays and networks: the JSON part of its file."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from offkey.audio.segments import resample
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Channel
from offkey.features.segment import Segment
from offkey.scoring.calibration import Calibration

FORMAT_VERSION = 1

LOWEST_RATE, HIGHEST_RATE = 1000, 384_000
SHORTEST_SEGMENT, LONGEST_SEGMENT = 0.5, 600.0  # seconds
LOWEST_FALSE_ALARM_RATE, HIGHEST_FALSE_ALARM_RATE = 1e-9, 0.4


class FrontEnd(BaseModel, frozen=True, allow_inf_nan=False):
    """How a model listens."""

    sample_rate: int = Field(ge=LOWEST_RATE, le=HIGHEST_RATE)
    seconds: float = Field(ge=SHORTEST_SEGMENT, le=LONGEST_SEGMENT)  # of a segment
    band: float = Field(gt=100)  # the highest frequency that views use

    def segment(self, stretch: Stretch) -> Segment:
        return Segment(resample(stretch.samples, stretch.sample_rate, self.sample_rate), self.sample_rate, self.band)

    def is_too_short(self, stretch: Stretch) -> bool:
        return len(stretch.samples) < round(self.seconds * stretch.sample_rate) // 2


class Machine(BaseModel, frozen=True, allow_inf_nan=False):
    name: str
    channel: Channel
    segments: int = Field(ge=1)  # learned from, over all batches
    seconds: float = Field(ge=0)
    stuck: float = Field(ge=0, le=1)  # the most of a normal segment that stands still, as gated sound does
    room_channel: int | None = Field(default=None, ge=0)
    longest_stop: float = Field(default=0.0, ge=0)  # seconds between two runs in its normal sound; 0 if none was heard
    folder_depth: int | None = None  # how many folders lay between its own and its training files, if always as many
    calibration: Calibration


class Manifest(BaseModel, frozen=True, allow_inf_nan=False):
    format_version: int = FORMAT_VERSION
    offkey_version: str
    method: str
    recipe: Literal["tuned", "paper"]
    settings: dict[str, Any]
    fingerprint: list[float] = []  # of a user's own method
    seed: int
    false_alarm_rate: float = Field(ge=LOWEST_FALSE_ALARM_RATE, le=HIGHEST_FALSE_ALARM_RATE)
    front_end: FrontEnd
    machines: list[Machine] = Field(min_length=1)

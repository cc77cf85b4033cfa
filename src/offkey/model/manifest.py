"""Everything about a model but its arrays and networks: the JSON part of its file."""

from datetime import date
from math import log10
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from offkey.arrays import Floats
from offkey.audio.samples import LOWEST_RATE
from offkey.audio.segments import resample
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Channel, Recording
from offkey.features.filters import FILTER_SECONDS, Range, without
from offkey.features.framing import Framing, framing
from offkey.features.room import RoomPath
from offkey.features.segment import Segment
from offkey.features.views import Axis, axes
from offkey.model.rows import scaled
from offkey.scoring.calibration import Calibration
from offkey.scoring.likeness import Fault
from offkey.scoring.shift import Shift
from offkey.scoring.stops import StoppedBelow

FORMAT_VERSION = 2

HIGHEST_RATE = 384_000
SHORTEST_SEGMENT, LONGEST_SEGMENT = 0.05, 600.0  # seconds
LOWEST_FALSE_ALARM_RATE, HIGHEST_FALSE_ALARM_RATE = 1e-9, 0.4

_SHORTEST_HEARD = 0.25  # seconds


class FrontEnd(BaseModel, frozen=True, allow_inf_nan=False):
    """How a model listens."""

    sample_rate: int = Field(ge=LOWEST_RATE, le=HIGHEST_RATE)
    seconds: float = Field(ge=SHORTEST_SEGMENT, le=LONGEST_SEGMENT)  # of a segment
    band: float = Field(gt=0)  # the highest frequency that views use
    ignored: tuple[Range, ...] = ()  # filtered out before anything else
    gain: float | None = Field(default=None, gt=0)  # brings values in physical units to one scale; None for sound

    @property
    def in_units(self) -> bool:
        return self.gain is not None

    @property
    def gain_db(self) -> float:
        """By which the levels within a model exceed those of its recordings, which are the ones that users see."""
        return 20 * log10(self.gain or 1)

    @property
    def framing(self) -> Framing:
        return framing(self.sample_rate, self.seconds)

    @property
    def axes(self) -> dict[str, Axis]:
        return axes(self.sample_rate, self.band, self.seconds)

    @property
    def heard_seconds(self) -> float:
        """Of a whole segment, after any filter."""
        return self.seconds - (FILTER_SECONDS * self.framing.time_scale if self.ignored else 0)

    def segment(self, stretch: Stretch) -> Segment:
        """Only a paper's recipe takes sound that is too short to have a spectrogram. That is repeated."""
        samples, fewest = stretch.samples, round(min(self.seconds / 2, _SHORTEST_HEARD) * stretch.sample_rate) - 1
        samples = np.resize(samples, fewest) if len(samples) < fewest else samples
        return Segment(self.converted(samples, stretch.sample_rate), self.sample_rate, self.band, self.seconds)

    def converted(self, samples: Floats, sample_rate: int) -> Floats:
        if self.gain:  # an offset would ring at the ends of what is resampled
            samples = ((samples - samples.mean(dtype=float)) * self.gain).astype(np.float32)
        samples = resample(samples, sample_rate, self.sample_rate)
        return without(samples, self.sample_rate, self.ignored, self.framing.time_scale) if self.ignored else samples

    def is_too_short(self, stretch: Stretch) -> bool:
        return len(stretch.samples) < round(self.seconds * stretch.sample_rate) // 2


class Stops(BaseModel, frozen=True, allow_inf_nan=False):
    """What was heard of a machine while it stood still."""

    segments: int = Field(ge=1)
    level: float  # the usual one, in dB
    loudest: float


class Coverage(BaseModel, frozen=True):
    """When a machine's running sound was recorded, by the recordings' own clock. Empty where they have no times."""

    days: dict[date, int] = {}  # with the number of segments on each
    hours: list[int] = []  # of the day, from 0 to 23


class Tuning(BaseModel, frozen=True, allow_inf_nan=False):
    """A threshold that examples have set."""

    factor: float = Field(gt=0)  # where it lies, as a score of the machine without it
    healthy: int  # the number of examples
    faulty: int
    lost_db: float | None = None  # how much louder a fault must be to pass it, if that was measured


class Machine(BaseModel, frozen=True, allow_inf_nan=False):
    name: str
    channel: Channel  # of its sound files
    segments: int = Field(ge=1)  # learned from, over all batches
    seconds: float = Field(ge=0)
    stuck: float = Field(ge=0, le=1)  # the most of a normal segment that stands still, as gated sound does
    calibration: Calibration
    column: Channel | None = None  # that was chosen of its tables
    input_rate: float | None = Field(default=None, gt=0)  # that was given for them; only to read them again
    room_channel: int | None = Field(default=None, ge=0)
    room_path: RoomPath | None = None  # from its microphone to the room's
    stops: Stops | None = None
    longest_stop: float = Field(default=0.0, ge=0)  # seconds, in its normal sound; 0 if none was heard
    stopped_below: StoppedBelow = None
    accepted_shifts: dict[int, Shift] = {}  # for each condition that an update added: its shift from the first training
    coverage: Coverage = Coverage()
    tuning: Tuning | None = None
    faults: list[Fault] = []  # that it has had, by name

    @property
    def threshold_factor(self) -> float:
        return self.tuning.factor if self.tuning else 1.0

    def channel_of(self, recording: Recording) -> Channel | None:
        """Where the recording has none of its own."""
        return self.column if recording.is_table else self.channel


class Manifest(BaseModel, frozen=True, allow_inf_nan=False):
    format_version: int = FORMAT_VERSION
    offkey_version: str
    method: str
    recipe: Literal["tuned", "paper"]
    settings: dict[str, Any]
    fingerprint: list[float] = []  # of a user's own method
    seed: int
    strict: bool = False  # whether no change is excused as a shift
    false_alarm_rate: float = Field(ge=LOWEST_FALSE_ALARM_RATE, le=HIGHEST_FALSE_ALARM_RATE)
    trained_rate: float | None = Field(default=None, gt=0, lt=1)  # the false-alarm rate before any tuning
    front_end: FrontEnd
    machines: list[Machine] = Field(min_length=1)

    def raw_threshold(self, machine: Machine) -> float:
        threshold = machine.calibration.threshold
        trained = threshold.at(self.false_alarm_rate)
        return trained + (machine.threshold_factor - 1) * (trained - threshold.typical)

    def level(self, machine: Machine, rate: float) -> float:
        """The score that this share of the machine's healthy sound passes, by its calibration."""
        threshold = machine.calibration.threshold
        return scaled(threshold.at(rate), threshold, self.false_alarm_rate) / machine.threshold_factor

    def rate_above(self, machine: Machine, scores: Floats) -> Floats:
        """The inverse of `level`."""
        rates = np.geomspace(0.5, LOWEST_FALSE_ALARM_RATE, 60)
        return np.exp(np.interp(scores, [self.level(machine, rate) for rate in rates], np.log(rates)))

    def flagged_rate(self, machine: Machine) -> float:
        """Of healthy segments. A raised threshold is not trusted to lower it: the examples may have called for that."""
        if machine.threshold_factor >= 1:
            return self.false_alarm_rate
        return float(self.rate_above(machine, np.ones(1))[0])

    @property
    def warning_rate(self) -> float:
        """Tuning takes no warnings away."""
        return max(self.false_alarm_rate, self.trained_rate or 0.0)

    def old_threshold(self, machine: Machine) -> float:
        """The score that was the threshold before tuning raised it, or else 1."""
        return min(self.level(machine, self.warning_rate), 1.0)

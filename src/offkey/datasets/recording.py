"""One recording, and what is known about it before it is opened."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from offkey.audio.tables.table import TABLE_SUFFIXES
from offkey.datasets.signals import OperatingPoint
from offkey.errors import UsageError

Channel: TypeAlias = int | str  # a number from 0, "mean", or the heading of a table's column
Label: TypeAlias = Literal["normal", "anomalous"]
Split: TypeAlias = Literal["train", "test", "supplemental"]

_TABLE_ENDINGS = tuple(TABLE_SUFFIXES)
_HEALTHY = "normal healthy good ok okay"
_FAULTY = (
    "abnormal abnormality abnormalities anomaly anomalies anomalous faulty fault faults faulted bad broken "
    "defect defects defective damage damaged fail failed failing failure failures malfunction malfunctioning "
    "unhealthy worn ng nok nio defekt"
)
LABELS: dict[str, Label] = {
    **dict.fromkeys(_HEALTHY.split(), "normal"),
    **dict.fromkeys(_FAULTY.split(), "anomalous"),
}


@dataclass(frozen=True, eq=False, slots=True)
class Recording:
    file: str  # a path, or a name for `samples`
    machine: str | None = None  # as the user stated it
    label: Label | None = None
    domain: str | None = None
    channel: Channel | None = None
    start: float = 0.0  # seconds
    end: float | None = None
    unit: str | None = None  # `id_01` or `section_00`, from a DCASE or MIMII name
    machine_type: str | None = None  # the folder of a DCASE or MIMII machine type
    split: Split | None = None  # the DCASE folder that it was found in
    attributes: str = ""
    folder: str | None = None  # the sub-folder of PATH that it was found in
    samples: np.ndarray | None = field(default=None, repr=False)  # (channels, samples), in place of a file
    sample_rate: int | None = None  # of `samples`
    room_channel: int | None = None  # of a microphone that hears the room more than the machine
    folder_depth: int | None = None  # how many folders lie between `folder` and the file
    doubt: str = ""  # why it may hold a fault though it has no label, and what would settle that
    operating_point: OperatingPoint | None = None  # the `condition` that the plant gave for it
    running: bool | None = None  # whether the plant says that the machine is meant to run
    serial: str | None = None  # which unit it is of, where the machine stands for several that are built alike
    fault: str | None = None  # the name of what was wrong
    input_rate: float | None = None  # of a table that has no column of times
    physical: bool = False  # whether its values are known to be in physical units, as a table's always are

    @property
    def is_table(self) -> bool:
        return self.samples is None and self.file.lower().endswith(_TABLE_ENDINGS)

    @property
    def in_units(self) -> bool:
        return self.physical or self.is_table

    @property
    def path(self) -> Path:
        return Path(self.file)

    @property
    def full_name(self) -> str:
        """`file`, as it would be given from any other folder."""
        return self.file if self.samples is not None else str(self.path.absolute())


def parse_channel(text: str | int, *, of_table: bool = False) -> Channel:
    """Only the columns of a table have names."""
    word = str(text).strip().lower().removesuffix(".0")
    if word == "mean":
        return "mean"
    if not (word.isascii() and word.isdigit() and len(word) < 6):
        if of_table and any(map(str.isalpha, word)):
            return str(text).strip()
        raise UsageError(f"the channel must be a number from 0, or 'mean', not {text!r}")
    return int(word)

"""What can be said of one segment."""

from typing import Literal, TypeAlias

State: TypeAlias = Literal[
    "normal", "shifted", "disturbed", "anomalous", "stopped", "sensor_fault", "too_short", "error"
]
RUNNING: tuple[State, ...] = ("normal", "shifted", "disturbed", "anomalous")

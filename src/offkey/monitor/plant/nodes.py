"""The OPC UA nodes of a machine. Their ids are fixed: plants have them in their SCADA projects."""

NAMESPACE, NAMESPACE_INDEX = "urn:offkey:machines", 2
MONITOR = "/monitor"  # no machine's name begins with a slash

# Each with its OPC UA type and its meaning.
OF_MACHINE = {
    "state": ("String", "What it is doing now, such as healthy, warning, alarm, stopped or no_data"),
    "score": ("Double", "Of the latest sound: 0 is typical and 1 is the threshold"),
    "level": ("Double", "Of the latest sound, in dBFS"),
    "alarm": ("Boolean", "Whether an alarm is open, also through a stop"),
    "alarm_text": ("String", "What the open alarm is about"),
    "time": ("DateTime", "When the latest sound was recorded"),
    "event": ("String", "The kind of its worst open event"),
    "event_text": ("String", "What that event is about"),
}
OF_MONITOR = {
    "heartbeat": ("UInt32", "Counts up twice a second"),
    "trouble": ("String", "What keeps the monitor itself from its job"),
}


def object_id(machine: str) -> str:
    """A machine that is named like another's variable gets a dot more."""
    return f"{machine}." if machine.rstrip(".").endswith(tuple(f".{each}" for each in OF_MACHINE)) else machine


def variable_id(machine: str, variable: str) -> str:
    return f"{machine}.{variable}"

"""The fields of the form for a machine, in words for people who have not read the manual."""

from dataclasses import dataclass, replace

from offkey.monitor.config import Config, Machine
from offkey.monitor.reach import OPENING_KEYS, shown
from offkey.text import duration


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    hint: str
    value: str = ""

    @property
    def needs_token(self) -> bool:
        return self.key in OPENING_KEYS


def groups(config: Config, machine: Machine | None) -> dict[str, list[Field]]:
    """Under their headings. The first has none, and is always in view."""
    values = shown(machine) if machine else {}
    return {
        heading: [replace(each, value=str(values.get(each.key, ""))) for each in fields]
        for heading, fields in _fields(f"{config.alarms.false_alarms_per_month:g}").items()
    }


def described_keys() -> dict[str, dict[str, str]]:
    """The same words for the API, as the properties of a JSON schema."""
    fields = [each for group in _fields("that of [alarms]").values() for each in group]
    fields.append(Field("paused", "Paused", "True or false. The source of a paused machine is not read."))
    return {each.key: {"title": each.label, "description": each.hint} for each in fields}


def _default(key: str) -> str:
    return duration(Machine.model_fields[key].default)


def _fields(usual_budget: str) -> dict[str, list[Field]]:
    return {
        "": [
            Field("name", "Name", "As it is called in the plant. Its history goes by this name."),
            Field("source", "Source", "A folder of recordings, rtsp://user:password@host/path, or alsa:plughw:1,0."),
            Field("channel", "Channel", "From 0, “mean”, or a table's column. Empty: the model's, or else 0."),
        ],
        "Model and learning": [
            Field("model", "Model file", "From offkey train. Empty: the monitor learns the machine."),
            Field("model_machine", "Its name in the model", "Only for a model of several machines."),
            Field("learn_for", "Learn for", f"Of healthy running, as in 2h. Empty: {_default('learn_for')}."),
            Field(
                "refine_for",
                "Then go on learning for",
                f"Only clear faults alarm meanwhile. 0s turns it off. Empty: {_default('refine_for')}.",
            ),
            Field("segment", "Segment", "The sound that gets one score, as in 5s, for a first model. Empty: 10 s."),
        ],
        "Alarms": [
            Field(
                "false_alarms_per_month",
                "False alarms a month",
                f"Fewer make it less sensitive. Empty: {usual_budget}.",
            ),
            Field("no_data_after", "No data after", "As in 10min. Empty: 2 h for a folder, and else 15 s."),
        ],
        "Signals from the plant": [
            Field(
                "running",
                "Running signal",
                "Whether it is meant to run: modbus://plc:502/coil/0, opc.tcp://plc:4840#ns=2;s=Pump.On "
                "or mqtt://broker:1883/pump/on.",
            ),
            Field("condition", "Condition signal", "Its speed, load or recipe, as in modbus://plc:502/holding/0."),
            Field("mismatch_after", "Mismatch after", "Longer than a start or a run-down, as in 3min. Empty: 1 min."),
        ],
        "More about the source": [
            Field("room_channel", "Room channel", "Of a second microphone that hears the room."),
            Field("settle", "Files settle for", f"Unchanged, before they are read. Empty: {_default('settle')}."),
            Field("input_rate", "Rate of tables", "For a folder of CSV or .npy files: in Hz, or “auto”."),
            Field("ca_file", "Certificate file", "A camera's own, for https, rtsps and rtmps."),
            Field("sample_rate", "Sample rate", "Of a sound card, in Hz."),
            Field("sample_format", "Sample format", "Of a sound card: s16, s24, s32 or f32."),
        ],
    }

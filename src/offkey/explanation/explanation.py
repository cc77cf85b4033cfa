"""What is said about one segment."""

from dataclasses import asdict, dataclass, field
from typing import Any

from offkey.datasets.reading import Stretch
from offkey.explanation.changes import Change, hertz, louder
from offkey.explanation.comparison import Comparison
from offkey.explanation.rules import fault_first, find_changes
from offkey.judging.episodes import sentence
from offkey.judging.wording import clock
from offkey.model.model import Model
from offkey.model.plant_signals import OF_ANOTHER_POINT
from offkey.model.rows import Row

_TITLES = {
    "normal": "It sounds normal",
    "anomalous": "An unusual sound",
    "shifted": "The usual sound, shifted",
    "disturbed": "Other sound covers the machine",
    "stopped": "The machine seems to have stopped",
    "sensor_fault": "A fault of the microphone or recorder",
    "too_short": "Too short to judge",
    "error": "This sound cannot be judged",
}


@dataclass(frozen=True, eq=False)
class Explanation:
    """`str` gives the text."""

    row: Row
    changes: list[Change]  # the main one first
    model: Model = field(repr=False)
    stretch: Stretch = field(repr=False)
    comparison: Comparison | None = field(repr=False)  # None without usable sound
    file_length: float  # seconds, as far as it is known
    context: str = ""  # about the rest of a long file
    anomalous_spans: list[tuple[float, float]] = field(default_factory=list)  # of a long file, in seconds
    unread: bool = False  # whether part of the file could not be scored

    @property
    def kind(self) -> str:
        """Of the main change. Without one it is `none`, or the state where that is neither normal nor anomalous."""
        if self.changes:
            return self.changes[0].kind
        return "none" if self.row.state in ("normal", "anomalous") else self.row.state

    @property
    def title(self) -> str:
        if OF_ANOTHER_POINT in self.row.note:
            return "The sound of another speed, load or recipe"
        if self.row.state == "shifted" and self.row.shift:
            return f"The usual sound, {self.row.shift}"
        if not self.model.stands_out(self.row):
            return _TITLES[self.row.state]
        title = self.changes[0].title if self.changes else _TITLES["anomalous"]
        return f"{title} (like {self.row.like})" if self.row.like else title

    @property
    def sentences(self) -> list[str]:
        row, said = self.row, [change.text for change in self.changes]
        if OF_ANOTHER_POINT in row.note:
            return [f"{self.title}.", sentence(f"it is {row.note}"), "Check the drive, and the signal."]
        if row.state == "shifted" and row.unlearned:
            return [sentence(row.note), "No clear fault is heard."]
        if row.state == "shifted":
            cause = "Another gain, microphone position or speed does that, and so can early wear."
            return [f"{self.title}.", *(said or [cause])]
        if row.state == "disturbed":
            return [f"{self.title}: {row.note}.", "What can be heard of the machine is below the threshold."]
        if row.state not in ("normal", "anomalous"):
            return [f"{self.title}: {row.note}."]
        if row.state == "normal" and self.model.stands_out(row):
            said = [*said, "It is too slight to pass the tuned threshold."]
        elif row.state == "normal":
            said = [
                "It sounds normal.",
                *(["What follows is too slight to lift the score above the threshold."] if said else []),
                *said,
            ]
        if not said and self.comparison:
            index = abs(self.comparison.difference).argmax()
            largest = f"{louder(self.comparison.difference[index])} near {hertz(self.comparison.hertz[index])}"
            said = [f"It differs from normal in many small ways, and none stands out. The largest: {largest}."]
        note = row.note.replace(f"like {row.like}", "").strip("; ").replace("; ; ", "; ") if row.like else row.note
        return [*said, *filter(None, [row.like and f"It sounds like {row.like}.", note and f"Note: {note}."])]

    @property
    def text(self) -> str:
        return " ".join(filter(None, [*self.sentences, self.context]))

    @property
    def place(self) -> str:
        return f"{clock(self.stretch.start, self.file_length)} to {clock(self.stretch.end, self.file_length)}"

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON: the columns of `offkey score`, the words, and each change's figures."""
        return asdict(self.row) | {
            "time": self.row.time and self.row.time.isoformat(),
            "kind": self.kind,
            "title": self.title,
            "text": self.text,
            "changes": [asdict(change) for change in self.changes],
            "anomalous_spans": [list(span) for span in self.anomalous_spans],
        }


def explain_stretch(model: Model, stretch: Stretch, file_length: float = 0.0) -> Explanation:
    """Of one segment, whatever its state. Its recording names one of the model's machines."""
    row, file_length = model.score_stretch(stretch), max(file_length, stretch.end)
    if row.score is None:
        return Explanation(row, [], model, stretch, None, file_length)
    references = model.references_for(stretch.recording)
    comparison = Comparison(model.front_end.segment(stretch), references, stretch.start, file_length)
    changes = []
    if row.state in ("normal", "shifted", "anomalous") and OF_ANOTHER_POINT not in row.note:
        changes = find_changes(comparison, row.state == "shifted" or model.stands_out(row))
    if row.state == "anomalous" and row.shift is None and not model.manifest.strict:
        changes = fault_first(changes, comparison)
    return Explanation(row, changes, model, stretch, comparison, file_length)

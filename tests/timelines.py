"""Rows made by hand, for the tests of the tracker and the verdict."""

from datetime import datetime, timedelta

from offkey.judging.tracker import Tracker
from offkey.model.rows import Row
from offkey.scoring.shift import Shift

START = datetime(2026, 3, 2)
LOUD = 50.0


def shifted(gain, accepted=0.0, remainder=0.0):
    """`gain` is in dB against the first training."""
    shifts = {"shift": Shift(gain - accepted), "drift": Shift(gain), "remainder": remainder}
    return {"state": "shifted" if abs(gain - accepted) > 1 else "normal", "score": 0.5, **shifts}


def rows(items, seconds=10.0, every=None, per_clip=1, start=START):
    """Each item is a score, a state or a row's fields. They are one file, or clips that begin `every` seconds apart."""
    made = []
    for number, item in enumerate(items):
        fields = {"state": item, "score": 0.0, "note": "its cause"} if isinstance(item, str) else item
        if not isinstance(fields, dict):
            fields = {"state": "anomalous" if item > 1 else "normal", "score": float(item)}
        clip, place = divmod(number, per_clip) if every else (0, number)
        time = start and start + timedelta(seconds=clip * (every or 0) + place * seconds)
        file = f"{start}-{clip}.wav"
        if fields["state"] == "error":
            made.append(Row(file, "machine", None, None, None, None, "error", "it cannot be read"))
        else:
            made.append(Row(file, "machine", place * seconds, (place + 1) * seconds, raw_score=0, time=time, **fields))
    return made


def followed(rules, timeline, tracker=None):
    """The tracker at the end, and each transition after the number of its row."""
    tracker, said = tracker or Tracker(), []
    for number, row in enumerate(timeline):
        tracker, transitions = tracker.after(row, rules)
        said += [(number, each) for each in transitions]
    return tracker, said


def story(rules, timeline, tracker=None):
    return [(number, each.episode.kind, each.change) for number, each in followed(rules, timeline, tracker)[1]]

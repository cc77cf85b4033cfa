"""What a machine's rows say of it now: its latest state, since when, and when it was last heard."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from offkey.judging import findings
from offkey.judging.episodes import Episode
from offkey.judging.findings import OUTCOMES, Finding, Outcome
from offkey.judging.review import HEARD_RUNNING, Review
from offkey.judging.rules import Settings
from offkey.judging.wording import Wording
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.text import duration

_LOOKS = {
    "changed": ("Changed", "bad"),
    "sensor_fault": ("Sensor fault", "warn"),
    "not_heard": ("Not heard", "warn"),
    "unjudged": ("No usable sound", "warn"),
    "shifted": ("Shifted", "warn"),
    "recovered": ("Changed for a time", "warn"),
    "unusual": ("Unusual moments", "warn"),
    "stopped": ("Stopped", "idle"),
    "normal": ("Normal", "good"),
}


@dataclass(frozen=True)
class Verdict:
    machine: str  # as the model names it
    outcome: Outcome
    text: str
    name: str = ""  # as headlines name it
    last_heard: datetime | None = None
    episodes: list[Episode] = field(default_factory=list, repr=False)  # those that the monitor would have raised

    @property
    def label(self) -> str:
        return _LOOKS[self.outcome][0]

    @property
    def tone(self) -> str:
        """The class of its badge."""
        return _LOOKS[self.outcome][1]


def judge(
    model: Model, machine: str, rows: Iterable[Row], settings: Settings | None = None, name: str | None = None
) -> Verdict:
    """Of at least one row, in the order of time."""
    review = Review(model, machine, settings)
    for row in rows:
        review.add(row)
    return replace(verdict(review), name=name or machine)


def verdict(review: Review) -> Verdict:
    """An open episode outranks a later stop or sensor fault, and those outrank the past. The text says them all."""
    words, machine = Wording(review), review.machine
    if not np.isfinite(review.scores).any():
        text = f"No sound could be scored: {review.notes[review.states[-1]]}."
        return Verdict(machine, "unjudged", text, machine, None, review.episodes())
    spells = review.beyond_chance(review.spells())
    change = findings.present_change(review, spells, words)
    present = [
        change,
        findings.shift(review, words),
        findings.sensor(review, words),
        findings.disturbance(review, words),
        findings.mismatch(review, words),
    ]
    stop, past = findings.stop(review, words), findings.past(review, spells, words)
    if change:
        past = findings.earlier(len(spells) - 1)
    is_routine = review.rules.longest_stop > 0 and "stop" not in review.tracker.open
    ranked = [past, stop] if is_routine and past and past.outcome != "normal" and not change else [stop, past]
    found = [each for each in (*present, *ranked) if each]
    if len(found) > 1 and not change and past and past.outcome == "normal":
        when = "Before that" if review.having("normal")[0] else "Otherwise"
        found[-1] = Finding("normal", f"{when} it sounded normal." if review.seconds["normal"] else "")
    outcome = found[0].outcome
    sentences = [*(each.text for each in found), *findings.totals(review, {each.outcome for each in found}, words)]
    heard = np.flatnonzero(review.having(*HEARD_RUNNING, "stopped") & np.isfinite(review.times))
    last_heard = words.moment(heard[-1]) if len(heard) else None
    if last_heard:
        sentences.append(f"Last heard {words.place(heard[-1])}.")
    return Verdict(machine, outcome, " ".join(filter(None, sentences)), machine, last_heard, review.episodes())


def with_undated(dated: Verdict, undated: Verdict) -> Verdict:
    """Recordings without a time say nothing of the present, but what is wrong in them is wrong at some time."""
    failed = any(each.topic == "sensor" for each in undated.episodes)
    counts = undated.outcome not in ("normal", "stopped") and (undated.outcome != "unjudged" or failed)
    outcome = min(dated.outcome, undated.outcome, key=OUTCOMES.index) if counts else dated.outcome
    text = f"{dated.text} Of the recordings without a time: {undated.text[0].lower()}{undated.text[1:]}"
    return replace(dated, outcome=outcome, text=text, episodes=[*dated.episodes, *undated.episodes])


def with_silence(before: Verdict, seconds: float) -> Verdict:
    """For a machine whose recordings end so long before the newest of its fleet."""
    silence = f"Its recordings end {duration(seconds)} before the newest of the other machines."
    if before.outcome in ("changed", "shifted", "sensor_fault"):
        return replace(before, text=f"{before.text} {silence}")
    return replace(before, outcome="not_heard", text=f"{silence} Until then: {before.text[0].lower()}{before.text[1:]}")

"""What a machine's scores say as a whole. Some healthy segments pass the threshold by design, and raise no alarm."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import special

from offkey.arrays import Flags
from offkey.model.rows import scaled
from offkey.model.summary import count, duration
from offkey.reporting.history import History
from offkey.scoring.thresholds import rate_for_each

# The most urgent first.
Outcome: TypeAlias = Literal["changed", "sensor_fault", "recovered", "unusual", "unjudged", "stopped", "normal"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

_LOOKS = {
    "changed": ("Changed", "bad"),
    "sensor_fault": ("Sensor fault", "warn"),
    "recovered": ("Changed for a time", "warn"),
    "unusual": ("Unusual moments", "warn"),
    "unjudged": ("No usable sound", "idle"),
    "stopped": ("Stopped", "idle"),
    "normal": ("Normal", "good"),
}
_WINDOWS = (6, 30, 180, 1080)  # segments: a minute to three hours
_DOUBT = 0.005  # the chance that healthy sound is called changed
_SENSOR_SHARE = 0.2
_LATELY = 6  # segments


@dataclass(frozen=True)
class Verdict:
    machine: str
    outcome: Outcome
    text: str

    @property
    def label(self) -> str:
        return _LOOKS[self.outcome][0]

    @property
    def tone(self) -> str:
        """The class of its badge."""
        return _LOOKS[self.outcome][1]


def verdict(history: History) -> Verdict:
    if not len(history.segments):
        return Verdict(history.machine, "unjudged", f"No sound could be scored: {history.unscored[0].note}.")
    running, broken = history.having("normal", "anomalous"), history.having("sensor_fault")
    outcome, sentences = _while_running(history, running) if running.any() else ("stopped", [])
    ends_broken = history.timed and broken[-_LATELY:].all()
    if outcome != "changed" and (broken.mean() > _SENSOR_SHARE or ends_broken):
        outcome = "sensor_fault"
    for state, words in ((broken, "The sensor failed"), (history.having("stopped"), "The machine stood still")):
        if state.any():
            share = "throughout" if state.all() else f"for {duration(history.lengths[state].sum())}"
            sentences.append(f"{words} {share}.")
    return Verdict(history.machine, outcome, " ".join(sentences))


def _while_running(history: History, running: Flags) -> tuple[Outcome, list[str]]:
    flagged, rate = history.having("anomalous")[running], history.model.manifest.false_alarm_rate
    passed, total = int(flagged.sum()), len(flagged)
    if not passed:
        return "normal", ["It stays below the threshold." if total == 1 else "No segment is above the threshold."]
    tally = f"{passed:,} of {count(total, 'segment')} {'is' if passed == 1 else 'are'} above the threshold"
    threshold = history.model.machine(history.machine).calibration.threshold
    highest_by_chance = scaled(threshold.at(rate_for_each(rate, total)), threshold, rate)
    extreme = history.segments["score"][running].max() > highest_by_chance
    crowded = _crowded(flagged, rate)
    if not crowded.any() and not (extreme and 2 * passed >= total):
        if extreme:
            return "unusual", [f"{tally}. That is no lasting change, but the worst is beyond what chance explains."]
        return "normal", [f"{tally}, which is within chance: {100 * rate:.3g}% of healthy segments are, by design."]
    if not history.timed or not crowded.any():
        return "changed", [f"{tally}."]
    first, last = np.flatnonzero(running)[np.flatnonzero(crowded & flagged)[[0, -1]]]
    quiet_since = np.count_nonzero(running[last + 1 :])
    usual_pause = np.diff(np.flatnonzero(crowded & flagged)).mean()
    if quiet_since >= _LATELY * usual_pause and not flagged[-_LATELY:].any():
        span = f"from {history.moment(first)} to {history.moment(last)}"
        return "recovered", [f"{tally}, {span}. It has sounded normal since."]
    return "changed", [f"{tally}, starting {history.moment(first)}."]


def _crowded(flagged: Flags, rate: float) -> Flags:
    """The segments of every window that holds more anomalies than healthy sound would."""
    # A threshold is an estimate, and neighbours resemble each other: allow for thrice the rate that was asked for.
    allowed, total = min(3 * rate, rate + 0.1), len(flagged)
    sums, crowded = np.r_[0, flagged.cumsum()], np.zeros(total + 1, int)
    for width in [*(each for each in _WINDOWS if each < total), total]:
        chances = special.bdtrc(np.arange(width + 1) - 1, width, allowed) * total / width
        counts = sums[width:] - sums[:-width]
        firsts = np.flatnonzero((chances[counts] < _DOUBT / 2) & (counts > 1))
        crowded[firsts] += 1
        crowded[firsts + width] -= 1
        if len(firsts) and np.count_nonzero(flagged & (crowded.cumsum()[:-1] == 0)) <= allowed * total:
            break  # wider windows would only blur when it began
    return crowded.cumsum()[:-1] > 0

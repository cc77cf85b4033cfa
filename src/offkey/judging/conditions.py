"""Episodes that say nothing against the machine: a shift, a disturbance, a failing sensor, a stop."""

from dataclasses import dataclass, replace

from offkey.judging.clock import Place, Step
from offkey.judging.episodes import Episode, Severity, Topic, Transition, ending, sentence
from offkey.judging.rules import Rules, Wait
from offkey.model.rows import Row
from offkey.scoring.shift import Shift
from offkey.text import duration

_SHIFT_ADVICE = "If a new gain, microphone position or speed explains that, it is normal."
_SLIGHT = 0.2  # of a shift's bounds, about 1.4 dB: healthy sound wanders so far for minutes on end
_PAUSES_TO_END = 5  # times a shift's longest pause,
_MOST_PATIENCE = 12  # up to so many times `clear_after`
_CLEARLY_LONGER = 1.5  # than the longest stop of training
_UNSEEN_RUNS = 12  # clips that count as one longest stop, where they are so far apart that it may have run between


@dataclass(frozen=True, slots=True)
class Condition:
    """Something that must last before it is announced, and be gone for a while before it is over."""

    episode: Episode | None = None
    held: float = 0.0  # seconds towards its beginning,
    since: Place | None = None  # from here
    gone: float = 0.0  # seconds towards its end

    def gathered(self, holds: bool, step: Step, wait: Wait) -> "Condition":
        if not (holds or self.held):
            return self
        held = wait.after(self.held, holds, step)
        return replace(self, held=held, since=(self.since or step.place) if held else None)

    def begun(
        self, topic: Topic, kind: Severity, place: Place, text: str, shift: Shift | None = None
    ) -> tuple["Condition", list[Transition]]:
        episode = Episode(topic, kind, self.since or place, place, place, shift=shift)
        return Condition(episode), [Transition("began", episode, text)]

    def continued(self, holds: bool, step: Step, clear: Wait) -> tuple["Condition", list[Transition]]:
        gone = clear.after(self.gone, not holds, step)
        if clear.is_over(gone):
            return Condition(), ending(self.episode, step.place)
        episode = replace(self.episode, latest=step.place) if holds and self.episode else self.episode
        return Condition(episode, gone=gone), []


@dataclass(frozen=True, slots=True)
class LastingShift:
    """A small shift shows in only some segments. It is over after a pause far longer than those within it."""

    warning: Condition = Condition()
    slight: Condition = Condition()  # towards the same warning, more slowly, from shifts of any size
    pause: float = 0.0  # since the latest shifted row, in units of `clear_after`
    longest_pause: float = 0.0

    def after(self, row: Row, step: Step, rules: Rules, *, alarmed: bool) -> tuple["LastingShift", list[Transition]]:
        """An anomalous row says nothing of a shift, and during an alarm a new one is no news."""
        holds, warning, slight = row.state == "shifted", self.warning, self.slight
        if row.unlearned:  # that has a warning of its own
            return self, []
        if not holds and (row.state != "normal" or not (warning.episode or warning.held or slight.held)):
            return self, []
        transitions: list[Transition] = []
        if warning.episode:
            if holds and row.shift:
                episode = replace(warning.episode, shift=_smoothed(warning.episode.shift, row.shift))
                warning = replace(warning, episode=episode)
            patience = min(max(_PAUSES_TO_END * self.longest_pause, 1.0), _MOST_PATIENCE)
            clear = Wait(patience * rules.clear.seconds, rules.clear.drain, round(patience * rules.clear.clips))
            warning, transitions = warning.continued(holds, step, clear)
        else:
            slight = slight.gathered(holds, step, rules.slightly_shifted)
            if not (holds and row.shift and row.shift.size < _SLIGHT):
                warning = warning.gathered(holds, step, rules.shifted)
            is_due = rules.shifted.is_over(warning.held) or rules.slightly_shifted.is_over(slight.held)
            if holds and is_due and not alarmed:
                warning, slight = warning if rules.shifted.is_over(warning.held) else slight, Condition()
                text = f"{shift_in_words(row.shift)} {_SHIFT_ADVICE}"
                warning, transitions = warning.begun("shift", "warning", step.place, text, row.shift)
        if not (warning.episode or warning.held or slight.held):
            return LastingShift(), transitions
        if holds:
            return LastingShift(warning, slight, 0.0, max(self.longest_pause, self.pause)), transitions
        pause = self.pause + rules.clear.weight(step) / rules.clear.seconds
        return LastingShift(warning, slight, pause, self.longest_pause), transitions


def shift_in_words(shift: Shift | None) -> str:
    return f"It is the usual sound, but {shift or 'shifted'}."


def _smoothed(before: Shift | None, new: Shift) -> Shift:
    if before is None:
        return new
    return Shift(
        0.75 * before.gain_db + 0.25 * new.gain_db,
        0.75 * before.tone_db + 0.25 * new.tone_db,
        0.75 * before.speed_percent + 0.25 * new.speed_percent,
        new.moved,
    )


def after_disturbance(before: Condition, row: Row, step: Step, rules: Rules) -> tuple[Condition, list[Transition]]:
    holds = row.state == "disturbed"
    if before.episode:
        return before.continued(holds, step, replace(rules.clear, drain=1.0))
    after = before.gathered(holds, step, rules.disturbed)
    if not rules.disturbed.is_over(after.held):
        return after, []
    text = "The machine cannot be heard: talk, or sound from elsewhere, keeps covering it."
    return after.begun("disturbance", "disturbed", step.place, text)


@dataclass(frozen=True, slots=True)
class Sensor:
    """A fault that soon comes back is a loose contact, and takes longer to end: it is one episode, not hundreds."""

    fault: Condition = Condition()
    probation: float = 0.0  # seconds of usable sound until the latest fault is forgotten
    relapsed: bool = False

    def after(self, row: Row, step: Step, rules: Rules) -> tuple["Sensor", list[Transition]]:
        # Sound that cannot be scored is the recorder's fault: a machine must not look healthy without being heard.
        holds = row.state in ("sensor_fault", "too_short", "error")
        if self.fault.episode:
            clear = rules.clear if self.relapsed else rules.sensor
            fault, transitions = self.fault.continued(holds, step, replace(clear, drain=clear.seconds))
            return Sensor(fault, rules.clear.seconds, self.relapsed and not transitions), transitions
        if not (holds or self.fault.held or self.probation):
            return self, []
        fault = self.fault.gathered(holds, step, rules.sensor)
        if not rules.sensor.is_over(fault.held):
            return Sensor(fault, self.probation if holds else max(self.probation - rules.clear.weight(step), 0.0)), []
        fault, transitions = fault.begun("sensor", "sensor_fault", step.place, sentence(row.note))
        return Sensor(fault, relapsed=self.probation > 0), transitions


@dataclass(frozen=True, slots=True)
class Activity:
    """Whether the machine runs. A stop is an episode only if it is clearly longer than those of training."""

    stopped: bool = False  # changes only once the sound has disagreed for a while
    disagreed: float = 0.0
    since: Place | None = None  # when it fell still
    seconds: float = 0.0  # for which it is known to have stood still
    episode: Episode | None = None

    def after(self, row: Row, step: Step, rules: Rules) -> tuple["Activity", list[Transition]]:
        if row.state == "stopped":
            return self._after_stillness(row, step, rules)
        if row.state == "disturbed" or self.since is None:
            return self, []
        disagreed = self.disagreed + rules.activity.weight(step)
        if not self.stopped or rules.activity.is_over(disagreed):
            return Activity(), ending(self.episode, step.place)
        if self.episode:
            return replace(self, disagreed=disagreed), []
        return Activity(True, disagreed, step.place), []  # however brief the run, the next stop is another

    def _after_stillness(self, row: Row, step: Step, rules: Rules) -> tuple["Activity", list[Transition]]:
        since, longest = self.since or step.place, rules.longest_stop
        gap = step.gap if step.gap <= longest else longest / _UNSEEN_RUNS
        seconds = self.seconds + step.seconds + (gap if self.seconds else 0.0)
        disagreed = 0.0 if self.stopped else self.disagreed + rules.activity.weight(step)
        if not (self.stopped or rules.activity.is_over(disagreed)):
            return Activity(False, disagreed, since, seconds), []
        if self.episode:
            return Activity(True, 0.0, since, seconds, replace(self.episode, latest=step.place)), []
        is_routine = longest and seconds <= _CLEARLY_LONGER * longest + rules.activity.seconds
        if is_routine or row.running is not None:  # with a signal, a stop is either meant or a mismatch
            return Activity(True, 0.0, since, seconds), []
        episode = Episode("stop", "stopped", since, step.place, step.place)
        text = sentence(row.note)
        if longest:
            text = f"It has stood still for clearly longer than in training, where the most was {duration(longest)}."
        return Activity(True, 0.0, since, seconds, episode), [Transition("began", episode, text)]

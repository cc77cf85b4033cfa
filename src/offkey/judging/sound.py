"""From the running machine's rows to warnings and alarms."""

# ruff: noqa: RUF009 (the defaults are frozen, which ruff cannot see across files)

from collections.abc import Collection
from dataclasses import dataclass, replace

from offkey.judging.clock import Place, Step
from offkey.judging.course import SLOTS, Course, Recent
from offkey.judging.episodes import Episode, Grounds, Severity, Transition, Trend, ending
from offkey.judging.growth import drift_of
from offkey.judging.kinds import SoundKinds
from offkey.judging.onset import Onset, Phase
from offkey.judging.rules import Rules, Rung
from offkey.model.rows import Row

_UNUSUAL_REMAINDER = 0.6  # healthy sound passes it about one time in ten
BELOW_TUNED = "The sound is below the tuned threshold, but has stayed above the one from before tuning."
_DOUBLED = 1.9
_RATIO_AT_BOUNDS = 30.0  # makes 0.2 dB of a shift count as 10% of a score
_SLOTS_TO_SETTLE = 10 * SLOTS  # before a shift that has kept growing can be called steady
_STRAY_CLIPS = 2  # so much flagged sound may precede a change without being part of it


@dataclass(frozen=True, slots=True)
class Evidence:
    """The seconds held towards each of the rules' waits."""

    alarm: tuple[float, ...] = ()  # for each rung; none while all are empty
    warning: tuple[float, ...] = ()
    growth: float = 0.0
    remainder: float = 0.0

    def after(self, row: Row, growing: bool, step: Step, rules: Rules) -> "Evidence":
        score = _counted_score(row)
        return Evidence(
            _climbed(rules.alarm, self.alarm, score, step),
            _climbed(rules.warning, self.warning, score, step),
            rules.growth.after(self.growth, growing, step),
            rules.remainder.after(self.remainder, _leaves_too_much(row) and not rules.excuses_shifts, step),
        )

    def calls_for(self, rules: Rules) -> tuple[Severity, Grounds] | None:
        if any(map(Rung.is_over, rules.alarm, self.alarm)):
            return "alarm", "score"
        if rules.growth.is_over(self.growth):
            return "alarm", "growth"
        if rules.remainder.is_over(self.remainder):
            return "alarm", "remainder"
        return ("warning", "score") if any(map(Rung.is_over, rules.warning, self.warning)) else None


def _counted_score(row: Row) -> float:
    """Below a raised threshold too, a shift is no evidence of a fault."""
    return 0.0 if row.state == "shifted" else row.score or 0.0


def _climbed(rungs: tuple[Rung, ...], before: tuple[float, ...], score: float, step: Step) -> tuple[float, ...]:
    if len(before) != len(rungs):
        before = (0.0,) * len(rungs)
    held = tuple(rung.after(each, score > rung.level, step) for rung, each in zip(rungs, before, strict=True))
    return held if any(held) else ()


def _leaves_too_much(row: Row) -> bool:
    """Whether it is shifted, and unusual even when the shift is taken out."""
    if row.shift and row.shift.moved:  # a room's echoes cannot be taken out, so much always remains
        return False
    return row.state == "shifted" and (row.remainder or 0.0) > _UNUSUAL_REMAINDER


@dataclass(frozen=True, slots=True)
class Sound:
    """All but `evidence` is of one spell: from a flag until the sound has been normal for `clear_after`."""

    evidence: Evidence = Evidence()
    episode: Episode | None = None
    onset: Onset = Onset()
    quiet: float = 0.0  # seconds towards the spell's end
    recent: Recent = Recent()
    course: Course = Course()
    noticed: float | None = None  # the sustained score at an alarm's latest notice
    kinds: SoundKinds = SoundKinds()
    fading_since: Place | None = None  # set once the spell is half way to its end
    just_flagged: bool = False

    def after(self, row: Row, growing: bool, step: Step, rules: Rules) -> tuple["Sound", list[Transition]]:
        """Only for rows of the running, undisturbed machine. `growing` is whether it shows a growing shift."""
        is_alarm = self.episode and self.episode.kind == "alarm"  # what cannot raise an alarm does not keep one open
        anomalous = _counted_score(row) > max(rules.lowest_level, 1.0 if is_alarm else 0.0)
        evidence = self.evidence.after(row, growing, step, rules)
        # Under any shift some remainders are high by chance. They must not keep another episode from ending.
        unexplained = _leaves_too_much(row) and evidence.remainder >= rules.alarm_after
        sound = replace(self, evidence=evidence, just_flagged=anomalous)
        if not (anomalous or growing or unexplained):
            return sound._after_normal(step, rules)
        return sound._after_flag(row, step, rules)._announced(row, step.place, rules)

    def _after_normal(self, step: Step, rules: Rules) -> tuple["Sound", list[Transition]]:
        if not (self.episode or self.onset.phases):
            return self, []
        quiet = rules.clear.after(self.quiet, True, step)
        if not rules.clear.is_over(quiet):
            onset = self.onset.after(step.place, step.weight(rules.clip_seconds), None)
            fading_since = self.episode.latest if self.episode and quiet > rules.clear.seconds / 2 else None
            return replace(self, quiet=quiet, onset=onset, fading_since=fading_since), []
        # Evidence is used up by what it has raised, and by nothing else.
        evidence = self.evidence
        if self.episode:
            evidence = Evidence() if self.episode.kind == "alarm" else replace(evidence, warning=())
        return Sound(evidence), ending(self.episode, step.place)

    def _after_flag(self, row: Row, step: Step, rules: Rules) -> "Sound":
        score, seconds = max(row.score or 0.0, 1.0), step.weight(rules.clip_seconds)
        slots = SLOTS * seconds / rules.alarm_after
        # Healthy sound is often below a raised threshold and above the old one, and must still end a warning.
        clear = replace(rules.clear, drain=1.0) if row.state == "normal" and not row.drift else rules.clear
        recent, course = self.recent.after(score, slots), self.course
        episode = self.episode and replace(self.episode, latest=step.place)
        if episode and episode.shift:
            episode = replace(episode, shift=drift_of(row) or episode.shift)
        if episode and slots and (size := _size(episode, recent)):
            course = course.after(step.place, size, slots)
        return replace(
            self,
            episode=episode,
            onset=self.onset.after(step.place, seconds, score),
            quiet=clear.after(self.quiet, False, step),
            recent=recent,
            course=course,
            kinds=self.kinds.waiting(step.weight(rules.alarm_after) / rules.alarm_after),
            fading_since=None,
        )

    def _announced(self, row: Row, place: Place, rules: Rules) -> tuple["Sound", list[Transition]]:
        before = self.episode
        if before and before.kind == "alarm":
            return self._watched_for_worse(before)
        called_for, lasting = self.evidence.calls_for(rules), self.lasting(rules)
        if not (called_for and lasting) or (before and called_for[0] == "warning"):
            return self, []
        kind, grounds = called_for
        # A warning that was opened by hand is older than any of the flags.
        began = before.began if before and before.began.row < 0 else lasting.since
        shift = None if grounds == "score" else drift_of(row)
        episode = Episode("sound", kind, began, before.raised if before else place, place, None, grounds, shift)
        text = {
            "score": BELOW_TUNED if row.state == "normal" else "",
            "growth": f"The usual sound keeps moving away from the first training, and is now {shift}.",
            "remainder": f"The sound is {shift}, and steadily unusual in a way that this does not explain.",
        }[grounds]
        noticed = self.recent.sustained if kind == "alarm" else None
        course = self.course if before and before.began == began else Course()
        announced = replace(self, episode=episode, noticed=noticed, course=course)
        return announced, [Transition("escalated" if before else "began", episode, text)]

    def _watched_for_worse(self, before: Episode) -> tuple["Sound", list[Transition]]:
        sustained = self.recent.sustained
        if self.noticed is None:  # opened by hand
            return replace(self, noticed=sustained if len(self.recent.slots) >= SLOTS else None), []
        if not self.recent.has_stayed_above(_DOUBLED * self.noticed):
            return self, []
        noticed = max(sustained or 0.0, _DOUBLED * self.noticed)
        episode = replace(before, grounds="score", shift=None)
        text = f"The sustained score has risen from {self.noticed:.1f} to {noticed:.1f}."
        course = self.course if before.grounds != "growth" else Course()
        return replace(self, episode=episode, noticed=noticed, course=course), [Transition("worsened", episode, text)]

    def lasting(self, rules: Rules) -> Phase | None:
        """The current spell, without the stray flags at its start."""
        return self.onset.lasting(_STRAY_CLIPS * rules.clip_seconds) if self.onset.phases else None

    @property
    def wants_explanation(self) -> bool:
        return bool(self.just_flagged and self.episode and self.episode.kind == "alarm" and self.kinds.is_due)

    def after_explanation(self, kinds: Collection[str]) -> tuple["Sound", list[Transition]]:
        if not self.episode or self.episode.kind != "alarm":
            return self, []
        sound_kinds, new = self.kinds.after(kinds)
        if not new:
            return replace(self, kinds=sound_kinds), []
        noticed = max(self.noticed or 0.0, self.recent.sustained or 0.0) or None
        transition = Transition("worsened", self.episode, "A different kind of sound has appeared.")
        return replace(self, kinds=sound_kinds, noticed=noticed), [transition]

    @property
    def trend(self) -> Trend | None:
        if not self.episode:
            return None
        if self.fading_since:
            return Trend("fading", self.fading_since)
        if self.episode.grounds == "growth" and len(self.course.points) * self.course.length < _SLOTS_TO_SETTLE:
            return Trend("rising", self.episode.began)
        return self.course.trend(self.episode.began, _size(self.episode, self.recent))


def _size(episode: Episode, recent: Recent) -> float | None:
    """What a trend follows, by ratios. A growing shift scores below the threshold, and its size is a logarithm."""
    return _RATIO_AT_BOUNDS**episode.shift.size if episode.grounds == "growth" and episode.shift else recent.sustained

"""The things that a review can say of a machine, each with its outcome and its words."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from offkey.judging.conditions import shift_in_words
from offkey.judging.episodes import Episode, sentence
from offkey.judging.review import HEARD_RUNNING, UNUSABLE, Review, Spell
from offkey.judging.sound import BELOW_TUNED
from offkey.judging.wording import Wording
from offkey.scoring.states import RUNNING, State
from offkey.text import count, duration

# The most urgent first.
Outcome: TypeAlias = Literal[
    "changed", "sensor_fault", "not_heard", "unjudged", "shifted", "recovered", "unusual", "stopped", "normal"
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

_LATEST_ROWS = 3  # so many of one state at the very end are the present, even before they are an episode
_UNUSABLE_SHARE = 0.2  # of files in no known order


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    text: str


def present_change(review: Review, spells: list[Spell], words: Wording) -> Finding | None:
    flagged, heard = int(review.having("anomalous").sum()), int(review.having(*HEARD_RUNNING).sum())
    latest = next((each for each in reversed(spells) if review.goes_on(each)), None)
    if latest and latest.episode and latest.episode.grounds != "score":
        episode = latest.episode
        what = "has kept moving away from the first training" if episode.grounds == "growth" else "is steadily unusual"
        text = f"Changed{words.since(episode.began.row)}: the sound {what}, and is now {episode.shift}."
        return Finding("changed", f"{text} The change has been {_trend(review, episode.began.row, words)}.")
    if latest and not review.having("anomalous")[latest.rows].any():
        return Finding("changed", f"Changed{words.since(int(latest.rows[0]))}. {BELOW_TUNED}")
    if not review.in_known_order:
        if latest or any(each.episode for each in spells) or review.are_too_many(flagged, heard):
            return Finding("changed", f"{words.tally(flagged, heard)}. The files have no times to say since when.")
        return None
    if latest is None:
        return None
    first = int(latest.rows[0])
    tally = words.tally(len(latest.rows), int(review.having(*HEARD_RUNNING)[first:].sum()))
    text = f"Changed{words.since(first)}: {tally}."
    if not latest.episode:
        return Finding("changed", f"{text} This is the newest sound, and too little to tell whether it lasts.")
    return Finding("changed", f"{text} The score has been {_trend(review, first, words)}.")


def _trend(review: Review, first: int, words: Wording) -> str:
    trend = review.tracker.trend
    assert trend
    if trend.since.row <= first:
        return f"{trend.direction} throughout"
    place = words.place(trend.since.row)
    return f"{trend.direction} since {place}" if place else trend.direction


def _holding_since(review: Review, episode: Episode | None, state: State, among: tuple[State, ...]) -> int | None:
    """The first row of a state that holds now: as an episode, in the newest rows, or in most of a brief recording."""
    if episode:
        return episode.began.row
    run, own = review.latest_run(state, among=among), review.having(state)
    if len(run) >= _LATEST_ROWS:
        return int(run[0])
    is_most = 2 * own.sum() > review.having(*among).sum()
    is_over = review.in_known_order and len(review.latest_run(*set(among) - {state}, among=among)) >= _LATEST_ROWS
    return int(own.argmax()) if is_most and not is_over else None


def shift(review: Review, words: Wording) -> Finding | None:
    episode, sound = review.tracker.open.get("shift"), review.tracker.open.get("sound")
    if review.unlearned and not episode:
        return Finding("shifted", "It last ran at a condition that was never learned, where only clear faults show.")
    first = _holding_since(review, episode, "shifted", HEARD_RUNNING)
    if first is None or (sound and sound.grounds != "score"):
        return None
    said = shift_in_words(episode.shift if episode else review.shift)
    return Finding("shifted", f"{said.removesuffix('.')}{words.since(first)}.")


def mismatch(review: Review, words: Wording) -> Finding | None:
    if not (episode := review.tracker.open.get("mismatch")):
        return None
    if review.tracker.mismatch.meant_to_run:
        return Finding("changed", f"It has been meant to run, but not been heard{words.since(episode.began.row)}.")
    return Finding("unusual", f"It has run against its running signal{words.since(episode.began.row)}.")


def disturbance(review: Review, words: Wording) -> Finding | None:
    first = _holding_since(review, review.tracker.open.get("disturbance"), "disturbed", (*RUNNING, "stopped"))
    if first is None:
        return None
    return Finding("not_heard", f"Talk or sound from elsewhere has covered the machine{words.since(first)}.")


def sensor(review: Review, words: Wording) -> Finding | None:
    episode, unusable = review.tracker.open.get("sensor"), review.having(*UNUSABLE)
    run = review.latest_run(*UNUSABLE)
    if episode or len(run) >= _LATEST_ROWS:
        first = episode.began.row if episode else int(run[0])
    elif unusable.mean() > (0.5 if review.in_known_order else _UNUSABLE_SHARE) and not _has_healed(review):
        first = int(unusable.argmax())
    else:
        return None
    failed, total = int(unusable[first:].sum()), len(review) - first
    share = "No sound" if failed == total else f"In {failed:,} of {count(total, 'segment')}, no sound"
    cause = review.notes[review.states[np.flatnonzero(unusable)[-1]]]
    return Finding("sensor_fault", f"{share} could be used{words.since(first)}. {sentence(cause)}")


def _has_healed(review: Review) -> bool:
    return review.in_known_order and len(review.latest_run(*RUNNING, "stopped")) >= _LATEST_ROWS


def stop(review: Review, words: Wording) -> Finding | None:
    activity, run = review.tracker.activity, review.latest_run("stopped", among=(*HEARD_RUNNING, "stopped"))
    never_ran = len(run) and not review.having(*HEARD_RUNNING).any()
    if activity.episode:
        first = activity.episode.began.row
    elif never_ran or len(run) >= _LATEST_ROWS or (activity.stopped and len(run)):
        first = activity.since.row if activity.since else int(run[0])
    else:
        return None
    last = int(np.flatnonzero(review.having("stopped"))[-1])
    text = f"The machine has stood still{words.since(first, last) or ' in the last files'}"
    if never_ran and not review.timed:
        text = "The machine stood still throughout"
    if longest := review.rules.longest_stop:
        text += (
            f", and in training never for more than {duration(longest)}" if activity.episode else ", as it often does"
        )
    return Finding("stopped", f"{text}.")


def past(review: Review, spells: list[Spell], words: Wording) -> Finding | None:
    """What the running machine's sound was, where nothing goes on now."""
    flagged, heard = int(review.having("anomalous").sum()), int(review.having(*HEARD_RUNNING).sum())
    if not heard:
        return None
    tally, episodes = words.tally(flagged, heard), [each for each in spells if each.episode]
    if episodes:
        span = words.span(episodes[-1].rows[0], episodes[-1].rows[-1])
        often = f" {len(episodes):,} times, most recently" if len(episodes) > 1 else ""
        later = sum(each.rows[0] > episodes[-1].rows[-1] for each in spells)
        since = f", but for {count(later, 'unusual moment')}" if later else ""
        return Finding("recovered", f"It was changed{often}{span}. While running, it has sounded normal since{since}.")
    if spells:
        worst = max(spells, key=lambda each: review.scores[each.rows].max())
        span = words.span(worst.rows[0], worst.rows[-1])
        which = f", the worst{span}" if span and len(spells) > 1 else span
        moments = f"{count(len(spells), 'moment')} beyond what chance explains{which}"
        return Finding("unusual", f"{tally}. That is no lasting change, but there {_was(len(spells))} {moments}.")
    if review.are_too_many(flagged, heard):
        return Finding("unusual", f"{tally}. That is no lasting change, but more than chance explains.")
    if flagged:
        share = f"{100 * review.false_alarm_rate:.3g}%"
        return Finding("normal", f"{tally}, which is within chance: {share} of healthy segments are, by design.")
    return Finding("normal", "It stays below the threshold." if heard == 1 else "No segment is above the threshold.")


def earlier(spells: int) -> Finding | None:
    return None if spells < 1 else Finding("unusual", f"It was also unusual at {count(spells, 'other time')}.")


def _was(number: int) -> str:
    return "was" if number == 1 else "were"


def totals(review: Review, said: set[Outcome], words: Wording) -> list[str]:
    """Of the states that do not hold now."""
    kinds: list[tuple[Outcome, tuple[State, ...], str]] = [
        ("shifted", ("shifted",), "the sound was shifted"),
        ("not_heard", ("disturbed",), "other sound covered the machine"),
        ("sensor_fault", ("sensor_fault",), "the sensor failed"),
        ("stopped", ("stopped",), "the machine stood still"),
    ]
    clauses = [
        f"{what} for {duration(words.time_in(*states))}"
        for outcome, states, what in kinds
        if outcome not in said and review.having(*states).any()
    ]
    return [sentence("; ".join(clauses))]

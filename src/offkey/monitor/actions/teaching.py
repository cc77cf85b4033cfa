"""This was normal: teaching a model the chosen sound of an event, and checking what that has done."""

import time
from collections.abc import Sequence
from statistics import median

from offkey.datasets.reading import Stretch
from offkey.errors import OffkeyError
from offkey.model.model import Model
from offkey.monitor.actions import sounds
from offkey.monitor.actions.handling import end_by_hand
from offkey.monitor.actions.sounds import Group
from offkey.monitor.describing import draw_card
from offkey.monitor.history import clips, events
from offkey.monitor.history.events import Event
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.models import Judge
from offkey.monitor.watch import Watch
from offkey.text import count

_HELD_BACK = 4  # every fourth segment, for the check


def mark_normal(
    watch: Watch, event: int, remark: Remark = NOBODY, kinds: Sequence[str] | None = None, *, audio: bool
) -> None:
    """Without `kinds`, only the event's first kind of sound is learned: nobody has vouched for any later one.

    The event ends, unless its latest sound is of a kind that was not chosen.
    """
    with watch.lock:
        found, database = events.existing(watch.database, event), watch.database
        if found.topic == "anchor":
            _go_on_learning(watch, found, remark)
            return
        judge = teachable(watch, event)
        groups = sounds.groups_in(watch, judge, event)
        chosen = [each for each in _chosen(groups, kinds) if not each.is_learned]
        if not chosen:
            return
        others = [each for each in groups if each not in chosen and not each.is_learned]
        draw_card(database, judge, event, audio=audio)
        stretches = [stretch for group in chosen for stretch in _stretches(watch, judge, group)]
        taught = watch.models.judge_for(_with(judge.model, stretches))
        for group in others:
            _check_still_alarms(group, _stretches(watch, judge, group), judge, taught)
        titles = "; ".join(group.title for group in chosen)
        outcome = [f"Learned from {count(len(stretches), 'segment')}: {titles}.", _check(watch, judge, stretches)]
        if others:
            outcome.append(f"Not learned: {'; '.join(group.title for group in others)}.")
        goes_on = not found.ended and sounds.latest_of(groups) in others

        with watch.models.adopting(taught.model, "marked_normal", remark, event=event, detail=titles) as status:
            version = watch.models.versions.lineage(database)[0].id
            for clip in (clip for group in chosen for clip in group.clips):
                database.change("UPDATE clips SET learned_by = ? WHERE id = ?", version, clip.id)
            if not goes_on:
                events.update(database, event, marked_normal=time.time())
            watch.journal.tell(event, "partly_normal" if goes_on else "marked_normal", " ".join(outcome), remark)
            if not found.ended and not goes_on:
                end_by_hand(watch, status, found)


def _go_on_learning(watch: Watch, event: Event, remark: Remark) -> None:
    if not event.ended:
        with watch.journal.changing() as status:
            watch.journal.tell(event.id, "marked_normal", "Learning is no longer paused.", remark)
            watch.refiner.resume(status)


def teachable(watch: Watch, event: int) -> Judge:
    """The model that could learn the event's sound."""
    if not events.existing(watch.database, event).is_anomaly:
        raise OffkeyError("only a warning or an alarm can be marked as normal")
    if (judge := watch.judge) is None:
        raise OffkeyError("the machine is learning: wait until it has finished")
    if not clips.count(watch.database, event):
        raise OffkeyError("none of the event's sound is kept: give recordings of it to `offkey update`")
    return judge


def _chosen(groups: list[Group], kinds: Sequence[str] | None) -> list[Group]:
    if kinds is None:
        return ([each for each in groups if len(each.clips) >= sounds.ESTABLISHED] or groups)[:1]
    if not kinds:
        raise OffkeyError("choose at least one kind of sound")
    wanted = [sounds.named(groups, kind) for kind in kinds]
    return [each for each in groups if each in wanted]


def _stretches(watch: Watch, judge: Judge, group: Group) -> list[Stretch]:
    return list(filter(None, (clips.get(watch.database, clip.id, judge.name) for clip in group.clips)))


def _with(model: Model, stretches: Sequence[Stretch]) -> Model:
    return model.update([stretch.recording for stretch in stretches])


def _counts_against(judge: Judge, stretch: Stretch) -> bool:
    """Whether more of this sound would raise a warning or an alarm."""
    row = judge.score(stretch)
    return row.state == "shifted" or (row.state == "anomalous" and (row.score or 0) > judge.rules.lowest_level)


def _check_still_alarms(group: Group, stretches: Sequence[Stretch], before: Judge, after: Judge) -> None:
    def alarms(judge: Judge) -> bool:
        return median(_counts_against(judge, stretch) for stretch in stretches) > 0.5

    if len(stretches) >= sounds.ESTABLISHED and not alarms(after) and alarms(before):
        raise OffkeyError(
            f"nothing was learned, since a sound that you did not choose would no longer alarm either: {group.title}. "
            "If that is normal too, choose both"
        )


def _check(watch: Watch, judge: Judge, stretches: Sequence[Stretch]) -> str:
    """A model passes any segment that it has learned. So a trial model learns most, and is tried on the rest."""
    held_back = stretches[::-_HELD_BACK]
    learned = [each for each in stretches if not any(each is held for held in held_back)]
    if not learned:
        return "That is too little to check, so such sound may alarm again."
    trial = watch.models.judge_for(_with(judge.model, learned))
    failed = sum(_counts_against(trial, stretch) for stretch in held_back)
    tried = f"{count(len(held_back), 'segment')} held back from a trial"
    if not failed:
        return f"Checked on {tried}: this sound no longer alarms."
    return f"Of {tried}, {failed} still sounded unusual, so such sound may alarm again. If it does, mark that too."

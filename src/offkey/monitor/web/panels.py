"""The parts of an event's and a machine's page that are about actions, learning and models."""

from markupsafe import Markup

from offkey.model.coverage import hours_heard
from offkey.monitor.actions.going_back import undoable
from offkey.monitor.history import clips, events, remarks
from offkey.monitor.history.events import Event
from offkey.monitor.learning.knowledge import knowledge
from offkey.monitor.watch import Watch
from offkey.monitor.web.learning import models_of
from offkey.monitor.web.rendering import fragment
from offkey.scoring.stops import FAR_BELOW_DB

_DEEDS_ON_PAGE = 10


def event_actions(watch: Watch, event: Event) -> Markup:
    teachings = [each for each in events.changes(watch.database, event.id) if each.change.endswith("_normal")]
    can_undo = undoable(watch, event.id) is not None
    return fragment(
        "actions.html",
        event=event,
        can_teach=event.is_anomaly and watch.judge is not None and clips.count(watch.database, event.id) > 0,
        can_undo=can_undo,
        outcome=teachings[-1].detail if teachings and (can_undo or event.marked_normal) else "",
        may_know_only_the_room=event.topic == "sound" and not event.ended and _may_know_only_the_room(watch),
    )


def _may_know_only_the_room(watch: Watch) -> bool:
    """Sound alone cannot tell a machine's first start from a loud fault, so this is left to a person."""
    judge, level = watch.judge, watch.status.level
    if judge is None or level is None or judge.model.machine(judge.name).stops:
        return False
    ways = knowledge(watch).ways_of_running
    return bool(ways) and level > max(each.level for each in ways) + FAR_BELOW_DB


def learning_panels(watch: Watch) -> Markup:
    judge = watch.judge
    return fragment(
        "learning.html",
        watch=watch,
        judge=judge,
        learned=knowledge(watch),
        hours=hours_heard(judge.model.machine(judge.name).coverage) if judge else "",
        models=models_of(watch),
        deeds=remarks.deeds(watch.database, watch.id, _DEEDS_ON_PAGE),
    )

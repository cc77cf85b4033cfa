"""The kinds of sound within one event, so that a person can call one of them normal and not another."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from math import isclose
from typing import NamedTuple

from pydantic import BaseModel, Field

from offkey.datasets.reading import Stretch
from offkey.errors import OffkeyError
from offkey.explanation import spectral
from offkey.explanation.changes import Change
from offkey.explanation.comparison import Comparison, detail
from offkey.explanation.explanation import explain_stretch
from offkey.judging.rules import CLEAR_SCORE
from offkey.monitor.history import clips
from offkey.monitor.history.scores import as_time
from offkey.monitor.models import Judge
from offkey.monitor.watch import Watch

ESTABLISHED = 3  # clips. Fewer with a trait of their own may only have been explained wrongly

_PURE_DB = 9.0  # by which a tone stands out. What impacts set ringing is broader, and reaches about 6
_SAME_PITCH = 0.1  # how far a tone or a rate may wander and still be the same


class Trait(NamedTuple):
    kind: str  # of a change
    hertz: float  # of a tone, or of a repetition; otherwise 0


class Description(BaseModel):
    """Of one clip. It is stored with the clip, since explaining is slow."""

    traits: list[Trait]
    title: str
    text: str
    score: float


@dataclass(frozen=True)
class Clip:
    id: int
    time: float | None
    description: Description
    learned: bool  # by the model in use


class SoundKind(BaseModel):
    id: str = Field(description="By which it is chosen. It stays valid while the event goes on.")
    title: str = Field(description="In a few words.")
    text: str = Field(description="The explanation of its strongest segment, which is also the one that is played.")
    segments: int = Field(description="How many of the kept ones are of this kind.")
    peak: float = Field(description="Their highest score.")
    first: datetime | None = Field(description="When the first of them was recorded, if that is known.")
    last: datetime | None = Field(description="The same for the last.")
    latest: bool = Field(description="Whether the event's latest kept sound is of this kind.")
    learned: bool = Field(description="Whether it has been marked as normal.")


@dataclass
class Group:
    """The clips of one kind, in their order."""

    traits: list[Trait]
    clips: list[Clip]

    @property
    def id(self) -> str:
        return ",".join(f"{kind}:{hertz:.3g}".replace("+", "") for kind, hertz in self.traits) or "other"

    @property
    def strongest(self) -> Clip:
        return max(self.clips, key=lambda clip: clip.description.score)

    @property
    def title(self) -> str:
        return self.strongest.description.title

    @property
    def is_learned(self) -> bool:
        return all(clip.learned for clip in self.clips)


def groups_in(watch: Watch, judge: Judge, event: int) -> list[Group]:
    """In the order in which they appeared."""
    groups: list[Group] = []
    for clip in _clips(watch, judge, event):
        traits = clip.description.traits
        if alike := next((each for each in groups if _are_same(each.traits, traits)), None):
            alike.clips.append(clip)
        else:
            groups.append(Group(traits, [clip]))
    for group in sorted(groups, key=lambda each: each.strongest.description.score):
        if hosts := [each for each in groups if each is not group and _is_a_weak_form(group, each)]:
            host = min(hosts, key=lambda each: min(abs(clip.id - group.clips[0].id) for clip in each.clips))
            host.clips = sorted(host.clips + group.clips, key=lambda clip: clip.id)
            groups.remove(group)
    return sorted(groups, key=lambda each: each.clips[0].id)


def named(groups: Sequence[Group], kind: str) -> Group:
    """`kind` is the id that a group had, perhaps before some of its clips made way for later ones."""
    with suppress(ValueError, StopIteration):
        pairs = [] if kind == "other" else [each.split(":") for each in kind.split(",")]
        traits = [Trait(name, float(hertz)) for name, hertz in pairs]
        exact = [each for each in groups if each.id == kind]
        return next(each for each in exact or groups if _are_same(each.traits, traits))
    raise OffkeyError(f"the event has no sound of the kind {kind[:60]!r}: list its kinds again")


def latest_of(groups: Sequence[Group]) -> Group:
    return max(groups, key=lambda each: each.clips[-1].id)


def shown(groups: Sequence[Group]) -> list[SoundKind]:
    return [
        SoundKind(
            id=group.id,
            title=group.title,
            text=group.strongest.description.text,
            segments=len(group.clips),
            peak=group.strongest.description.score,
            first=as_time(group.clips[0].time),
            last=as_time(group.clips[-1].time),
            latest=group is latest_of(groups),
            learned=group.is_learned,
        )
        for group in groups
    ]


def _clips(watch: Watch, judge: Judge, event: int) -> list[Clip]:
    database, found = watch.database, []
    lineage = {version.id for version in watch.models.versions.lineage(database)}
    for row in database.rows("SELECT id, time, description, learned_by FROM clips WHERE event = ? ORDER BY id", event):
        if row["description"]:
            description = Description.model_validate_json(row["description"])
        elif stretch := clips.get(database, row["id"], judge.name):
            description = _describe(judge, stretch)
            database.change("UPDATE clips SET description = ? WHERE id = ?", description.model_dump_json(), row["id"])
        else:  # it has just made way for a later one
            continue
        found.append(Clip(row["id"], row["time"], description, row["learned_by"] in lineage))
    return found


def _describe(judge: Judge, stretch: Stretch) -> Description:
    explanation = explain_stretch(judge.model, stretch)
    row, changes, text = explanation.row, list(explanation.changes), explanation.text
    if row.state != "anomalous":  # a shift, or the usual sound at a new operating point
        return Description(traits=[], title=explanation.title, text=text, score=row.score or 0)
    # A fault rides on the machine's ordinary changes of speed.
    changes = [change for change in changes if change.kind != "speed"] or changes
    is_only_impacts = [change.kind for change in changes] == ["impacts"]
    if is_only_impacts and explanation.comparison and (tone := _pure_tone(explanation.comparison)):
        changes, text = [*changes, tone], f"{text} {tone.title} sounds with them."
    titles = [change.title[0].lower() + change.title[1:] for change in changes[1:]]
    return Description(
        traits=sorted(Trait(change.kind, change.frequency_hz or change.rate_hz or 0) for change in changes),
        title=", and ".join([explanation.title, *titles]),
        text=text,
        score=row.score or 0,
    )


def _pure_tone(comparison: Comparison) -> Change | None:
    """An explanation lays any tone within the band of impacts to their ringing. A pure one is a second fault."""
    if (tone := spectral.tone(comparison)) is None:
        return None
    bins = (comparison.hertz >= tone.low_hz) & (comparison.hertz <= tone.high_hz)
    return tone if detail(comparison.difference)[bins].max() > _PURE_DB else None


def _are_among(traits: Sequence[Trait], others: Sequence[Trait]) -> bool:
    return all(
        any(each.kind == other.kind and isclose(each.hertz, other.hertz, rel_tol=_SAME_PITCH) for other in others)
        for each in traits
    )


def _are_same(traits: Sequence[Trait], others: Sequence[Trait]) -> bool:
    return _are_among(traits, others) and _are_among(others, traits)


def _is_a_weak_form(group: Group, of: Group) -> bool:
    """As when a fault builds up. Whoever hears the strong form has heard this one too."""
    peak = group.strongest.description.score
    if peak > of.strongest.description.score:
        return False
    is_stray = len(group.clips) < ESTABLISHED
    if peak < CLEAR_SCORE:  # explanations of one faint fault often differ
        return is_stray or not group.traits
    return is_stray and _are_among(group.traits, of.traits)

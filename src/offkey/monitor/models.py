"""The model that judges a machine now, and putting another in its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from offkey.datasets.reading import Stretch, Unreadable
from offkey.judging.rules import Rules, Settings
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.journal import Journal
from offkey.monitor.status import Status
from offkey.monitor.versions import Reason, Versions


@dataclass(frozen=True)
class Judge:
    """A model, what it calls the machine, and the tracker's rules that follow from it."""

    model: Model
    name: str
    rules: Rules

    @cached_property
    def provisional(self) -> "Judge":
        return replace(self, rules=self.rules.provisional())

    def named(self, stretch: Stretch) -> Stretch:
        return replace(stretch, recording=replace(stretch.recording, machine=self.name))

    def score(self, stretch: Stretch | Unreadable) -> Row:
        if isinstance(stretch, Unreadable):
            return self.model.score_stretch(stretch)
        try:
            return self.model.score_stretch(self.named(stretch))
        except Exception as error:  # or this one segment would be tried for ever, and no later one
            cause = f"it could not be scored: unexpected {type(error).__name__}"
            return Row(
                stretch.recording.file, self.name, stretch.start, stretch.end, None, None, "error", cause, stretch.time
            )


class Models:
    """Threads may read `judge` at any time. Whoever changes it holds the journal's lock."""

    def __init__(self, versions: Versions, model: Model | None, alarms: Settings, journal: Journal) -> None:
        self.versions, self.alarms, self._journal = versions, alarms, journal
        self.judge = self.judge_for(model) if model else None

    def judge_for(self, model: Model) -> Judge:
        name = self.versions.name_in(model)
        return Judge(self.versions.lightened(model), name, Rules.of(model, name, self.alarms))

    @contextmanager
    def switching_to(self, model: Model) -> Iterator[Status]:
        """The model judges from the end of the block, if the block's changes could be stored."""
        judge = self.judge_for(model)
        with self._journal.lock:
            with self._journal.changing() as status:
                yield status
            self.judge = judge

    @contextmanager
    def adopting(
        self, model: Model, reason: Reason, remark: Remark = NOBODY, *, event: int | None = None, detail: str = ""
    ) -> Iterator[Status]:
        """The same for a new model, which becomes the latest version. `event` is the one that it has learned."""
        journal = self._journal
        file = self.versions.save(model, journal.machine)
        with self.switching_to(model) as status:
            self.versions.record(journal.database, journal.machine, file, reason, remark, event, detail)
            if reason != "refined":
                status.went_back = False
            yield status

    def adopt(
        self, model: Model, reason: Reason, remark: Remark = NOBODY, *, event: int | None = None, detail: str = ""
    ) -> None:
        with self.adopting(model, reason, remark, event=event, detail=detail):
            pass

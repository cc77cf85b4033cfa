"""Episodes that rest on the plant's signals: sound that contradicts `running`, and a `condition` that is new."""

from dataclasses import dataclass

from offkey.datasets.signals import point_in_words
from offkey.judging.clock import Step
from offkey.judging.conditions import Condition
from offkey.judging.episodes import Transition, ending
from offkey.judging.rules import Rules
from offkey.model.rows import Row

_NOT_HEARD = "It is meant to run, but is not heard: look for a broken belt, a tripped motor or a dead microphone."
_HEARD = "It is heard running, but its signal says that it stands still. The signal may be stuck or inverted."


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Only for rows of the running or the stopped machine."""

    condition: Condition = Condition()  # noqa: RUF009 (it is frozen)
    meant_to_run: bool = False  # what the signal said when the sound last contradicted it

    def after(self, row: Row, step: Step, rules: Rules) -> tuple["Mismatch", list[Transition]]:
        holds = row.running == (row.state == "stopped")
        before, transitions = self.condition, []
        if holds and row.running != self.meant_to_run:  # a run-down must not add to the start before it
            before, transitions = Condition(), ending(before.episode, step.place)
        meant_to_run = bool(row.running) if holds else self.meant_to_run
        if before.episode:
            after, transitions = before.continued(holds, step, rules.activity)
        elif rules.mismatch.is_over((after := before.gathered(holds, step, rules.mismatch)).held):
            after, began = after.begun("mismatch", "mismatch", step.place, _NOT_HEARD if meant_to_run else _HEARD)
            transitions += began
        return Mismatch(after, meant_to_run), transitions


def after_operating_point(before: Condition, row: Row, step: Step, rules: Rules) -> tuple[Condition, list[Transition]]:
    """Only for rows of the running machine. A ramp through values that were never learned is too brief to count."""
    if before.episode:
        return before.continued(row.unlearned, step, rules.clear)
    after = before.gathered(row.unlearned, step, rules.unlearned)
    if row.operating_point is None or not rules.unlearned.is_over(after.held):
        return after, []
    text = (
        f"It runs at condition {point_in_words(row.operating_point)}, which was never learned. It is compared with the "
        "nearest that was, and only a clear fault raises an alarm. If it is healthy, learn this condition."
    )
    return after.begun("operating_point", "warning", step.place, text)

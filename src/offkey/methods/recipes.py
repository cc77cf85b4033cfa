"""What a recipe decides for every method. Its settings for one method are in that method's module."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recipe:
    false_alarm_rate: float  # unless the user gives one
    checks_sound: bool  # whether flawed, stopped and outlying sound is left out, and unfit sound is refused a score
    holds_out: bool  # whether the threshold comes from held-out references, and so can be fitted again later


RECIPES = {
    "tuned": Recipe(false_alarm_rate=0.01, checks_sound=True, holds_out=True),
    "paper": Recipe(false_alarm_rate=0.1, checks_sound=False, holds_out=False),
}
